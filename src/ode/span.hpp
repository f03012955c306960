#pragma once

#include <span>

#include "ode/cache.hpp"
#include "ode/stepper.hpp"

namespace simrun {

struct Crossing;

/// How a model's expressions are to be read during some part of a run. By default, as they are written.
class View {
 public:
  explicit View(Graph& graph) : cache(graph) {}
  virtual ~View() = default;

  /// Call these with the graph locked, as it is inside `cache.get`.
  virtual Exprs values(std::span<const Expr> roots) const { return {roots.begin(), roots.end()}; }
  virtual Exprs conditions(std::span<const Expr> roots) const { return values(roots); }

  Cache cache;
};

struct Snapshot {
  const View* view = nullptr;
  double time = 0;
  const double* state = nullptr;
  const double* pieces = nullptr;  ///< of the switches, if the view is a `Regime`
};

/// A part of one step in which no event fires.
struct Span {
  Snapshot first;  ///< after the events at its start
  StepSource* source = nullptr;
  double from = 0;  ///< fractions of the step
  double to = 1;
  double end_time = 0;
  bool starts_row = true;  ///< a table of every step has a row at its start
  bool curved = false;     ///< and needs more inside it to look smooth
};

struct Firing {
  std::size_t event = 0;
  Snapshot before;
  Snapshot after;
  bool at_limit = false;  ///< it is the event's `on_zeno`
};

/// Is told the solution, in order. It cannot change it.
class Listener {
 public:
  virtual ~Listener() = default;

  /// Spans that end before this time may be left out.
  virtual double next_time_of_interest() const = 0;
  virtual void on_span(const Span& span) = 0;
  /// Something may happen here: switches have reached their joints, or a scheduled time has come.
  virtual void on_instant(const Snapshot& /*before*/, const std::vector<Crossing>& /*crossings*/) {}
  virtual void on_reset(const Reset& /*reset*/, const Snapshot& /*before*/) {}
  virtual void on_firing(const Firing& firing) = 0;
  virtual void on_warning(const std::string& code, const std::string& message) = 0;
};

}  // namespace simrun
