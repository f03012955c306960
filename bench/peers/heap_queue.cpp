// heap_queue STOP
// M/M/1 with arrivals at 0.9 and service at 1, as a bare loop over a heap that finds only the mean wait.

#include <array>
#include <cstdlib>
#include <queue>
#include <random>

#include "timing.hpp"

int main(int /*argc*/, char** argv) {
  const double stop = std::strtod(argv[1], nullptr);
  double mean_wait = 0;
  const double seconds = bench::best_seconds([&] {
    using Event = std::pair<double, bool>;  // the time, and whether it is an arrival
    std::priority_queue<Event, std::vector<Event>, std::greater<>> calendar;
    std::queue<double> present;
    std::mt19937_64 random(static_cast<std::uint64_t>(stop));
    std::exponential_distribution<double> gap(0.9);
    std::exponential_distribution<double> service(1);
    double waited = 0;
    double started = 0;
    for (calendar.emplace(gap(random), true); calendar.top().first < stop;) {
      const auto [now, is_arrival] = calendar.top();
      calendar.pop();
      if (is_arrival) {
        present.push(now);
        calendar.emplace(now + gap(random), true);
      } else {
        present.pop();
      }
      if (is_arrival ? present.size() > 1 : present.empty()) continue;
      waited += now - present.front();
      started += 1;
      calendar.emplace(now + service(random), false);
    }
    mean_wait = waited / started;
  });
  bench::report(seconds, 0, std::array{mean_wait});
}
