#pragma once

#include "ode/dense_output.hpp"
#include "ode/loops/loop_integrator.hpp"

namespace simrun::ode::sensitivity {

/// From this time on, the small system has this mode vector.
struct SignalMode {
  double time;
  std::vector<double> branches;
};

/// The large state of a finished run that had no events, found again. Its steps are kept up to a budget, and beyond
/// that are taken once more from checkpoints.
class LoopReplay {
 public:
  /// `small` is that of the run, with no method for a recurrence. `signals` is as in `LoopRhs::use_signals`.
  LoopReplay(const LoopSystem& system, const StepperSetup& small, const Kernel& signals, std::vector<SignalMode> modes,
             bool keeps_dense_output, std::function<void()> poll);
  LoopReplay(const LoopReplay&) = delete;
  LoopReplay& operator=(const LoopReplay&) = delete;

  std::size_t segment_count() const { return segments_.size(); }
  /// Also puts the signals into that segment's mode. Good until the next call.
  const DenseOutput& steps_of(std::size_t segment);
  /// True if a segment has another mode than the one before it.
  bool starts_mode(std::size_t segment) const {
    return segment == 0 || segments_[segment].mode != segments_[segment - 1].mode;
  }

  LoopRhs& rhs() { return loop_rhs_; }
  const double* branches() const { return branches_.data(); }
  const std::vector<double>& initial_state() const { return segments_.front().state; }
  const std::vector<double>& final_state() const { return final_state_; }

 private:
  struct Segment {
    std::size_t mode;
    double from;
    double to;
    std::vector<double> state;
    double first_step;
    std::optional<DenseOutput> steps{};
  };

  /// Takes steps until `limit`, or until they fill `max_bytes`. Leaves the last state in `end`.
  DenseOutput take_steps(const Segment& segment, double limit, std::size_t max_bytes, std::vector<double>& end);

  IntegratorSettings settings_;
  LoopRhs loop_rhs_;
  Graph own_graph_;  ///< only a lock for the caches of `rhs_`
  Rhs rhs_;
  Evaluator signals_;
  std::vector<SignalMode> modes_;
  std::vector<double> branches_;
  bool keeps_dense_output_;
  std::function<void()> poll_;
  std::unique_ptr<Stepper> method_;  ///< null for a recurrence
  std::vector<Segment> segments_;
  std::vector<double> final_state_;
  DenseOutput retaken_;
};

}  // namespace simrun::ode::sensitivity
