// How a solution leaves a switching surface g = 0. Let a, b and c be the rates of g under the equations above the
// surface, below it and on it. It slides if a < 0 < b (Filippov), rests if c = 0 and nothing carries it off, and
// otherwise goes to the side whose own equations lead away. Where rates tie, the step that found the crossing decides.

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/sorted_set.hpp"
#include "core/stop_check.hpp"
#include "core/text.hpp"
#include "ode/events/mode_state.hpp"

namespace simrun::ode {
namespace {

/// Too short for any model to tell from an instant.
constexpr double shortest_time = 1e-30;

double direction_of(double rate) { return std::isnan(rate) ? 0 : apply(Op::sign, rate, 0, 0); }

/// In floor(mod(x, 1)), the outer switch has one branch on both sides, but would lose it by reading its argument's
/// limit.
bool is_unaffected(const CoincidentSwitch& other) {
  return other.branch(-1) == other.branch(1) && (other.identity.kind != Switch::Kind::integer || !other.branch(1));
}

/// For a switch of `Stiction`, which has no need to slide. A body that is seen to leave does so by the side that has
/// just let go, whichever way that side's rate is rounded.
double side_of_contact(double above, double below, double on, bool departs) {
  if (above > 0 || below < 0) return above > 0 ? 1 : -1;
  const bool is_released = departs && (on != 0 || std::min(-above, below) <= 1e-9 * (below - above));
  if (!is_released) return 0;
  return -above < below ? 1 : -1;
}

}  // namespace

/// The components that are not 0.
std::vector<std::pair<std::uint32_t, double>> ModeState::normal(std::size_t i) {
  const SurfaceNormal& code = compiled_mode().normal(i);
  std::vector<double> values(code.variables.size());
  Evaluator(code.components, parameters_)(&time_, state_.data(), detector().path().branches.data(), values.data());
  std::vector<std::pair<std::uint32_t, double>> components;
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (values[k] != 0) components.emplace_back(code.variables[k], values[k]);
  }
  return components;
}

/// 1 or -1 if the other switch has the same surface, facing the same way or not; 0 if its argument is flat here.
std::optional<double> ModeState::orientation(std::size_t i, std::size_t other) {
  const auto own = normal(i);
  const auto others = normal(other);
  if (others.empty()) return 0;
  if (own.empty()) return std::nullopt;
  const double factor = others.front().second / own.front().second;
  const auto in_proportion = [&](const auto& a, const auto& b) {
    return a.first == b.first && std::abs(factor * a.second - b.second) <= 1e-9 * std::abs(b.second);
  };
  return std::ranges::equal(own, others, in_proportion) ? std::optional(direction_of(factor)) : std::nullopt;
}

void ModeState::find_neighbours(std::size_t i) {
  const ZeroCrossingSet& switches = compiled_mode().switches();
  const auto is_neighbour = [&](std::size_t j) {
    if (j == i || !compiled_mode().steers_rhs(j)) return false;
    if (j > i && !switches[j].inner.empty()) return true;
    const ActiveSwitch* const active = active_switch(j);
    return active != nullptr && !active->decided;
  };
  neighbours_.clear();
  for (const std::uint32_t state : switches[i].code.states)
    std::ranges::copy_if(switches.readers_of(state), std::back_inserter(neighbours_), is_neighbour);
  sort_and_drop_repeats(neighbours_);

  affected_ = switches[i].outer;
  for (const std::size_t j : neighbours_) {
    affected_.push_back(j);
    std::ranges::copy(switches[j].outer, std::back_inserter(affected_));
  }
  sort_and_drop_repeats(affected_);
}

