#pragma once

#include <cstdint>
#include <memory>

#include "observe/baseline/comparison.hpp"
#include "sim/compiled_scenario.hpp"

namespace simrun::sim {

/// One run of a compiled scenario, from its first row to its checks.
class Execution {
 public:
  enum class State : std::uint8_t { running, complete, failed, interrupted };

  /// `compiled` and the sinks must outlive it.
  Execution(const CompiledScenario& compiled, const Sinks& sinks, RunOptions options = {});
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  /// Takes up to `max_steps` steps. False once the run has ended. What a sink throws is passed on.
  bool advance(std::size_t max_steps);
  /// Ends the run where it is.
  void interrupt();
  /// For what is learnt about a run after it has ended.
  void add_warning(const Warning& warning);

  State state() const { return state_; }
  const CompiledScenario& compiled() const { return compiled_; }
  const RunOptions& options() const { return options_; }
  Run& run() { return *run_; }
  /// Those so far, while it runs.
  const std::vector<Warning>& warnings() const { return report_.warnings; }
  /// These three are filled in when the run ends.
  const Results& results() const { return results_; }
  const Stats& stats() const { return report_.stats; }
  /// The results of the whole arrays, which `results` leaves out: see listed_results.hpp.
  std::span<const double> element_values() const { return element_values_; }

 private:
  void end(State state);

  const CompiledScenario& compiled_;
  RunOptions options_;
  std::span<const double> parameters_;
  std::unique_ptr<BaselineComparison> comparison_;  ///< stands before the table, if there is a baseline
  Sinks sinks_;
  RunResults report_;
  std::unique_ptr<Run> run_;
  State state_ = State::running;
  Results results_;
  std::span<const double> element_values_;
};

}  // namespace simrun::sim
