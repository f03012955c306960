#include "ode/events/zero_crossing_detector.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/math/root_finding.hpp"
#include "ode/system.hpp"

namespace simrun::ode {
namespace {

double theta_of(const Crossing& crossing) { return crossing.exit.theta; }

/// The fraction of a step that the rounding of times may hide, at a fraction of it.
double time_resolution(const Interpolant& step, double u) {
  return std::min(8 * epsilon * (u + std::abs(step.start_time / step.length())), 1e-4);
}

/// How much a guard changes at u when each thing that it reads is moved in the twelfth digit. The check of a search
/// uses this, and not `GuardAlongStep::noise`, so that one fault cannot deceive both.
double sensitivity_to_rounding(GuardAlongStep& curve, StepContext& path, double u) {
  constexpr double nudge = 1e-12;
  const Interpolant& step = *path.step;
  const double value = curve.at(u);
  const double t = step.time_seen_at(u);
  const auto change = [&](double time) {
    const double gap = std::abs(curve.at(time, path.state.data()) - value);
    return std::isfinite(gap) ? gap : 0;
  };
  double sum = change(t - 1e3 * step.time_noise(u));
  for (const std::uint32_t i : curve.code().states) {
    const double kept = path.state[i];
    path.state[i] += nudge * step.noise(i, u) / epsilon;
    sum += change(t);
    path.state[i] = kept;
  }
  return sum;
}

}  // namespace

Exprs ZeroCrossingSet::freeze(std::span<const Expr> roots, const CodeCache* shared) {
  const auto code_of = [&](Expr argument) {
    const auto compile = [&] { return GuardKernel(argument); };
    return shared != nullptr ? shared->get({&argument.graph(), argument.id()}, compile) : compile();
  };
  return with_frozen_branches(roots, [&](const SwitchUse& use) {
    const auto [position, is_new] = positions_.try_emplace(key_of(use.identity), members_.size());
    if (is_new) add({use.identity, use.argument, code_of(use.argument)});
    if (use.node.op() == Op::equal || use.node.op() == Op::not_equal)
      members_[position->second]->tested_for_equality = true;
    return use.argument.graph().variable(mode_buffer, position->second);
  });
}

void ZeroCrossingSet::add(Member member) {
  const std::size_t position = members_.size();
  const auto hold = [&](std::size_t inner) {
    std::vector<std::size_t>& outer = members_[inner]->outer;
    if (!outer.empty() && outer.back() == position) return false;
    outer.push_back(position);
    member.inner.push_back(inner);
    return true;
  };
  // Later members come first, as they bring all that they hold.
  for (const std::uint32_t branch : std::views::reverse(member.code.branches)) {
    if (hold(branch)) std::ranges::for_each(members_[branch]->inner, hold);
  }
  if (!member.inner.empty()) nested_.push_back(position);
  for (const std::uint32_t state : member.code.states) {
    if (state >= readers_.size()) readers_.resize(state + 1);
    readers_[state].push_back(position);
  }
  members_.push_back(std::make_unique<Member>(std::move(member)));
}

std::optional<std::size_t> ZeroCrossingSet::find(const Switch& identity) const {
  const auto found = positions_.find(key_of(identity));
  return found == positions_.end() ? std::nullopt : std::optional(found->second);
}

ZeroCrossingDetector::ZeroCrossingDetector(const ZeroCrossingSet& set, std::size_t state_count,
                                           std::span<const double> parameters)
    : set_(set), path_(state_count, set.size()), slack_(set.size()) {
  curves_.reserve(set.size());
  for (std::size_t i = 0; i < set.size(); ++i) curves_.emplace_back(set[i].code, parameters, path_);
}

void ZeroCrossingDetector::reinitialize() {
  for (std::size_t i = 0; i < size(); ++i) {
    curves_[i].reload_parameters();
    branch(i) = slack_[i] = 0;
  }
  path_.step = nullptr;
  path_.instant.reset();
  tangents_.clear();
  leaving_.clear();
  effort_ = {};
}

void ZeroCrossingDetector::read_branch(std::size_t i, double value) {
  branch(i) = set_[i].identity.branch_at(value);
  slack_[i] = 0;
}

void ZeroCrossingDetector::read_branches(double t, const double* state) {
  for (std::size_t i = 0; i < size(); ++i) read_branch(i, value(i, t, state));
}

void ZeroCrossingDetector::set_branch(std::size_t i, double new_branch, double value) {
  branch(i) = new_branch;
  std::erase(tangents_, i);
  std::erase(leaving_, i);
  const Interval band = set_[i].identity.extent(new_branch);
  const double miss = std::max(band.low - value, value - band.high);
  slack_[i] = miss > 0 && std::isfinite(miss) ? miss : 0;
}

void ZeroCrossingDetector::allow_dip(std::size_t i, double margin) {
  slack_[i] += margin;
  tangents_.push_back(i);
}

void ZeroCrossingDetector::allow_error(std::size_t i, double t, const double* state) {
  const double exact = value(i, t, state);
  for (const std::uint32_t k : set_[i].code.states) path_.state[k] = state[k];
  for (const std::uint32_t k : set_[i].code.states) {
    path_.state[k] += path_.accuracy->error_bound(k, state[k]) / StateAccuracy::tolerances;
    const double change = std::abs(value(i, t, path_.state.data()) - exact);
    if (std::isfinite(change)) slack_[i] += 4 * change;
    path_.state[k] = state[k];
  }
}

std::optional<double> ZeroCrossingDetector::branch_after_move(std::size_t i, double value,
                                                              std::optional<double> breakpoint) const {
  const Interval band = set_[i].identity.extent(path_.branches[i]);
  if (!breakpoint && value > band.low - slack_[i] && value < band.high + slack_[i]) return std::nullopt;
  return set_[i].identity.branch_at(breakpoint.value_or(value));
}

double ZeroCrossingDetector::excess(std::size_t i, double value) const {
  const Interval band = set_[i].identity.extent(path_.branches[i]);
  if (std::isnan(value) || std::isnan(band.low)) return std::isnan(value) == std::isnan(band.low) ? 0 : infinity;
  return band.contains(value) ? 0 : std::max(band.low - value, value - band.high) - slack_[i];
}

std::optional<double> ZeroCrossingDetector::breakpoint_at(std::size_t i, double value, double t, const double* state) {
  const double breakpoint = set_[i].identity.nearest_breakpoint(value);
  GuardAlongStep& guard = curves_[i];
  // The instant itself is placed only to a few roundings of the time, and the argument moves meanwhile.
  const auto motion = [&](double u) {
    const double nearby = std::abs(guard.at(u) - guard.at(u - path_.instant_width - time_resolution(*path_.step, u)));
    return std::min(nearby, 1e-9 * std::abs(guard.at(1) - guard.at(0)));
  };
  const double miss = std::abs(value - breakpoint);
  const bool is_on =
      miss == 0 || miss <= 4 * guard.noise(t, state) || (path_.instant && miss <= motion(*path_.instant));
  return is_on ? std::optional(breakpoint) : std::nullopt;
}

bool ZeroCrossingDetector::holds_another(std::size_t i, std::span<const Crossing> crossings) const {
  const std::vector<std::uint32_t>& inner = set_[i].code.branches;
  return !inner.empty() && std::ranges::any_of(crossings, [&](const Crossing& other) {
    return std::ranges::binary_search(inner, other.index);
  });
}

double ZeroCrossingDetector::breakpoint_of(const Crossing& crossing) const {
  const Interval band = set_[crossing.index].identity.extent(path_.branches[crossing.index]);
  return crossing.exit.heading > 0 ? band.high : band.low;
}

bool ZeroCrossingDetector::is_far_from_breakpoints(std::span<const std::size_t> watched, const Stepper& stepper) {
  return std::ranges::all_of(watched, [&](std::size_t i) {
    const Interval range = curves_[i].enclose_roughly(stepper);
    const Interval band = set_[i].identity.extent(branch(i));
    const double clearance = std::min(range.low - band.low, band.high - range.high);
    const Interpolant& step = stepper.last_step();
    // The bounds are checked against the argument itself, unless they would have to be wrong many times over.
    return clearance > 8 * range.width() || (clearance > 0 && band.contains(value(i, step.end_time, step.end)));
  });
}

bool ZeroCrossingDetector::stays_on_breakpoint(const Crossing& crossing) {
  const double middle = crossing.exit.theta / 2;
  GuardAlongStep& curve = curves_[crossing.index];
  return crossing.exit.heading * (breakpoint_of(crossing) - curve.at(middle)) <=
         16 * curve.noise(middle) + slack_[crossing.index];
}

/// Two crossings are one instant if their times are, or if either switch is on its breakpoint at the other's.
void ZeroCrossingDetector::keep_first_crossings(std::vector<Crossing>& crossings) {
  if (crossings.size() < 2) return;
  const Crossing first = std::ranges::min(crossings, {}, theta_of);
  const auto is_on_breakpoint = [&](const Crossing& crossing, double u) {
    GuardAlongStep& curve = curves_[crossing.index];
    return crossing.exit.heading != 0 && std::abs(curve.at(u) - breakpoint_of(crossing)) <= 2 * curve.noise(u);
  };
  std::erase_if(crossings, [&](const Crossing& other) {
    const double gap = theta_of(other) - theta_of(first);
    if (gap <= time_resolution(*path_.step, theta_of(first))) return false;
    return gap > 1e-7 || !(is_on_breakpoint(other, theta_of(first)) || is_on_breakpoint(first, theta_of(other)));
  });
}

/// If each switch's argument lies in its branch, then so do those of the switches that hold it, and the frozen
/// expressions equal those that were written. This tests that at `to`, and finds by bisection where it stopped holding.
std::optional<Root> ZeroCrossingDetector::missed_exit(std::size_t i, double from, double to) {
  GuardAlongStep& curve = curves_[i];
  const double last = curve.at(to);
  if (excess(i, last) <= 0) return std::nullopt;
  const double tolerance = sensitivity_to_rounding(curve, path_, to);
  const auto side = [&](double u) { return excess(i, curve.at(u)) <= tolerance ? 1.0 : -1.0; };
  if (side(to) > 0) return std::nullopt;
  if (side(from) < 0) return Root{from};
  const Interval band = set_[i].identity.extent(branch(i));
  return Root{find_sign_change(side, from, 1, to, -1), double(last > band.high) - double(last < band.low)};
}

std::optional<Root> ZeroCrossingDetector::first_exit(std::size_t i, double from) {
  const auto exit = first_crossing(curves_[i], set_[i].identity.extent(branch(i)), slack_[i], from, 1, effort_);
  if (exit && !exit->touch) return exit;
  const auto missed = missed_exit(i, from, 1);
  return missed ? missed : exit;
}

bool ZeroCrossingDetector::is_inside_branch(std::size_t i, double u) {
  const Interval band = set_[i].identity.extent(branch(i));
  const double value = curves_[i].at(u);
  return std::min(value - band.low, band.high - value) > 64 * curves_[i].noise(u);
}

void ZeroCrossingDetector::note_tangents(double from) {
  std::erase_if(leaving_, [&](std::size_t i) {
    return set_[i].identity.extent(branch(i)).width() == 0 || is_inside_branch(i, from);
  });
  for (const std::size_t i : tangents_) {
    allow_error(i, path_.step->end_time, path_.step->end);
    leaving_.push_back(i);
  }
  tangents_.clear();
}

/// A solution that leaves a breakpoint along a tangent may at first be on it again by rounding, or on the wrong side by
/// the error of the dense output, for which a fixed step has no tolerance. Returns the first exit that is no such dip.
std::optional<Root> ZeroCrossingDetector::exit_after_dip(const Crossing& crossing, double to) {
  const std::size_t i = crossing.index;
  if (crossing.exit.heading == 0 || !stays_on_breakpoint(crossing)) return crossing.exit;
  const Interval band = set_[i].identity.extent(branch(i));
  const auto side = [&](double u) { return is_inside_branch(i, u) ? -1.0 : 1.0; };
  if (side(to) < 0)
    return first_crossing(curves_[i], band, slack_[i], find_sign_change(side, crossing.exit.theta, 1, to, -1), to,
                          effort_);
  const bool is_back = crossing.exit.touch || (band.width() > 0 && value_at(i, to) == breakpoint_of(crossing));
  return is_back ? std::nullopt : std::optional(crossing.exit);
}

std::optional<double> ZeroCrossingDetector::search(std::span<const std::size_t> watched, double from, double to,
                                                   std::vector<Crossing>& crossings) {
  const auto last_theta = [&] {
    keep_first_crossings(crossings);
    return crossings.empty() ? to : theta_of(std::ranges::max(crossings, {}, theta_of));
  };
  crossings.clear();
  note_tangents(from);
  for (const std::size_t i : watched) {
    const Interval band = set_[i].identity.extent(branch(i));
    std::optional<Root> exit = first_crossing(curves_[i], band, slack_[i], from, to, effort_);
    if (exit && from == 0 && std::ranges::count(leaving_, i) > 0) exit = exit_after_dip({i, *exit}, to);
    if (exit) crossings.push_back({i, *exit});
  }
  exit_count_ = crossings.size();
  const double end = last_theta();
  bool has_missed = false;
  for (const std::size_t i : watched) {
    // A touch is checked too, as it may be the end of an excursion that was dismissed.
    const auto known = std::ranges::find(crossings, i, &Crossing::index);
    const auto exit = known == crossings.end() || known->exit.touch ? missed_exit(i, from, end) : std::nullopt;
    if (!exit) continue;
    has_missed = true;
    if (known != crossings.end()) crossings.erase(known);
    crossings.push_back({i, *exit});
  }
  path_.instant.reset();
  if (crossings.empty()) return std::nullopt;
  const double instant = has_missed ? last_theta() : end;
  path_.instant_width = instant - theta_of(std::ranges::min(crossings, {}, theta_of));
  return path_.instant = instant;
}

}  // namespace simrun::ode
