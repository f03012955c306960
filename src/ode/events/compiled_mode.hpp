#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "ode/events/filippov_dynamics.hpp"
#include "ode/events/friction/stiction.hpp"
#include "ode/events/zero_crossing_detector.hpp"
#include "ode/observer.hpp"

namespace simrun::ode {

/// The gradient of a switch's argument by the time and the states.
struct SurfaceNormal {
  std::vector<std::uint32_t> variables;  ///< 0 for the time, and i + 1 for state i, in order
  Kernel components;
};

/// The switches of `floor` and `mod` that steer nothing, which can have any number of breakpoints in a step.
struct Staircases {
  struct Signal {
    GuardKernel frozen;
    GuardKernel free;  ///< only the `others` are frozen
  };

  std::vector<std::size_t> members;  ///< those, and the switches that hold them, in order
  std::vector<std::size_t> others;   ///< the rest of those that are watched
  std::deque<Signal> signals;        ///< that read a member
};

/// For each event, the truth of its condition or the sign of its expression; 0 for one that is timed.
Exprs event_signals(const System& system);

/// A system while it slides along a given set of surfaces, most often none.
class CompiledMode final : public ExprContext {
 public:
  /// Without `locate_events`, switches are left free, and are read wherever the equations are.
  CompiledMode(const System& system, std::vector<SwitchingSurface> surfaces, bool locate_events);

  Exprs values(std::span<const Expr> roots) const override { return sliding_.mixed(stiction_.values(clamped(roots))); }
  Exprs conditions(std::span<const Expr> roots) const override { return sliding_.on_surfaces(clamped(roots)); }

  const FilippovDynamics& sliding() const { return sliding_; }
  const ZeroCrossingSet& switches() const { return switches_; }
  /// The state that rests on switch i, if that is one of `Stiction`'s.
  std::optional<std::uint32_t> sticking_state(std::size_t i) const { return stiction_.state_of(switches_[i].identity); }
  const Rhs& rhs() const { return rhs_; }
  /// The right-hand side with a value where a root or a power has a negative base: see `with_clamped_powers`.
  const Rhs& clamped_rhs() const;
  bool steers_rhs(std::size_t i) const { return i < rhs_switch_count_; }

  /// The switches on the time alone, whose crossings are known ahead; and all the others.
  const std::vector<std::size_t>& timed() const { return timed_; }
  const std::vector<std::size_t>& watched() const { return watched_; }
  /// The time or state that a switch's argument is, give or take a run-constant term.
  std::optional<Address> shifted(std::size_t i) const { return shifted_[i]; }
  const Staircases& staircases() const;

  const std::vector<std::uint32_t>& nonnegative() const { return nonnegative_; }
  bool is_nonnegative(std::size_t state) const { return system_.states[state].nonnegative; }

  /// True if an event's condition reads the branch of switch i.
  bool is_read_by_trigger(std::size_t i, std::size_t event) const;
  /// The `event_signals`. Then `FilippovDynamics::releases`.
  const Kernel& signals() const { return signals_; }
  /// The arguments of the sliding surfaces' switches. The switches inside them steer the right-hand side.
  const std::deque<GuardKernel>& surface_arguments() const { return surface_arguments_; }
  std::size_t surface_of_argument(std::size_t k) const { return surface_of_argument_[k]; }
  /// See `FilippovDynamics::ambiguous`.
  const Kernel& ambiguity() const;
  /// How fast a switch's argument changes along the right-hand side: its Lie derivative of the given order.
  const GuardKernel& rate(std::size_t i, std::size_t order = 1) const;
  static constexpr std::size_t highest_rate = 3;
  const SurfaceNormal& normal(std::size_t i) const;
  /// What a reset gives its states. Call it with the graph locked.
  Exprs new_values(const Reset& reset) const;

 private:
  Exprs clamped(std::span<const Expr> written) const;
  Exprs bounded_derivatives() const;
  bool may_have_left_surfaces(const Reset& reset) const;

  const System& system_;
  Stiction stiction_;
  FilippovDynamics sliding_;
  ZeroCrossingSet switches_;
  Rhs rhs_;
  std::deque<GuardKernel> surface_arguments_;
  std::vector<std::size_t> surface_of_argument_;
  std::size_t rhs_switch_count_ = 0;
  std::vector<std::size_t> timed_;
  std::vector<std::size_t> watched_;
  std::vector<std::optional<Address>> shifted_;
  std::vector<std::uint32_t> nonnegative_;
  Exprs free_signals_;
  Exprs frozen_signals_;
  Kernel signals_{{}};
};

/// A system and its modes, compiled as runs come upon them. Runs on any threads can share it.
class HybridSystem {
 public:
  HybridSystem(System system, bool locate_events) : system_(std::move(system)), locate_events_(locate_events) {}

  const System& system() const { return system_; }
  const CompiledMode& compiled_mode(std::vector<SwitchingSurface> surfaces) const;

 private:
  System system_;
  bool locate_events_;
  mutable std::map<std::vector<std::pair<NodeId, double>>, std::unique_ptr<CompiledMode>> modes_;
};

}  // namespace simrun::ode
