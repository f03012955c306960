#include "ode/events/compiled_mode.hpp"

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "expr/passes/sign_analysis.hpp"
#include "ode/constraints/constraints.hpp"

namespace simrun::ode {

Exprs event_signals(const System& system) {
  Exprs signals;
  for (const Event& event : system.events) {
    if (!event.guard) signals.push_back(system.graph->constant(0));
    if (event.guard) signals.push_back(event.trigger == Event::Trigger::when ? event.guard : sign(event.guard));
  }
  if (std::ranges::none_of(system.states, &System::State::nonnegative)) return signals;
  return with_known_signs(signals, [&](Expr variable) {
    const Address address = variable.node().address();
    return literal(address.buffer == state_buffer && system.states[address.index].nonnegative ? 1 : 0, variable);
  });
}

CompiledMode::CompiledMode(const System& system, std::vector<SwitchingSurface> surfaces, bool locate_events)
    : ExprContext(*system.graph),
      system_(system),
      stiction_(bounded_derivatives(), locate_events && !system.constraints && !system.has_delays()),
      sliding_(*system.graph, std::move(surfaces), stiction_.derivatives()),
      rhs_(*system.graph, locate_events ? switches_.freeze(sliding_.derivatives()) : sliding_.derivatives()) {
  // A jump in the argument of a coincident switch ends the slide too.
  Exprs arguments;
  for (std::size_t j = 0; j < sliding_.surfaces().size(); ++j) {
    const SwitchingSurface& surface = sliding_.surfaces()[j];
    arguments.push_back(surface.identity.argument);
    for (const CoincidentSwitch& other : surface.coincident) arguments.push_back(other.identity.argument);
    surface_of_argument_.resize(arguments.size(), j);
  }
  for (const Expr argument : switches_.freeze(sliding_.on_surfaces(arguments)))
    surface_arguments_.emplace_back(argument);
  if (system.constraints) switches_.freeze(values(system.constraints->watched()));
  rhs_switch_count_ = switches_.size();

  free_signals_ = sliding_.on_surfaces(event_signals(system));
  for (const Expr release : sliding_.releases()) free_signals_.push_back(release);
  frozen_signals_ = locate_events ? switches_.freeze(free_signals_) : free_signals_;
  signals_ = Kernel(in_order(frozen_signals_), Backend::tiered);

  for (std::size_t i = 0; i < switches_.size(); ++i) {
    const Expr argument = switches_[i].argument;
    const Expr variable = shifted_variable(argument);
    // Past a shift, only the breakpoint at 0 is sure to be hit exactly.
    const bool exact = variable && (variable == argument || switches_[i].identity.kind == Switch::Kind::sign);
    shifted_.push_back(exact ? std::optional(variable.node().address()) : std::nullopt);
    (exact && variable == system.time() && steers_rhs(i) ? timed_ : watched_).push_back(i);
  }
  for (std::uint32_t i = 0; i < system.states.size(); ++i) {
    if (is_nonnegative(i)) nonnegative_.push_back(i);
  }
}

Exprs CompiledMode::clamped(std::span<const Expr> written) const {
  Exprs roots = system_.constraints ? system_.constraints->resolved(written) : Exprs(written.begin(), written.end());
  if (std::ranges::none_of(system_.states, &System::State::nonnegative)) return roots;
  Exprs states;
  for (std::size_t i = 0; i < system_.states.size(); ++i)
    states.push_back(system_.states[i].nonnegative ? max(0, system_.state(i)) : system_.state(i));
  return substitute(system_.graph->tape(roots), {std::span<const Expr>(), states});
}

Exprs CompiledMode::bounded_derivatives() const {
  Exprs derivatives;
  derivatives.reserve(system_.states.size());
  for (const System::State& state : system_.states) derivatives.push_back(state.derivative);
  derivatives = clamped(derivatives);
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    // The inner test is made only at zero, so that it does not stop the integrator at every turn of the state.
    // On a tie it and the clamp keep the written formula, so that a chain of states at 0 is coupled from its first
    // step.
    const Expr positive = 0 < system_.state(i);
    const Expr rising = 0 <= select(positive, literal(1, positive), derivatives[i]);
    if (system_.states[i].nonnegative) derivatives[i] = select(rising, derivatives[i], literal(0, positive));
  }
  return derivatives;
}

const Rhs& CompiledMode::clamped_rhs() const {
  return cache.get({&rhs_, 0}, [&] { return Rhs(*system_.graph, with_clamped_powers(rhs_.derivatives())); });
}

