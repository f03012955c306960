// Where nonnegative states are at 0 in a step, by their inflow and not only by their computed values.

#include <algorithm>

#include "ode/events/search/mode_detector.hpp"

namespace simrun::ode {

/// The fraction of the step up to which a state's inflow is positive, or nothing if it is not so just after `from`.
std::optional<double> ModeDetector::end_of_inflow(std::uint32_t state, double from, double to) {
  auto found = inflows_.find(state);
  if (found == inflows_.end()) found = inflows_.try_emplace(state, mode_.inflow(state), parameters_, path()).first;
  GuardAlongStep& inflow = found->second;
  if (!(inflow.at(from) >= -inflow.noise(from))) return std::nullopt;
  SubdivisionBudget effort;
  const std::optional<Root> turn = first_crossing(inflow, {0, infinity}, 0, from, to, effort);
  const double end = turn ? turn->theta : to;
  return (end > from || end == to) && inflow.at((from + end) / 2) > 0 ? std::optional(end) : std::nullopt;
}

/// Gives a floor to each state that the crossings read at 0 though it has an inflow. Returns how far all those floors
/// hold, or nothing if there is no new one.
std::optional<double> ModeDetector::lift_dips(std::span<const Crossing> crossings, double to) {
  const Interpolant& step = *path().step;
  std::vector<double>& floors = path().floors;
  std::optional<double> end;
  for (const Crossing& crossing : crossings) {
    for (const std::uint32_t k : set()[crossing.index].code.states) {
      const double rounding = 8 * step.noise(k, 1);
      if (!mode_.is_nonnegative(k) || rounding == 0 || (!floors.empty() && floors[k] > 0) ||
          step.at(k, crossing.exit.theta) > 8 * step.noise(k, crossing.exit.theta))
        continue;
      const std::optional<double> own_end = end_of_inflow(k, crossing.exit.theta, to);
      if (!own_end) continue;
      floors.resize(step.size, -infinity);
      floors[k] = rounding;
      end = std::min(end.value_or(to), *own_end);
    }
  }
  return end;
}

/// A state can come to 0 with no crossing, where a dip was forgiven and the inflow has since ended. The switches that
/// it has left on a breakpoint then arrive there.
bool ModeDetector::find_emptied(double from, double to, std::vector<Crossing>& crossings) {
  const Interpolant& step = *path().step;
  crossings.clear();
  for (const std::uint32_t k : mode_.nonnegative()) {
    if (step.start[k] != 0 || step.end[k] != 0) continue;
    for (const std::size_t i : set().readers_of(k)) {
      if (branch(i) == 0 || set()[i].identity.kind != Switch::Kind::sign || value_at(i, to) != 0 ||
          value_at(i, from) != 0 || has_pending_dip(i) || end_of_inflow(k, from, to))
        continue;
      if (std::ranges::count(crossings, i, &Crossing::index) == 0) crossings.push_back({i, {from, -branch(i), true}});
    }
  }
  return !crossings.empty();
}

std::optional<double> ModeDetector::search_above_zero(std::span<const std::size_t> watched, double from, double to,
                                                      std::vector<Crossing>& crossings) {
  if (from == 0 && find_emptied(from, to, crossings)) {
    path().instant_width = 0;
    return path().instant = from;
  }
  while (true) {
    double end = to;
    std::optional<double> theta = ZeroCrossingDetector::search(watched, from, end, crossings);
    while (const std::optional<double> lifted = lift_dips(crossings, end))
      theta = ZeroCrossingDetector::search(watched, from, end = *lifted, crossings);
    path().floors.clear();
    if (theta || end == to) return theta;
    from = end;
  }
}

}  // namespace simrun::ode
