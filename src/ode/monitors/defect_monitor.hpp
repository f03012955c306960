#pragma once

#include <span>
#include <vector>

#include "ode/observer.hpp"

namespace simrun::ode {

/// Checks a solution against the equations and triggers as they are written, with no switch frozen, and forwards every
/// call to another observer. It warns `defect` at the first time when they disagree.
///
/// With B a box about the solution over a short time, the mean slope there must lie in the interval enclosure f(B).
/// Where a switch is within B, that holds both of its sides, and so any sliding motion too. A trigger that is certainly
/// false over one box, and certainly true over a later one, must have fired in between.
class DefectMonitor final : public SolverObserver {
 public:
  /// The arguments must outlive it.
  DefectMonitor(const System& system, const ExprContext& view, const IntegratorSettings& settings, double start,
                std::span<const double> parameters, SolverObserver& next);

  double next_time_of_interest() const override { return start_; }
  void on_span(const StepSegment& span) override;
  void on_instant(const StateView& before, const std::vector<Crossing>& crossings) override;
  void on_trigger(const DelayedTrigger& trigger) override { next_.on_trigger(trigger); }
  void on_reset(const Reset& reset, const StateView& before, std::span<const double> inputs) override {
    next_.on_reset(reset, before, inputs);
  }
  void on_firing(const EventOccurrence& firing) override;
  void on_warning(const std::string& code, const std::string& message) override { next_.on_warning(code, message); }

 private:
  double margin(const StateView& at, std::size_t i, double value) const;
  void check_derivatives(const StepSegment& span, double from, double to);
  void enclose_triggers(const StateView& at, double step_length);
  void check_triggers(const StepSegment& span, double u);
  void report(double time, const std::string& what);

  const System& system_;
  const IntegratorSettings& settings_;
  SolverObserver& next_;
  double start_;
  IntervalEvaluator derivatives_;
  IntervalEvaluator triggers_;
  std::vector<double> state_;
  std::vector<double> peaks_;  ///< of each state's magnitude
  std::vector<Interval> box_;
  std::vector<double> certain_signals_;  ///< of each event when last certain, or NaN if it has fired since
  double last_step_ = 0;
  bool is_first_firing_ = false;  ///< of the instant
  bool has_reported_ = false;
};

}  // namespace simrun::ode
