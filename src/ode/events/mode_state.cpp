#include "ode/events/mode_state.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace simrun::ode {

ModeState::Workspace::Workspace(const CompiledMode& of, std::size_t state_count, std::span<const double> parameters)
    : compiled_mode(of),
      detector(of, state_count, parameters),
      signals(of.signals(), parameters),
      signal_values(of.signals().program().stores.size()),
      breakpoint_signal_values(signal_values),
      arguments(detector.size()),
      rates(detector.size()),
      surface_levels(of.surface_arguments().size()) {
  surfaces.reserve(surface_levels.size());
  for (const GuardKernel& code : of.surface_arguments()) surfaces.emplace_back(code, parameters, detector.path());
}

ModeState::ModeState(const HybridSystem& dynamics, std::span<const double> parameters, double direction,
                     const double& time, std::vector<double>& state, const StateAccuracy& accuracy)
    : dynamics_(dynamics),
      parameters_(parameters),
      direction_(direction),
      time_(time),
      state_(state),
      accuracy_(accuracy) {
  enter({});
  first_ = now_;
}

void ModeState::reinitialize() {
  now_ = first_;
  if (workspaces_.size() > 1) std::erase_if(workspaces_, [&](const auto& each) { return each.second.get() != now_; });
  detector().reinitialize_with_inflows();
  now_->signals.set_parameters(parameters_);
  for (std::optional<GuardAlongStep>& curve : now_->rates) {
    if (curve) curve->reload_parameters();
  }
  active_.clear();
  tried_branches_.clear();
  departures_.clear();
  turns_.clear();
  last_instant_ = time_;
}

std::span<const double> ModeState::signals() {
  now_->signals(&time_, state_.data(), detector().path().branches.data(), now_->signal_values.data());
  return now_->signal_values;
}

void ModeState::commit_sides() {
  for (ActiveSwitch& active : active_) active.committed_branch = detector().branch(active.index);
}

std::span<const double> ModeState::signals_at_bounds(bool keeps_committed) {
  for (const ActiveSwitch& active : active_) {
    const double own = active.departed_branch.value_or(active.surface.identity.branch_at(active.surface.breakpoint));
    const double branch = keeps_committed ? active.committed_branch.value_or(own) : own;
    if (detector().branch(active.index) == branch) continue;
    if (tried_branches_.empty()) note_arguments_of(detector().set().nested());
    try_branch(active.index, branch);
  }
  if (!tried_branches_.empty()) {
    for (const std::size_t i : detector().set().nested()) {
      const ActiveSwitch* const active = keeps_committed ? active_switch(i) : nullptr;
      if (active == nullptr || !active->committed_branch) try_nested(i);
    }
  }
  now_->signals(&time_, state_.data(), detector().path().branches.data(), now_->breakpoint_signal_values.data());
  end_trial();
  return now_->breakpoint_signal_values;
}

GuardAlongStep& ModeState::rate_curve(std::size_t i) {
  std::optional<GuardAlongStep>& curve = now_->rates[i];
  if (!curve) curve.emplace(compiled_mode().rate(i), parameters_, detector().path());
  return *curve;
}

ModeState::ActiveSwitch* ModeState::active_switch(std::size_t i) {
  const auto found = std::ranges::find(active_, i, &ActiveSwitch::index);
  return found != active_.end() ? &*found : nullptr;
}

void ModeState::deactivate(std::size_t i) {
  std::erase_if(active_, [&](const ActiveSwitch& active) { return active.index == i; });
}

void ModeState::set_branch(std::size_t i, double branch, double value) {
  needs_restart_ = needs_restart_ || (compiled_mode().steers_rhs(i) && !same_value(branch, detector().branch(i)));
  detector().set_branch(i, branch, value);
}

void ModeState::reread(std::size_t i, double value) {
  const Switch& identity = compiled_mode().switches()[i].identity;
  set_branch(i, identity.branch_at(value), value);
  if (std::isfinite(value) && identity.extent(detector().branch(i)).low == value)
    active_.push_back({{identity, value}, i});
}

void ModeState::read_all() {
  active_.clear();
  note_surface_levels();
  for (std::size_t i = 0; i < detector().size(); ++i) reread(i, argument(i));
  leave_displaced_surfaces();
  needs_restart_ = true;
}