const Staircases& CompiledMode::staircases() const {
  return cache.get({&watched_, 0}, [&] {
    Staircases all;
    std::vector<bool> is_member(switches_.size());
    const auto reads_member = [&](const std::vector<std::uint32_t>& branches) {
      return std::ranges::any_of(branches, [&](std::uint32_t i) { return is_member[i]; });
    };
    for (const std::size_t i : watched_) {
      is_member[i] = !steers_rhs(i) &&
                     (switches_[i].identity.kind == Switch::Kind::integer || reads_member(switches_[i].code.branches));
      (is_member[i] ? all.members : all.others).push_back(i);
    }
    const Exprs partly_frozen = with_frozen_branches(free_signals_, [&](const SwitchUse& use) {
      const std::optional<std::size_t> i = switches_.find(use.identity);
      return i && !is_member[*i] ? system_.graph->variable(mode_buffer, *i) : Expr{};
    });
    for (std::size_t k = 0; k < partly_frozen.size(); ++k) {
      if (reads_member(variables_read(tape_of(frozen_signals_[k]), mode_buffer)))
        all.signals.push_back({GuardKernel(frozen_signals_[k]), GuardKernel(partly_frozen[k])});
    }
    return all;
  });
}

bool CompiledMode::is_read_by_trigger(std::size_t i, std::size_t event) const {
  const std::vector<std::uint32_t>& branches = cache.get(
      {&frozen_signals_, event}, [&] { return variables_read(tape_of(frozen_signals_[event]), mode_buffer); });
  return std::ranges::binary_search(branches, i);
}

const Kernel& CompiledMode::ambiguity() const {
  return cache.get({&sliding_, 0}, [&] { return Kernel(in_order(Exprs{sliding_.ambiguous()}), Backend::interpreter); });
}

const GuardKernel& CompiledMode::rate(std::size_t i, std::size_t order) const {
  return cache.get({&switches_, highest_rate * i + order - 1}, [&] {
    const Expr one = system_.graph->constant(1);
    Expr rate = switches_[i].argument;
    for (std::size_t k = 0; k < order; ++k)
      rate = rates_of({&rate, 1}, {std::span(&one, 1), rhs_.derivatives()}).front();
    return GuardKernel(rate);
  });
}

const SurfaceNormal& CompiledMode::normal(std::size_t i) const {
  return cache.get({&switches_[i].argument, 0}, [&] {
    std::vector<std::uint32_t> variables;
    Exprs components;
    for (const std::uint32_t buffer : {time_buffer, state_buffer}) {
      for (const auto& [index, component] : gradient(switches_[i].argument, buffer)) {
        if (buffer == state_buffer && system_.states[index].derivative.is(0)) continue;  // no motion crosses that way
        variables.push_back(buffer == time_buffer ? 0 : index + 1);
        components.push_back(component);
      }
    }
    return SurfaceNormal{std::move(variables), Kernel(in_order(components), Backend::interpreter)};
  });
}

/// True if an earlier map of the same set changes a state that the sliding rests on. The mode follows only the last.
bool CompiledMode::may_have_left_surfaces(const Reset& reset) const {
  if (sliding_.surfaces().empty()) return false;
  Exprs roots = sliding_.releases();
  std::ranges::copy(sliding_.arguments(), std::back_inserter(roots));
  const std::vector<std::uint32_t> read = variables_read(system_.graph->tape(roots), state_buffer);
  const auto follows_change = [&](const std::vector<Reset>& maps) {
    bool has_changed = false;
    for (const Reset& map : maps) {
      if (&map == &reset) return has_changed;
      has_changed = has_changed || std::ranges::find_first_of(map.states, read) != map.states.end();
    }
    return false;
  };
  return std::ranges::any_of(system_.events, [&](const Event& event) {
    return follows_change(event.resets) || follows_change(event.on_zeno);
  });
}

Exprs CompiledMode::new_values(const Reset& reset) const {
  Exprs all = may_have_left_surfaces(reset) ? clamped(reset.values) : values(reset.values);
  for (std::size_t k = 0; k < all.size(); ++k) {
    if (system_.states[reset.states[k]].nonnegative) all[k] = max(all[k], 0);
  }
  return all;
}

const CompiledMode& HybridSystem::compiled_mode(std::vector<SwitchingSurface> surfaces) const {
  const auto lock = system_.graph->lock();
  const auto key_of = [](const SwitchingSurface& surface) {
    return std::pair(surface.identity.argument.id(), surface.breakpoint);
  };
  std::ranges::sort(surfaces, {}, key_of);
  std::vector<std::pair<NodeId, double>> key(surfaces.size());
  std::ranges::transform(surfaces, key.begin(), key_of);
  for (const SwitchingSurface& surface : surfaces) {
    key.emplace_back(surface.identity.argument.id(), surface.resting_side);
    for (const CoincidentSwitch& other : surface.coincident) {
      for (const std::optional<double>& branch : other.branches)
        key.emplace_back(other.identity.argument.id(), branch.value_or(infinity));
    }
  }
  if (modes_.size() >= limits::sliding_modes && !modes_.contains(key)) {
    fail_run("the solution has slid along more than " + std::to_string(limits::sliding_modes) +
             " different sets of switches, which is the limit; smooth them, as tanh(v/0.001) does for sign(v)");
  }
  std::unique_ptr<CompiledMode>& compiled_mode = modes_[key];
  if (!compiled_mode) compiled_mode = std::make_unique<CompiledMode>(system_, std::move(surfaces), locate_events_);
  return *compiled_mode;
}

}  // namespace simrun::ode
