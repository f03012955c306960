#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "simrun/results.hpp"
#include "simrun/scenario.hpp"

namespace simrun {

enum class Status : std::uint8_t { not_started, running, complete, failed };

/// Runs a scenario, a step at a time or all at once. It writes no files. Use each one from one thread at a time.
class Simulation {
 public:
  /// Throws `Error`, listing all that is wrong with the scenario.
  explicit Simulation(Scenario scenario);
  Simulation(Simulation&& other) noexcept;
  Simulation& operator=(Simulation&& other) noexcept;
  ~Simulation();

  /// Takes one step. False once the run is complete or has failed.
  bool advance();
  /// Runs to the end.
  const Results& run();
  /// Goes back to before the first step.
  void restart();

  using Observer = std::function<void(const Simulation&)>;
  enum class ObserverId : std::uint64_t {};
  /// Calls `observer` after each step from the next one on, the last included, and before the run counts as complete.
  /// Observers are called in the order of attaching, and outlast `restart`. They may attach and detach, but not
  /// advance or restart.
  ObserverId attach(Observer observer);
  /// False if it was not attached.
  bool detach(ObserverId id);

  Status status() const;
  double time() const;
  /// Every column that the model has, starting with the time, and their values now, in SI.
  std::vector<std::string> columns() const;
  std::vector<double> values() const;
  double value(std::string_view column) const;
  /// Throws `Error` unless the run is complete or has failed.
  const Results& results() const;

  const Scenario& scenario() const;
  /// As `Scenario::set`. Throws `Error` unless the status is `not_started`. The edited scenario is checked when it is
  /// next needed, so that several edits can pass through a state that would be refused.
  void set(const std::string& path, const std::string& value);
  void set(const std::string& path, double value);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace simrun