/// The rate of a switch's argument on one side of its surface. The branches of coincident switches go into `surface`.
double ModeState::rate_on_side(std::size_t i, SwitchingSurface& surface, double side) {
  note_arguments_of(affected_);
  try_branch(i, surface.identity.branch_beside(surface.breakpoint, side));
  auto next_nested = std::ranges::upper_bound(affected_, i);
  for (const std::size_t j : neighbours_) {
    const double former_branch = detector().branch(j);
    for (; next_nested != affected_.end() && *next_nested <= j; ++next_nested) try_nested(*next_nested);
    const Switch& identity = compiled_mode().switches()[j].identity;
    const double value = argument(j);
    const ActiveSwitch* const active = active_switch(j);
    const bool was_on = active != nullptr || (identity.kind == Switch::Kind::sign && former_branch == 0);
    const bool is_unmoved =
        compiled_mode().switches()[j].code.branches.empty() || same_value(value, now_->arguments[j]);
    if (is_unmoved && !was_on) continue;
    const auto breakpoint =
        is_unmoved ? std::optional(active != nullptr ? active->surface.breakpoint : 0) : breakpoint_at(j, value);
    const std::optional<double> facing = breakpoint ? orientation(i, j) : std::nullopt;
    if (!breakpoint || !facing || (*facing == 0 && !was_on)) continue;
    try_branch(j, identity.branch_beside(*breakpoint, *facing * side));
    auto known = std::ranges::find(surface.coincident, identity, &CoincidentSwitch::identity);
    if (known == surface.coincident.end()) known = surface.coincident.insert(known, {identity});
    known->branch(side) = detector().branch(j);
  }
  for (; next_nested != affected_.end(); ++next_nested) try_nested(*next_nested);
  const double result = rate(i);
  end_trial();
  return result;
}

/// 1 or -1 for a side, 0 to rest on the breakpoint, or nothing to slide along it.
std::optional<double> ModeState::side_in_flow(ActiveSwitch& active) {
  SwitchingSurface& surface = active.surface;
  find_neighbours(active.index);
  const double above = rate_on_side(active.index, surface, 1);
  const double below = rate_on_side(active.index, surface, -1);
  const double on = rate_on_side(active.index, surface, 0);
  std::erase_if(surface.coincident, is_unaffected);
  const bool is_contact = above < below && compiled_mode().sticking_state(active.index);
  return is_contact ? side_of_contact(above, below, on, active.departs) : side_by_rates(active, above, below, on);
}

std::optional<double> ModeState::side_by_rates(ActiveSwitch& active, double above, double below, double on) const {
  SwitchingSurface& surface = active.surface;
  const double heading = active.heading;
  const double behind = heading > 0 ? below : above;
  const bool is_stale = !active.departs && !std::isnan(active.rate) && active.rate != behind;
  const bool seen_through = active.seen_through && !is_stale;
  const bool carries_on = heading * (heading > 0 ? above : below) > 0;
  // A side whose rate is 0 holds the solution too, if it has come from that side, or from neither.
  const auto holds = [&](double side, double inward) {
    return inward > 0 || (inward == 0 && (heading == 0 || (heading == -side && !active.departs)));
  };
  const bool pushed_in = holds(1, -above) && holds(-1, below) && above < below;

  // The user's own formula for the breakpoint, as in if(v == 0, ...), comes first.
  if (on == 0 && !active.departs) {
    const auto tests_equality = [&](const Switch& identity) {
      return compiled_mode()
          .switches()[compiled_mode().switches().find(identity).value_or(active.index)]
          .tested_for_equality;
    };
    if (tests_equality(surface.identity) ||
        std::ranges::any_of(surface.coincident, tests_equality, &CoincidentSwitch::identity))
      return 0;
    const bool passes = surface.identity.kind == Switch::Kind::sign ? carries_on : seen_through;
    if (!(above < 0 && below > 0) && !passes) return 0;
  }
  if (pushed_in) return std::nullopt;
  if (!active.departs && !carries_on && heading * behind > 0 && on != 0 && above * below == 0) {
    // The state stays exactly on the breakpoint, where only sliding gives its columns the formula of the far side.
    surface.resting_side = heading;
    return std::nullopt;
  }
  if (seen_through || carries_on) return heading;
  if (above > 0 && below < 0) return direction_of(on);
  if (above > 0 || below < 0) return above > 0 ? 1 : -1;
  return direction_of(on);
}

