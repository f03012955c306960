#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "observe/measure.hpp"
#include "observe/measures_in_lanes.hpp"
#include "ode/batch/simd_lanes.hpp"
#include "ode/events/zero_crossing_detector.hpp"
#include "ode/observer.hpp"

namespace simrun::observe {

/// Accumulates one measure during one run. Its subject is the expression that is measured.
class MeasureAccumulator {
 public:
  struct Setup {
    const Measure& measure;
    TimeSpan span;
    std::size_t state_count;
    std::span<const double> parameters;
  };

  explicit MeasureAccumulator(const Setup& setup);
  virtual ~MeasureAccumulator() = default;
  MeasureAccumulator(const MeasureAccumulator&) = delete;
  MeasureAccumulator& operator=(const MeasureAccumulator&) = delete;

  virtual double next_time_of_interest() const { return over_ ? span_.never() : from_; }
  virtual void on_span(const StepSegment& span);
  /// The state just before an event. A window that opens at that instant starts after it.
  virtual void on_jump(const StateView& before) {
    if (!measure_.from || !same_output_time(*measure_.from, before.time)) on_point(before);
  }
  virtual void on_end(const StateView& last) { on_point(last); }

  /// Makes it as new, for a run whose parameters have new values.
  virtual void reinitialize();

  // These are as in `LaneObserver`. The last three are for a measure that has slots.
  double next_fixed_time(double now) const;
  virtual void save(double now, LaneView slots) const { slots[is_window_open] = is_open_at(now) ? 1 : 0; }
  virtual void restore(LaneView /*slots*/) {}
  void take_hint(LaneView slots, double end_time) {
    hint_ = measure_.is_average() ? StepHint::none : static_cast<StepHint>(slots[step_hint]);
    end_of_hinted_step_ = end_time;
  }
  void drop_hint() { hint_ = StepHint::none; }

  const Measure& measure() const { return measure_; }
  /// NaN where there is none.
  virtual double result() const = 0;
  /// The first time at which the subject had no finite value, or NaN.
  double time_without_value() const { return time_without_value_; }
  bool was_cut_short() const;
  const ExtremumState& moment() const { return moment_; }

 protected:
  /// The subject's value at an instant.
  virtual void take_point(double /*time*/, double /*value*/) {}
  /// A part of the step in which the subject keeps one formula.
  virtual void take_segment(GuardAlongStep& /*curve*/, const Interpolant& /*step*/, double /*from*/, double /*to*/) {}
  /// A value that is constant over an interval.
  virtual void take_level(double /*value*/, double /*duration*/) {}
  /// Takes a part of the step from bounds on the subject alone. False if they do not settle it.
  virtual bool take_bounds(Interval /*range*/, const Interpolant& /*step*/, double /*from*/, double /*to*/) {
    return false;
  }
  /// A value further on in the step, which may let `take_bounds` settle what comes before it.
  virtual void look_ahead(double /*time*/, double /*value*/) {}

  double value_at(const StateView& snapshot);
  /// Records the moment, if it is the one being looked at or lies in the current step.
  void keep_moment(double time);
  /// How far rounding alone may have moved the subject's value at such a moment.
  double rounding_at(double time);
  void note_no_value(double time);
  void declare_over() { over_ = true; }
  bool may_split(const GuardAlongStep& curve, double from, double to) {
    return curve.can_split(from, to) && effort_.spend();
  }

  const Measure& measure_;
  TimeSpan span_;
  double from_;
  double to_;
  ExtremumState moment_;

 private:
  /// The subject compiled for one `ExprContext`, with its own zero-crossing functions.
  struct CompiledSubject {
    CompiledSubject(const ExprContext& context, const ZeroCrossingSet& switches, const GuardKernel& code,
                    std::size_t state_count, std::span<const double> parameters);

    const ExprContext& view;
    ZeroCrossingDetector detector;
    GuardAlongStep curve;
    std::optional<GuardAlongStep> unfrozen;  ///< with its switches in it; compiled when first needed
    std::vector<std::size_t> all_switches;
    std::vector<double> arguments;  ///< of the nested switches, before a change
    bool reads_time = true;
  };

  bool is_open_at(double time) const { return !over_ && !span_.before(time, from_); }
  CompiledSubject& subject_for(const StateView& snapshot);
  void on_point(const StateView& snapshot);
  bool takes_end_alone(const StepSegment& span);
  void walk(CompiledSubject& subject, const Interpolant& step, double start_time, double from, double to);
  bool are_one_instant(ZeroCrossingDetector& detector, double from, double to) const;
  double skip_breakpoints(CompiledSubject& subject, double from, double to, double resolution);
  double first_unsettled(GuardAlongStep& curve, double from, double to, double resolution);
  void count_part(double fraction);
  void pass_breakpoints(CompiledSubject& subject, double time, bool reads_breakpoint);
  void cross_arrival(CompiledSubject& subject, double from, double before, double u);
  void move_switches(CompiledSubject& subject, double time, bool notes_touches, const std::function<void()>& move);

  std::span<const double> parameters_;
  std::map<const ExprContext*, std::unique_ptr<CompiledSubject>> subjects_;
  std::vector<Crossing> crossings_;
  std::vector<Crossing> passed_;  ///< the crossings before those
  std::vector<double> state_;
  const Interpolant* step_ = nullptr;  ///< being walked; otherwise the point is `point_`
  const double* point_ = nullptr;
  GuardAlongStep* curve_ = nullptr;  ///< of the subject, in the context last seen
  SubdivisionBudget effort_;
  std::size_t parts_ = 0;  ///< that the step being walked has been cut into
  double time_without_value_ = not_a_number;
  StepHint hint_ = StepHint::none;
  double end_of_hinted_step_ = not_a_number;
  bool over_ = false;
  bool has_stalled_ = false;
};

std::unique_ptr<MeasureAccumulator> make_accumulator(const MeasureAccumulator::Setup& setup);

}  // namespace simrun::observe
