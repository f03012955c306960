#include "models/queue/network.hpp"

#include <algorithm>
#include <utility>

namespace simrun::models::queue {

bool is_ever_staffed(const QueueNetwork& network, const Station& station, double from, double engaged) {
  // Rosters that repeat and have not met after this many changes are taken never to meet.
  constexpr int max_changes = 100'000;
  std::vector<std::pair<const Signal*, double>> demands{{&station.servers, engaged + 1}};
  for (const Need& need : station.needs) demands.emplace_back(&network.resources[need.resource].count, need.amount);
  if (std::ranges::any_of(demands, [&](const auto& each) { return each.first->greatest_from(from) < each.second; }))
    return false;
  double time = from;
  for (int changes = 0; changes < max_changes && std::isfinite(time);) {
    const auto unmet =
        std::ranges::find_if(demands, [&](const auto& each) { return each.first->level_at(time) < each.second; });
    if (unmet == demands.end()) return true;
    time = unmet->first->next_change(time);
    changes += unmet->first->period > 0 ? 1 : 0;
  }
  return false;
}

void keep_those_after_cycles(const std::vector<std::vector<std::uint32_t>>& successors, std::vector<bool>& is_chosen) {
  while (true) {
    std::vector<bool> is_led_to(is_chosen.size());
    for (std::size_t i = 0; i < successors.size(); ++i) {
      if (!is_chosen[i]) continue;
      for (const std::uint32_t next : successors[i]) is_led_to[next] = is_chosen[next];
    }
    if (is_led_to == is_chosen) return;
    is_chosen = std::move(is_led_to);
  }
}

}  // namespace simrun::models::queue
