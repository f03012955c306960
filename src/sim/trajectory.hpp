#pragma once

#include <memory>
#include <vector>

#include "observe/measure_accumulator.hpp"
#include "observe/row_sampler.hpp"
#include "sim/model.hpp"

namespace simrun::sim {

/// The table and the plots' trace of one run.
class TableSet : private DenseOutputSource {
 public:
  TableSet(const TimeSpan& span, RunResults& report) : span_(span), report_(report) {}

  /// Without a handler, a column with a cell that is not finite gets one warning.
  void add_table(const OutputSpec& spec, std::unique_ptr<FrameReader> reader, Sink& sink,
                 RowSampler::NonFiniteHandler on_non_finite = nullptr);
  void add_trace(const OutputSpec& spec, std::unique_ptr<FrameReader> reader, Sink& sink);

  /// Null if no table is wanted.
  const RowSampler* table() const { return table_ ? &*table_ : nullptr; }
  /// Segments that end before this time may be left out.
  double next_time_of_interest() const;

  void on_span(const StepSegment& span);
  /// These are as in `SolverObserver`.
  bool wants_only_rows() const { return table_ && !trace_ && table_->writes_every_step(); }
  void on_row(const StateView& start) {
    if (table_) table_->write(start);
  }
  /// A segment whose readers need only a time. The flags are those of `StepSegment`.
  void on_interval(double start, double end, bool starts_row, bool curved);
  void on_jump(const StateView& before);
  void on_end(const StateView& last, bool complete);

 private:
  TimeSpan span_;
  RunResults& report_;
  std::optional<RowSampler> table_;
  std::optional<RowSampler> trace_;
};

/// The measures of one run.
class MeasureSet {
 public:
  MeasureSet(const TimeSpan& span, RunResults& report) : span_(span), report_(report) {}

  /// `remedy` ends the warning for a measure that could not be resolved.
  void add(std::span<const Measure> measures, std::size_t state_count, std::span<const double> parameters,
           std::string_view remedy = "");

  std::size_t size() const { return accumulators_.size(); }
  const MeasureAccumulator& operator[](std::size_t m) const { return *accumulators_[m]; }
  /// Segments that end before this time may be left out.
  double next_time_of_interest() const;

  void on_span(const StepSegment& span);
  void on_jump(const StateView& before);
  void on_end(const StateView& last);
  /// For a trajectory whose segments only approximate its state, where one missed its tolerance.
  void note_unresolved() { is_unresolved_ = true; }

  /// Makes them as new, for a run whose parameters have new values.
  void reinitialize();

  // These are as in `LaneObserver`.
  std::size_t slot_count() const { return first_slots_.back(); }
  Expr trace_step(const ExprContext& view, const TracedStep& step, std::span<Expr> slots) const;
  double next_fixed_time(double now) const;
  void save(double now, LaneView slots) const;
  void restore(LaneView slots);
  void take_hints(LaneView slots, double end_time);
  /// Call it once that step is over, since another may end at the same time.
  void drop_hints() {
    for (const auto& accumulator : accumulators_) accumulator->drop_hint();
  }

  /// After `on_end`. It warns of a measure that has no value or may be inexact.
  double result(std::size_t m);

 private:
  bool has_slots(std::size_t m) const { return first_slots_[m] < first_slots_[m + 1]; }

  TimeSpan span_;
  RunResults& report_;
  std::vector<std::unique_ptr<MeasureAccumulator>> accumulators_;
  std::vector<std::size_t> first_slots_{0};  ///< of each measure in a lane, and then their count
  std::string_view remedy_;
  bool is_unresolved_ = false;
};

/// The solution of one run, made a segment at a time. A segment is an interval without events, which can be read at
/// any time within it. Reading never changes the segments that follow.
///
/// A model's subclass adds what the run's setup asks for to `tables_` and `measures_`, and `advance` passes them each
/// segment and jump in order. This class turns those into the last rows and the report.
class Trajectory : public Run {
 public:
  void finish(bool complete) final;

 protected:
  Trajectory(const OutputSchema& schema, RunResults& report) : Trajectory(schema, report, schema.span) {}
  Trajectory(const OutputSchema& schema, RunResults& report, const TimeSpan& span)
      : span_(span), report_(report), tables_(span_, report), measures_(span_, report), schema_(schema) {}

  /// The end of the last segment, with the state that the measures read.
  virtual StateView now() = 0;
  virtual Stats stats() const = 0;
  /// For a complete run, whose report has the final columns: sets the stop reason, and appends the model's own results.
  /// The last measures supply the results that remain.
  virtual void finalize(const StateView& last) = 0;

  double next_output_time() const {
    return span_.earlier(tables_.next_time_of_interest(), measures_.next_time_of_interest());
  }

  TimeSpan span_;
  RunResults& report_;
  TableSet tables_;
  MeasureSet measures_;

 private:
  const OutputSchema& schema_;
};

}  // namespace simrun::sim