/// Where a switch whose rate is 0 is going, as a body that starts from rest does; 0 if no low derivative says. The size
/// is how far the rounding of times could take the computed solution the other way.
double ModeState::drift_by_higher_rates(std::size_t i) {
  for (std::size_t order = 2; order <= CompiledMode::highest_rate; ++order) {
    const GuardKernel& lower = compiled_mode().rate(i, order - 1);
    if (lower.opaque || (lower.states.empty() && !lower.reads_time)) break;
    const double value =
        GuardAlongStep(compiled_mode().rate(i, order), parameters_, detector().path()).at(time_, state_.data());
    const double blur = direction_ * (1e4 * epsilon * std::abs(time_) + shortest_time);
    if (!std::isfinite(value)) break;  // as for a root of the state itself
    if (value != 0) return value * blur * blur * (order == 2 ? 1 : blur);
  }
  return 0;
}

/// True if the drift that chose a switch's side came of a branch that another switch has since left.
bool ModeState::has_stale_drift(const ActiveSwitch& active) {
  const auto holds = [&] { return active.heading * drift_by_higher_rates(active.index) > 0; };
  if (!active.drifts || holds()) return false;
  try_on_breakpoint(active);
  const bool holds_on_breakpoint = holds();
  end_trial();
  return !holds_on_breakpoint;
}

/// True if a step shows a switch leaving its rest against the first of its rates that is clear of rounding, which only
/// the error of the dense output can do. The higher rates are asked only if the step itself comes back.
bool ModeState::is_dip(const ActiveSwitch& active) {
  if (!active.departs || active.heading == 0) return false;
  const std::size_t i = active.index;
  const bool comes_back = detector().path().instant && active.heading * detector().value_at(i, 1) <= 0;
  double along = active.heading;
  for (std::size_t order = 1; order <= (comes_back ? CompiledMode::highest_rate : 1); ++order) {
    std::optional<GuardAlongStep> higher;
    GuardAlongStep& curve =
        order == 1 ? rate_curve(i) : higher.emplace(compiled_mode().rate(i, order), parameters_, detector().path());
    along *= direction_;
    const double value = along * curve.at(time_, state_.data());
    if (!std::isfinite(value) || (value > 0 && !comes_back)) return false;
    if (std::abs(value) > 1e3 * curve.noise(time_, state_.data())) return value < 0;
    if (curve.code().opaque) break;
  }
  return false;
}

/// True if a step showed a departure along a tangent under equations that another departure has since changed.
bool ModeState::is_departure_stale(const ActiveSwitch& active) {
  const auto has_changed_equations = [&](const ActiveSwitch& other) {
    return other.departs && compiled_mode().steers_rhs(other.index) && detector().branch(other.index) != 0;
  };
  return active.departs && active.rate == 0 && std::ranges::any_of(active_, has_changed_equations);
}

void ModeState::take_side(const ActiveSwitch& active, double side) {
  move(active.index, active.surface.identity.branch_beside(active.surface.breakpoint, side));
  for (const CoincidentSwitch& other : active.surface.coincident) {
    const std::optional<std::size_t> j = compiled_mode().switches().find(other.identity);
    const std::optional<double> branch = other.branch(side);
    if (!j || !branch) continue;
    // One whose argument is flat here is not on this surface, if a step has shown it going its own way.
    const ActiveSwitch* const own = active_switch(*j);
    if (own != nullptr && own->seen_through && other.branch(-1) == other.branch(1)) continue;
    if (own == nullptr) active_.push_back({{other.identity, other.identity.nearest_breakpoint(argument(*j))}, *j});
    active_switch(*j)->decided = true;
    move(*j, *branch);
  }
}

/// Records what a choice of side rests on, so that it can be made again if a later choice changes that.
void ModeState::note_rates(const ActiveSwitch& decided, bool drifts) {
  if (active_.size() < 2) return;
  for (ActiveSwitch& active : active_) {
    if (active.index == decided.index) active.drifts = drifts;
    if (active.index == decided.index ||
        std::ranges::count(decided.surface.coincident, active.surface.identity, &CoincidentSwitch::identity) > 0)
      active.rate = rate(active.index);
  }
}