void ModeState::note_arguments_of(std::span<const std::size_t> switches) {
  for (const std::size_t i : switches) now_->arguments[i] = argument(i);
}

void ModeState::reread_to_rounding(std::size_t i, double value) {
  const Switch& identity = compiled_mode().switches()[i].identity;
  const std::optional<double> breakpoint = breakpoint_at(i, value);
  if (const ActiveSwitch* const active = active_switch(i);
      active != nullptr && breakpoint == active->surface.breakpoint)
    return set_branch(i, detector().branch(i), value);
  deactivate(i);
  if (breakpoint) {
    ActiveSwitch& active = active_.emplace_back(ActiveSwitch{{identity, *breakpoint}, i});
    for (const Departure& earlier : departures_) {
      if (earlier.identity == identity && earlier.breakpoint == *breakpoint) active.departed_branch = earlier.branch;
    }
  }
  if (const auto branch = detector().branch_after_move(i, value, breakpoint)) set_branch(i, *branch, value);
}

void ModeState::reread_nested(std::span<const std::size_t> switches) {
  const auto dips = [&](std::uint32_t state) { return bound_of_dip(state).has_value(); };
  for (const std::size_t i : switches) {
    const double value = argument(i);
    const bool has_touched = detector().has_touched(i, value) && active_switch(i) == nullptr &&
                             std::ranges::none_of(detector().set()[i].code.states, dips);
    if (!same_value(value, now_->arguments[i]) || has_touched) reread_to_rounding(i, value);
  }
}

void ModeState::move(std::size_t i, double branch) {
  if (detector().branch(i) == branch) return set_branch(i, branch, argument(i));
  note_arguments_of(detector().set()[i].outer);
  set_branch(i, branch, argument(i));
  reread_nested(detector().set()[i].outer);
  for (const std::size_t outer : detector().set()[i].outer) activate_if_departing(outer);
}

/// An inner switch can set an argument going off the breakpoint that it rests on, with no jump, as at t = 2 in
/// ceil(max(t, 2)). Its side must be chosen before those of the switches that hold it.
void ModeState::activate_if_departing(std::size_t i) {
  const Switch& identity = compiled_mode().switches()[i].identity;
  if (identity.kind != Switch::Kind::integer || active_switch(i) != nullptr) return;
  const double value = argument(i);
  if (value == detector().branch(i) && rate(i) < 0) active_.push_back({{identity, value}, i});
}

void ModeState::try_branch(std::size_t i, double branch) {
  tried_branches_.emplace_back(i, std::exchange(detector().branch(i), branch));
}

void ModeState::try_nested(std::size_t i) {
  const double value = argument(i);
  if (same_value(value, now_->arguments[i])) return;
  if (const auto branch = detector().branch_after_move(i, value, breakpoint_at(i, value))) try_branch(i, *branch);
}

void ModeState::try_on_breakpoint(const ActiveSwitch& active) {
  const std::vector<std::size_t>& outer = detector().set()[active.index].outer;
  note_arguments_of(outer);
  try_branch(active.index, active.surface.identity.branch_at(active.surface.breakpoint));
  for (const std::size_t i : outer) try_nested(i);
}

void ModeState::end_trial() {
  for (; !tried_branches_.empty(); tried_branches_.pop_back())
    detector().branch(tried_branches_.back().first) = tried_branches_.back().second;
}

void ModeState::snap(std::size_t i, double breakpoint) {
  const auto variable = compiled_mode().shifted(i);
  if (!variable) return snap_by_search(i, breakpoint);
  if (variable->buffer != state_buffer) return;
  state_[variable->index] = 0;
  state_[variable->index] = breakpoint - argument(i);
}

