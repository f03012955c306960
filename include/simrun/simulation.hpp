#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "simrun/results.hpp"
#include "simrun/scenario.hpp"
#include "simrun/table.hpp"

namespace simrun {

enum class Status : std::uint8_t { not_started, running, complete, failed, cancelled };

/// Runs a scenario, a step at a time or all at once. It writes no files. Use each one from one thread at a time,
/// but for `cancel`.
class Simulation {
 public:
  /// Throws `Error`, listing all that is wrong with the scenario.
  explicit Simulation(Scenario scenario);
  Simulation(Simulation&& other) noexcept;
  Simulation& operator=(Simulation&& other) noexcept;
  ~Simulation();

  /// Takes one step. False once the run has ended.
  bool advance();
  /// Takes steps until `time()` has reached `target`. No step is shortened, so it may pass it. False once the run has
  /// ended.
  bool advance_to(double target);
  /// Runs to the end.
  const Results& run();
  /// Goes back to before the first step.
  void restart();
  /// Ends the run soon, as `cancelled`, unless it ends by itself first. Any thread may call it. It holds until
  /// `restart`.
  void cancel() noexcept;

  using Observer = std::function<void(const Simulation&)>;
  enum class ObserverId : std::uint64_t {};
  /// Calls `observer` after each step from the next one on, the last included, and before the run counts as complete.
  /// Observers are called in the order of attaching, and outlast `restart`. They may attach and detach, but not
  /// advance or restart.
  ObserverId attach(Observer observer);
  /// False if it was not attached.
  bool detach(ObserverId id);

  /// These four ask for output, which is otherwise not computed. They outlast `restart`, and throw `Error` unless the
  /// status is `not_started`. A callback replaces any earlier one. Of this simulation, it may call only `cancel`,
  /// `status` and `scenario`. What it throws cancels the run, and reaches the caller.
  using RowCallback = std::function<void(const OutputRow&)>;
  void on_row(RowCallback callback);
  void on_event(RowCallback callback);
  void record_table();
  void record_events();
  /// The rows of this run so far. They throw `Error` unless they are recorded.
  const OutputTable& table() const;
  const OutputTable& events() const;

  Status status() const;
  double time() const;
  /// Every column that the model has, starting with the time, and their values now, in SI.
  std::vector<std::string> columns() const;
  std::vector<double> values() const;
  double value(std::string_view column) const;
  /// These two throw `Error` unless the run has ended. The summary is what `--summary` writes.
  const Results& results() const;
  std::string summary_json() const;

  const Scenario& scenario() const;
  /// As `Scenario::set`. Throws `Error` unless the status is `not_started`. The edited scenario is checked when it is
  /// next needed, so that several edits can pass through a state that would be refused. A new number for a
  /// run-time value, in the unit that it was written in, needs no reading or compiling.
  void set(const std::string& path, const std::string& value);
  void set(const std::string& path, double value);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace simrun