void ModeState::decide(ActiveSwitch& active) {
  active.decided = true;
  ActiveSwitch copy = active;
  const bool dips = is_dip(copy);
  if (dips) copy.heading = -copy.heading;
  std::optional<double> side = copy.heading;
  const bool steers =
      compiled_mode().steers_rhs(copy.index) && !compiled_mode().switches()[copy.index].code.states.empty();
  if (steers) {
    side = side_in_flow(copy);
  } else if (!copy.seen_through || (!std::isnan(copy.rate) && copy.rate != rate(copy.index)) ||
             is_departure_stale(copy)) {
    side = direction_of(rate(copy.index));
  }
  // A root of a state at 0 has no rate, so the argument stays on whichever side it is.
  if (side == 0.0 && std::isnan(rate(copy.index))) side = direction_of(argument(copy.index) - copy.surface.breakpoint);
  double drift = 0;
  if (side == 0.0 && !copy.was_turned && rate(copy.index) == 0) {
    move(copy.index, copy.surface.identity.branch_at(copy.surface.breakpoint));
    drift = drift_by_higher_rates(copy.index);
    if (drift != 0 && steers && rate_on_side(copy.index, copy.surface, direction_of(drift)) != 0) drift = 0;
    if (drift != 0) side = direction_of(drift);
    if (ActiveSwitch* const own = active_switch(copy.index); own != nullptr && drift != 0)
      own->heading = direction_of(drift);
  }
  if (side == 0.0 && reopen_surface_under(copy.index)) return;
  if (side) {
    take_side(copy, *side);
    if (drift != 0 || dips || (copy.departs && !steers)) detector().allow_dip(copy.index, std::abs(drift));
    note_rates(copy, drift != 0);
    return leave_displaced_surfaces();
  }
  std::vector<SwitchingSurface> surfaces = compiled_mode().sliding().surfaces();
  surfaces.push_back(copy.surface);
  enter(surfaces);
  double is_ambiguous = 0;
  Evaluator(compiled_mode().ambiguity(), parameters_)(&time_, state_.data(), nullptr, &is_ambiguous);
  if (is_ambiguous != 0) {
    fail_run("at t = " + rounded_text(time_) +
             " the solution is held on several switches that multiply each other, so "
             "its motion is not defined; smooth one of them, as tanh(v/0.001) does for sign(v)");
  }
}

/// The verdict is one of `FilippovDynamics::releases`.
void ModeState::leave_surface(std::size_t j, double verdict) {
  std::vector<SwitchingSurface> surfaces = compiled_mode().sliding().surfaces();
  const SwitchingSurface released = std::move(surfaces[j]);
  surfaces.erase(surfaces.begin() + static_cast<std::ptrdiff_t>(j));
  enter(surfaces);
  const auto i = compiled_mode().switches().find(released.identity);
  if (!i) return;
  deactivate(*i);
  if (verdict == FilippovDynamics::repels) {
    active_.push_back({{released.identity, released.breakpoint}, *i});
    move(*i, released.identity.branch_at(released.breakpoint));
  } else {
    active_.push_back({{released.identity, released.breakpoint}, *i, verdict, true, true, true});
    take_side({released, *i, verdict, true, true, true}, verdict);
  }
}

bool ModeState::release_a_surface() {
  if (compiled_mode().sliding().surfaces().empty()) return false;
  const std::span<const double> verdicts = signals().last(compiled_mode().sliding().surfaces().size());
  const auto verdict = std::ranges::find_if(verdicts, [](double value) { return value != 0; });
  if (verdict == verdicts.end()) return false;
  leave_surface(static_cast<std::size_t>(verdict - verdicts.begin()), *verdict);
  return true;
}

/// A switch that comes to rest on its breakpoint during a slide may lie on the same surface. It then changes the
/// equations beside that surface, so the two are decided again together. Returns true if there is such a surface.
bool ModeState::reopen_surface_under(std::size_t i) {
  ActiveSwitch* const active = active_switch(i);
  if (now_->surfaces.empty() || active == nullptr || std::exchange(active->has_reopened_surfaces, true)) return false;
  // The slide's own equations may not read it, as when they hold a state still.
  const std::optional<std::size_t> free = first_->compiled_mode.switches().find(active->surface.identity);
  if (!free || !first_->compiled_mode.steers_rhs(*free) || rate(i) != 0) return false;
  std::vector<std::uint32_t> states;
  for (const auto& [variable, slope] : normal(i)) {
    if (variable > 0) states.push_back(variable - 1);
  }
  for (std::size_t k = 0; k < now_->surfaces.size() && !states.empty(); ++k) {
    std::vector<std::uint32_t> held = now_->surfaces[k].code().states;
    std::erase_if(held, [&](std::uint32_t state) { return dynamics_.system().states[state].derivative.is(0); });
    if (held != states) continue;
    active->decided = false;
    leave_surface(compiled_mode().surface_of_argument(k), FilippovDynamics::repels);
    return true;
  }
  return false;
}