/// For arguments such as 3*x and x*y. A state that comes to rest a rounding past the bound would feel the far side.
void ModeState::snap_by_search(std::size_t i, double breakpoint) {
  const StepContext& path = detector().path();
  const GuardKernel& code = compiled_mode().switches()[i].code;
  if (!path.instant || !compiled_mode().steers_rhs(i) || argument(i) == breakpoint) return;
  const auto travel = [&](std::uint32_t k) { return path.step->end[k] - path.step->start[k]; };
  const auto lands = [&](std::uint32_t k, double value) {
    if (!(std::abs(value - state_[k]) <= 1e-9 * std::abs(travel(k)) + 8 * epsilon * std::abs(value))) return false;
    const double before = std::exchange(state_[k], value);
    if (argument(i) == breakpoint) return true;
    state_[k] = before;
    return false;
  };
  if (std::ranges::any_of(code.states, [&](std::uint32_t k) { return lands(k, 0); })) return;
  const auto moves = [&](std::uint32_t k) { return travel(k) != 0; };
  if (code.reads_time || std::ranges::count_if(code.states, moves) != 1) return;

  // One step of the secant method.
  const std::uint32_t k = *std::ranges::find_if(code.states, moves);
  const double miss = argument(i) - breakpoint;
  const double here = std::exchange(state_[k], state_[k] - 1e-3 * travel(k));
  const double slope = (miss - (argument(i) - breakpoint)) / (here - state_[k]);
  state_[k] = here;
  lands(k, here - miss / slope);
}

/// Call it as a round begins, while the active switches are still those of the last.
void ModeState::note_departures() {
  const StepContext& path = detector().path();
  const double resolution = path.instant ? 1e-12 * std::abs(path.step->length()) : 0;
  if (!same_instant(time_, last_instant_) && std::abs(time_ - last_instant_) > resolution) return departures_.clear();
  for (const ActiveSwitch& active : active_)
    departures_.push_back({active.surface.identity, active.surface.breakpoint, detector().branch(active.index)});
}

void ModeState::arrive(std::span<const Crossing> crossings) {
  note_departures();
  active_.clear();
  needs_restart_ = false;
  last_instant_ = time_;
  if (crossings.empty()) balance_inflows();
  for (const Crossing& crossing : crossings) {
    if (crossing.exit.heading == 0) continue;
    const Switch& identity = compiled_mode().switches()[crossing.index].identity;
    const bool departs = identity.kind == Switch::Kind::sign && detector().branch(crossing.index) == 0;
    const double heading = detector().holds_another(crossing.index, crossings) ? 0 : crossing.exit.heading;
    const bool seen_through = !crossing.exit.touch && heading != 0;
    active_.push_back({{identity, detector().breakpoint_of(crossing)}, crossing.index, heading, seen_through, departs});
    snap(crossing.index, active_.back().surface.breakpoint);
  }
  for (std::size_t k = 0; crossings.size() > 1 && k < active_.size(); ++k) active_[k].rate = rate(active_[k].index);
  note_arguments_of(detector().set().nested());
  note_surface_levels();
  for (const ActiveSwitch& active : active_) {
    const double before =
        detector().set()[active.index].code.branches.empty() ? argument(active.index) : now_->arguments[active.index];
    set_branch(active.index, active.surface.identity.branch_at(active.surface.breakpoint), before);
  }
  for (const Crossing& crossing : crossings) {
    if (crossing.exit.heading == 0) reread(crossing.index, argument(crossing.index));
  }
  reread_nested(detector().set().nested());
  leave_displaced_surfaces();
}

void ModeState::note_surface_levels() {
  for (std::size_t j = 0; j < now_->surfaces.size(); ++j)
    now_->surface_levels[j] = now_->surfaces[j].at(time_, state_.data());
}

/// The solution is off a surface once the surface's argument has jumped, by an event or by a switch inside it.
void ModeState::leave_displaced_surfaces() {
  if (now_->surfaces.empty()) return;
  std::set<std::size_t> displaced;
  for (std::size_t k = 0; k < now_->surfaces.size(); ++k) {
    const double jump = now_->surfaces[k].at(time_, state_.data()) - now_->surface_levels[k];
    if (jump != 0 && !(std::abs(jump) <= 4 * now_->surfaces[k].noise(time_, state_.data())))
      displaced.insert(compiled_mode().surface_of_argument(k));
  }
  if (displaced.empty()) return;
  const std::vector<SwitchingSurface>& surfaces = compiled_mode().sliding().surfaces();
  std::vector<SwitchingSurface> kept;
  for (std::size_t j = 0; j < surfaces.size(); ++j) {
    if (!displaced.contains(j)) kept.push_back(surfaces[j]);
  }
  enter(kept);
}

void ModeState::note_arguments() {
  for (std::size_t i = 0; i < detector().size(); ++i) now_->arguments[i] = argument(i);
  note_surface_levels();
}

