#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "observe/sink.hpp"
#include "ode/events/event_scheduler.hpp"
#include "ode/observer.hpp"

namespace simrun::ode {
class Solver;
}  // namespace simrun::ode

namespace simrun::sim {

struct FinalizeContext;

/// Advances a model's state, and reports each step to a `SolverObserver`.
class Process {
 public:
  virtual ~Process() = default;

  /// Takes up to `max_steps` steps. False once it is over. Throws `Error` if it fails.
  virtual bool advance(std::size_t max_steps) = 0;
  virtual StateView now() = 0;
  virtual std::string stop_reason() const = 0;
  virtual Stats stats() const = 0;
  /// One for each of the system's events.
  virtual std::vector<EventRecord> records() const { return {}; }
  /// Gives values to the results that only the process knows.
  virtual void finalize(FinalizeContext& /*ending*/) {}
  /// Of a model that has whole arrays: its large state, at a view that the process has just given out.
  virtual void fill_large_state(const StateView& /*at*/, std::span<double> /*state*/) {}
  /// Null unless it is the process that `integrated` makes.
  virtual Solver* solver() { return nullptr; }
};

struct ProcessSetup {
  const System& system;
  const ExprContext& view;  ///< reads expressions as they are written
  TimeSpan span;
  std::span<const double> parameters;
  SolverObserver& observer;
  RandomKey key;
  Sink* event_log;  ///< for a model that writes its own; null if none is wanted
  Sink* customer_log = nullptr;
};

using ProcessMaker = std::function<std::unique_ptr<Process>(const ProcessSetup&)>;

/// A process in discrete time, n = 0, 1, 2, ...
class DiscreteProcess : public Process, private DenseOutputSource {
 public:
  bool advance(std::size_t max_steps) final;
  StateView now() final { return {&setup_.view, n_, state_.data()}; }
  std::string stop_reason() const final { return "finished"; }
  Stats stats() const final;

 protected:
  explicit DiscreteProcess(const ProcessSetup& setup);

  /// True if the current state is the last.
  virtual bool is_done() = 0;
  /// Writes the state of step n + 1. `next` starts as a copy of the current one.
  virtual void find_next(std::vector<double>& next) = 0;

  ProcessSetup setup_;
  double n_ = 0;
  std::vector<double> state_;

 private:
  std::vector<double> next_;
};

}  // namespace simrun::sim