/// A later choice may have changed the right-hand side, so that an earlier one now leads the wrong way.
bool ModeState::reopen_active_switches() {
  bool any = false;
  for (ActiveSwitch& active : active_) {
    if (std::isnan(active.rate)) continue;
    const double now = rate(active.index);
    if (direction_of(now) == direction_of(active.rate) && !has_stale_drift(active)) continue;
    active = active.reopened();
    any = true;
  }
  return any;
}

/// A body at rest on a bound is pushed off it, but on that side another switch seems to hold it still. It gets there
/// with a speed, however small, which may decide that other switch.
bool ModeState::resume_lost_drift() {
  const auto is_lost = [&](const ActiveSwitch& active) {
    return active.drifts && rate(active.index) == 0 && drift_by_higher_rates(active.index) == 0;
  };
  const auto lost = std::ranges::find_if(active_, is_lost);
  if (lost == active_.end()) return false;
  lost->drifts = false;
  try_on_breakpoint(*lost);
  std::vector<double> rates(state_.size());
  RhsEvaluator(compiled_mode().rhs(), parameters_, detector().path().branches.data())
      .derivative(time_, state_.data(), rates.data());
  end_trial();
  const std::vector<std::uint32_t> speeds = compiled_mode().rate(lost->index).states;
  if (std::ranges::all_of(speeds, [&](std::uint32_t k) { return rates[k] == 0; })) {
    *lost = lost->reopened();  // the push was only that of a branch which has since been left
    return true;
  }
  follow([&] {
    for (const std::uint32_t k : speeds) state_[k] += direction_ * shortest_time * rates[k];
  });
  needs_restart_ = true;
  return true;
}

void ModeState::choose_sides() {
  // The time goes its way whatever the others do, and an outer switch depends on those inside it.
  const auto rank = [&](const ActiveSwitch& active) {
    return std::tuple(active.decided, !compiled_mode().switches()[active.index].code.states.empty(),
                      !compiled_mode().steers_rhs(active.index), active.waits, active.index);
  };
  for (ActiveSwitch& active : active_) {
    active.waits = active_.size() > 1 && !active.decided && active.heading == 0 &&
                   compiled_mode().steers_rhs(active.index) && compiled_mode().switches()[active.index].outer.empty() &&
                   rate(active.index) == 0;
  }
  // An inner switch that has been resting on its breakpoint may leave it now, and so decide where a trigger goes.
  for (std::size_t k = 0; k < active_.size(); ++k) {
    if (active_[k].decided || compiled_mode().steers_rhs(active_[k].index)) continue;
    for (const std::uint32_t j : compiled_mode().switches()[active_[k].index].code.branches) {
      const Switch& inner = compiled_mode().switches()[j].identity;
      if (inner.kind == Switch::Kind::sign && detector().branch(j) == 0 && active_switch(j) == nullptr)
        active_.push_back({{inner, 0}, j});
    }
  }
  const std::size_t max_rounds = limits::firings_at_one_instant + 20 * detector().size();
  int reviews_left = 3;
  bool has_released = false;
  for (std::size_t round = 0; round < max_rounds; ++round) {
    check_for_stop();
    const auto next = std::ranges::min_element(active_, {}, rank);
    if (next != active_.end() && !next->decided) {
      decide(*next);
    } else if (release_a_surface()) {
      has_released = true;
    } else if (round == 0 || active_.size() < 2 || reviews_left-- == 0 ||
               !(reopen_active_switches() || resume_lost_drift())) {
      // A slide ends along a tangent, so the next step's error can take the solution back across the surface.
      if (has_released) allow_dips();
      return;
    }
  }
  fail_run("at t = " + rounded_text(time_) +
           " no choice of sides suits all the switches at once; smooth one of them, as "
           "tanh(v/0.001) does for sign(v)");
}

}  // namespace simrun::ode
