#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace bench {

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The least time of as many runs as fit in a twentieth of a second, and at least one.
template <class Work>
double best_seconds(const Work& work) {
  double best = seconds_for(work);
  for (double spent = best; spent < 0.05;) {
    const double seconds = seconds_for(work);
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best;
}

/// What every timed program prints: the time to solve, the time to compile, and the answer.
template <class Values>
void report(double solving, double compiling, const Values& answer) {
  std::printf("%.9g %.9g", solving, compiling);
  for (const double value : answer) std::printf(" %.17g", value);
  std::printf("\n");
}

}  // namespace bench
