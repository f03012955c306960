#pragma once

#include <span>

#include "ode/code_cache.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

struct Crossing;

/// Rewrites output expressions for the active mode (Filippov mixing, clamping). By default it changes nothing.
class ExprContext {
 public:
  explicit ExprContext(Graph& graph) : cache(graph) {}
  virtual ~ExprContext() = default;

  /// Call these with the graph locked, as it is inside `cache.get`.
  virtual Exprs values(std::span<const Expr> roots) const { return {roots.begin(), roots.end()}; }
  virtual Exprs conditions(std::span<const Expr> roots) const { return values(roots); }

  CodeCache cache;
};

/// How far a computed state may be from the true one.
class StateAccuracy {
 public:
  /// A bound is this many of the integrator's tolerances.
  static constexpr double tolerances = 1000;

  virtual ~StateAccuracy() = default;

  /// A generous bound, for state i near `value`.
  virtual double error_bound(std::size_t i, double value) const = 0;
  /// The same for the delayed state that an `Op::delay_lookup` reads.
  virtual double delayed_error_bound(double handle, double value) const = 0;
};

struct StateView {
  /// Another point of the same part of the run.
  StateView moved_to(double new_time, const double* new_state) const {
    return {view, new_time, new_state, branches, accuracy};
  }

  const ExprContext* view = nullptr;
  double time = 0;
  const double* state = nullptr;
  const double* branches = nullptr;         ///< the mode vector, if the view is a `CompiledMode`
  const StateAccuracy* accuracy = nullptr;  ///< null where the state is exact
};

/// A part of one step in which no event fires.
struct StepSegment {
  /// True if a row at `time` belongs to the segment's end, and so comes after any events there.
  bool ends_at(double time) const { return is_short ? time == end_time : same_output_time(time, end_time); }

  StateView first;  ///< after the events at its start
  DenseOutputSource* source = nullptr;
  double from = 0;  ///< fractions of the step
  double to = 1;
  double end_time = 0;
  bool starts_row = true;                 ///< a table of every step has a row at its start
  bool curved = false;                    ///< and needs more inside it to look smooth
  bool is_short = false;                  ///< a few roundings of time are a good part of it, and no instant ends it
  bool is_extrapolated = false;           ///< it is a straight line to a limit, and not a step of the method
  std::span<const double> breakpoints{};  ///< the times within it at which an output-only delay is not smooth
};

struct EventOccurrence {
  std::size_t event = 0;
  StateView before;
  StateView after;
  bool at_limit = false;        ///< it is the event's `on_zeno`
  std::uint64_t trigger = 0;    ///< the serial number of its trigger
  bool has_old_values = false;  ///< it set values that were held from an earlier state
};

/// The trigger of an event that has an `after`.
struct DelayedTrigger {
  std::size_t event = 0;
  std::uint64_t serial = 0;
  StateView at;
  std::span<const double> inputs;  ///< the mode buffer, as `after` read it
};

/// Receives the solution in time order, and cannot change it.
class SolverObserver {
 public:
  virtual ~SolverObserver() = default;

  /// Segments that end before this time may be left out.
  virtual double next_time_of_interest() const = 0;
  virtual void on_span(const StepSegment& span) = 0;
  /// True if all that it wants of a fixed step is a row at its start. `on_row` may then stand for `on_span`.
  virtual bool wants_only_rows() const { return false; }
  virtual void on_row(const StateView& /*start*/) {}
  /// Events may fire here: guards have reached their switching surfaces, or a scheduled time has come.
  virtual void on_instant(const StateView& /*before*/, const std::vector<Crossing>& /*crossings*/) {}
  virtual void on_trigger(const DelayedTrigger& /*trigger*/) {}
  /// `inputs` is the mode buffer as the reset read it: its row and its draws.
  virtual void on_reset(const Reset& /*reset*/, const StateView& /*before*/, std::span<const double> /*inputs*/) {}
  virtual void on_firing(const EventOccurrence& firing) = 0;
  virtual void on_warning(const std::string& code, const std::string& message) = 0;
};

}  // namespace simrun::ode