void ModeState::follow(const std::function<void()>& jump) {
  note_arguments();
  jump();
  reread_changed();
}

void ModeState::follow_delays(const std::function<void()>& jump) {
  note_arguments();
  jump();
  for (std::size_t i = 0; i < detector().size(); ++i) {
    if (const double value = argument(i); !same_value(value, now_->arguments[i])) reread_to_rounding(i, value);
  }
  leave_displaced_surfaces();
}

/// The switches see an event's maps as one jump, so that maps which undo each other put no trigger back on its bound.
void ModeState::apply(const Reset& reset, std::size_t event, std::span<const double> new_values) {
  const Event& owner = dynamics_.system().events[event];
  const bool is_at_limit = std::ranges::any_of(owner.on_zeno, [&](const Reset& each) { return &each == &reset; });
  const std::vector<Reset>& maps = is_at_limit ? owner.on_zeno : owner.resets;
  if (&reset == &maps.front()) {
    note_arguments();
    departures_.clear();
    for (ActiveSwitch& active : active_) {
      active.rate = rate(active.index);
      active.push = push_on_breakpoint(active);
    }
  }

  for (std::size_t k = 0; k < new_values.size(); ++k) state_[reset.states[k]] = new_values[k];
  if (after_reset) after_reset(reset);
  needs_restart_ = true;
  if (&reset != &maps.back()) return;

  reread_changed();
  for (ActiveSwitch& active : active_) {
    if (active.decided) reconsider(active, reset, event);
  }
}

void ModeState::reread_changed() {
  for (std::size_t i = 0; i < detector().size(); ++i) {
    const double value = argument(i);
    if (same_value(value, now_->arguments[i])) continue;
    // Setting a state to the bound that it has just reached only takes away the rounding of the crossing.
    const ActiveSwitch* const active = active_switch(i);
    if (active != nullptr && active->heading != 0 && breakpoint_at(i, value) == active->surface.breakpoint) {
      set_branch(i, detector().branch(i), value);
      continue;
    }
    deactivate(i);
    reread(i, value);
  }
  leave_displaced_surfaces();
}

/// Switches that both modes have keep their branches.
void ModeState::enter(std::vector<SwitchingSurface> surfaces) {
  const CompiledMode& next = dynamics_.compiled_mode(std::move(surfaces));
  std::unique_ptr<Workspace>& workspace = workspaces_[&next];
  if (!workspace) workspace = std::make_unique<Workspace>(next, state_.size(), parameters_);
  Workspace* const before = std::exchange(now_, workspace.get());
  needs_restart_ = true;
  detector().path().accuracy = &accuracy_;
  if (before == nullptr) return;
  const std::optional<double> instant = std::exchange(before->detector.path().instant, std::nullopt);
  detector().path().instant = instant;
  detector().path().instant_width = before->detector.path().instant_width;
  detector().path().step = before->detector.path().step;
  std::erase_if(active_, [&](const ActiveSwitch& active) { return !next.switches().find(active.surface.identity); });
  for (ActiveSwitch& active : active_) active.index = next.switches().find(active.surface.identity).value_or(0);
  for (std::size_t i = 0; i < detector().size(); ++i) {
    const double value = argument(i);
    const auto old = before->compiled_mode.switches().find(next.switches()[i].identity);
    if (old) {
      detector().set_branch(i, before->detector.branch(*old), value);
    } else {
      reread(i, value);
    }
  }
  note_surface_levels();
}

double ModeState::next_breakpoint_time(std::size_t i, double never) {
  const Interval band = compiled_mode().switches()[i].identity.extent(detector().branch(i));
  const double breakpoint = direction_ > 0 ? band.high : band.low;
  return std::isfinite(breakpoint) ? breakpoint - detector().value(i, 0, state_.data()) : never;
}

double ModeState::time_of(std::span<const Crossing> crossings, double found) {
  for (const Crossing& crossing : crossings) {
    const auto variable = compiled_mode().shifted(crossing.index);
    if (variable && variable->buffer == time_buffer && crossing.exit.heading != 0)
      return detector().breakpoint_of(crossing) - detector().value(crossing.index, 0, state_.data());
  }
  return found;
}

}  // namespace simrun::ode
