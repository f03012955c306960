#include "ode/events/search/mode_detector.hpp"

#include <algorithm>

namespace simrun::ode {

ModeDetector::ModeDetector(const CompiledMode& mode, std::size_t state_count, std::span<const double> parameters)
    : ZeroCrossingDetector(mode.switches(), state_count, parameters), mode_(mode), parameters_(parameters) {}

void ModeDetector::reinitialize_with_inflows() {
  reinitialize();
  for (auto& [state, inflow] : inflows_) inflow.reload_parameters();
  staircases_ = nullptr;
  signals_.clear();
}

std::optional<double> ModeDetector::next_instant(std::span<const std::size_t> watched, double from, double to,
                                                 std::vector<Crossing>& crossings) {
  has_passed_breakpoints_ = false;
  const std::optional<double> first = mode_.nonnegative().empty() ? search(watched, from, to, crossings)
                                                                  : search_above_zero(watched, from, to, crossings);
  return first ? pass_staircases(from, *first, to, crossings) : first;
}

/// How far every signal keeps its value, by spans that double and halve. The first must reach past `first`.
double ModeDetector::quiet_until(double from, double first, double to, double shortest) {
  const auto is_quiet = [&](double begin, double end) {
    return std::ranges::all_of(signals_, [&](Signal& signal) {
      if (signal.free.code().opaque) return false;
      const Interval range = signal.free.enclose(begin, end).range;
      return range.width() == 0 && range.low == signal.frozen.at(from);
    });
  };
  double reached = std::min(first + shortest, to);
  if (!is_quiet(from, reached)) return from;
  constexpr int max_spans = 200;
  double span = to - reached;
  for (int k = 0; k < max_spans && reached < to && span >= shortest; ++k) {
    const double end = span < to - reached ? reached + span : to;
    const bool advances = is_quiet(reached, end);
    reached = advances ? end : reached;
    span *= advances ? 2 : 0.25;
  }
  return reached;
}

/// The `crossings` are at `first`. Returns the instant to go on from, which is that one unless many can be passed.
std::optional<double> ModeDetector::pass_staircases(double from, double first, double to,
                                                    std::vector<Crossing>& crossings) {
  constexpr double min_breakpoints = 64;
  double count = 0;
  for (const Crossing& crossing : crossings) {
    if (set()[crossing.index].identity.kind == Switch::Kind::integer && !mode_.steers_rhs(crossing.index))
      count = std::max(count, curve_of(crossing.index).enclose(first, to).range.width());
  }
  if (count < min_breakpoints) return first;
  if (staircases_ == nullptr) {
    staircases_ = &mode_.staircases();
    for (const Staircases::Signal& signal : staircases_->signals)
      signals_.push_back({{signal.frozen, parameters_, path()}, {signal.free, parameters_, path()}});
  }
  const double end = quiet_until(from, first, to, std::max(2 * (to - first) / count, 4 * epsilon));
  if (end <= first) return first;
  has_passed_breakpoints_ = true;
  const double instant = search_above_zero(staircases_->others, from, end, crossings).value_or(end);
  for (const std::size_t i : staircases_->members) read_branch(i, value_at(i, instant));
  if (crossings.empty()) path().instant_width = 0;
  return path().instant = instant;
}

}  // namespace simrun::ode
