#pragma once

#include "ode/dense_output.hpp"
#include "ode/loops/events/loop_pulses.hpp"
#include "ode/loops/recurrence/lag_history.hpp"
#include "ode/loops/sensitivity/loop_history.hpp"

namespace simrun::ode::sensitivity {

/// The large state of a finished run, found again from instant to instant with the branches and the new values that
/// were recorded. Its steps are kept up to a budget, and beyond that are taken once more from checkpoints.
class LoopReplay {
 public:
  struct Steps {
    DenseOutput curves;
    std::vector<std::size_t> instants;  ///< the last before each step
  };

  /// `small` is that of the run, with no method for a recurrence. `signals` is as in `LoopRhs::use_signals`.
  LoopReplay(const ProjectedSystem& system, const StepperSetup& small, const Kernel& signals, LoopHistory history,
             bool keeps_dense_output, std::function<void()> poll);
  LoopReplay(const LoopReplay&) = delete;
  LoopReplay& operator=(const LoopReplay&) = delete;

  const LoopHistory& history() const { return history_; }
  std::size_t segment_count() const { return segments_.size(); }
  /// Good until the next call.
  const Steps& steps_of(std::size_t segment);
  /// Gives the switches and the signals the branches that they have after an instant.
  void enter(std::size_t instant);

  LoopRhs& rhs() { return loop_rhs_; }
  /// Of a state, which in a recurrence has its earlier values too.
  std::size_t size() const { return final_state_.size(); }
  const double* branches() const { return branches_.data(); }
  const std::vector<double>& initial_state() const { return segments_.front().start.state; }
  const std::vector<double>& final_state() const { return final_state_; }

 private:
  struct Checkpoint {
    double time;
    std::size_t instant;
    std::vector<double> state;
    LagHistory lags;
    double step_size = 0;
  };
  struct Segment {
    Checkpoint start;
    double to;
    std::optional<Steps> steps{};
  };

  void apply_new_values(Checkpoint& at) const;
  Interpolant take_step(Checkpoint& at, double limit, std::vector<double>& start);
  /// Takes steps from a checkpoint until `to`, or until they fill `max_bytes`, and moves it there.
  Steps take_steps(Checkpoint& at, double to, std::size_t max_bytes);

  IntegratorSettings settings_;
  LoopRhs loop_rhs_;
  Graph own_graph_;  ///< only a lock for the caches of `rhs_`
  Rhs rhs_;
  Evaluator signals_;
  LoopHistory history_;
  std::size_t entered_count_ = 0;  ///< of the instants
  std::vector<double> branches_;
  bool keeps_dense_output_;
  std::function<void()> poll_;
  std::unique_ptr<PulseSearch> pulses_;
  std::unique_ptr<Stepper> method_;  ///< null for a recurrence
  std::vector<Segment> segments_;
  std::vector<double> final_state_;
  Steps retaken_;
};

}  // namespace simrun::ode::sensitivity
