#pragma once

#include "ode/loops/events/point_functions.hpp"

namespace simrun::ode {

class FiringObserver {
 public:
  struct Change {
    std::uint32_t state;
    double before;
  };

  virtual ~FiringObserver() = default;

  /// `is_quiet` is true if no row and no measure looks at this time.
  virtual void before_firing(bool /*is_quiet*/) {}
  /// A state that is set again is listed again. The `on_zeno` of the events are numbered after them.
  virtual void after_firing(std::size_t /*event*/, std::span<const Change> /*changes*/) {}
  /// The solution begins to slide along a switch that reads a state. `is_at_rest` is true if a sign holds that state
  /// exactly on the breakpoint, so that all but a sign has the right value there.
  virtual void on_sliding(std::uint32_t /*state*/, bool /*is_at_rest*/) {}
  virtual void on_warning(const std::string& /*code*/, const std::string& /*message*/) {}
};

/// What one map of a `set` gives a state.
struct NewValue {
  std::uint32_t state;
  double value;
  /// Where it came from, for a `ChangeObserver`. Null if it was cut off at 0.
  const PointFunction* function;
  AxisNumbers at;
};

/// Is told of each change within an instant and of what caused it, for derivatives.
class ChangeObserver {
 public:
  /// A time of an event's clock: the position of one in its list, or the tick of its period.
  using Tick = std::optional<std::size_t>;

  virtual ~ChangeObserver() = default;

  /// The switches have their first branches.
  virtual void on_start() = 0;
  /// A switch has come to a breakpoint, or leaves one that it `was_on`.
  virtual void on_crossing(std::uint32_t number, bool was_on) = 0;
  virtual void before_branch(std::uint32_t number) = 0;
  virtual void after_branch(std::uint32_t number) = 0;
  /// A state has lost the rounding of a crossing.
  virtual void on_snap(std::uint32_t state) = 0;
  /// `tick` is empty if it was the event's condition that turned. `serial` names the action.
  virtual void on_trigger(std::size_t event, std::uint64_t serial, Tick tick) = 0;
  virtual void on_firing(std::size_t event, std::uint64_t serial) = 0;
  virtual void before_reset(std::span<const NewValue> values) = 0;
  virtual void after_reset(std::span<const NewValue> values) = 0;
  /// The run does something that has no derivative in loops.
  virtual void on_obstacle(const char* reason) = 0;
};

}  // namespace simrun::ode
