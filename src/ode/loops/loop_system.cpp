#include "ode/loops/loop_system.hpp"

#include <algorithm>

namespace simrun::ode {

std::string LoopSystem::Array::name_of(std::size_t address) const {
  Subscripts subscripts = lowest;
  auto rest = static_cast<std::int64_t>(address - start);
  for (std::size_t k = subscripts.rank; k-- > 0; rest /= counts[k])
    subscripts.at[k] += static_cast<std::int32_t>(rest % counts[k]);
  return element_name(name, subscripts);
}

const LoopSystem::Array& LoopSystem::array_of(std::size_t state) const {
  return *std::prev(std::ranges::upper_bound(arrays, state, {}, &Array::start));
}

const LoopSystem::EventRange& LoopSystem::range_of(std::size_t event) const {
  return *std::prev(
      std::ranges::upper_bound(events, event, {}, [](const EventRange& range) { return range.members.start; }));
}

void LoopSystem::EventRange::for_each_key(const std::function<void(Assignments&)>& visit) {
  for (Resets* maps : {&resets, &on_zeno}) {
    for (std::vector<Assignments>& map : *maps) std::ranges::for_each(map, visit);
  }
}

double LoopSystem::min_lag() const {
  double lag = infinity;
  for (const EarlierValues& copy : earlier) {
    for (std::size_t k = 0; k < std::max<std::size_t>(copy.lags.size(), 1); ++k)
      lag = copy.lag_of(k) > 0 ? std::min(lag, copy.lag_of(k)) : lag;
  }
  return lag;
}

void LoopSystem::for_each_repeated_loop(const std::function<void(Loop&, bool)>& visit) {
  const auto visit_all = [&](std::vector<Loop>& loops) {
    for (Loop& loop : loops) visit(loop, &loops == &sums || &loops == &derivatives);
  };
  for (std::vector<Loop>* loops : {&sums, &derivatives, &noise.loops, &totals, &event_sums, &conditions})
    visit_all(*loops);
  for (EventRange& range : events) {
    visit_all(range.delays);
    visit_all(range.priorities);
    range.for_each_key([&](EventRange::Assignments& assignments) { visit_all(assignments.loops); });
  }
}

}  // namespace simrun::ode
