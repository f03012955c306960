#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/time_grid.hpp"
#include "observe/output_spec.hpp"
#include "ode/observer.hpp"

namespace simrun::observe {

/// Reads a table's columns off a trajectory. A frame is the table's rows at one time: one, or one for each body.
class FrameReader {
 public:
  virtual ~FrameReader() = default;

  virtual std::size_t rows_per_frame() const { return 1; }
  /// Fewer, where a scheduled frame needs only its first rows.
  virtual std::size_t rows_at(double /*time*/) const { return rows_per_frame(); }
  /// A row in SI, with `at.time` first, good until the next call. A frame's rows are read in order, from row 0.
  /// One that is empty is left out.
  virtual std::span<double> read(const StateView& at, std::size_t row) = 0;
};

/// Chooses the times of a table's frames as the segments of a trajectory go by, and writes the frames.
class RowSampler {
 public:
  /// Called with the index of each cell of a row that is not finite. Unless it throws, the cell is written as it is.
  using NonFiniteHandler = std::function<void(std::size_t, const StateView&)>;

  RowSampler(const OutputSpec& spec, std::unique_ptr<FrameReader> reader, TimeSpan span, Sink& sink,
             NonFiniteHandler on_non_finite);

  double next_time_of_interest() const { return next_time_; }
  /// The time of the last frame written, or NaN.
  double last_time() const { return last_time_; }

  void on_span(const StepSegment& span);
  /// True if `write` at the start of the next segment would do for `on_span`, unless that segment is curved.
  bool writes_every_step() const { return !is_scheduled() && before_jump_.empty(); }
  void write(const StateView& at);
  /// However many events an instant has, an unscheduled table has one frame before them and one after.
  void on_jump(const StateView& before);
  /// The last frame of a run that is not `complete` is left out if a column first has no value there.
  void on_end(StateView last, bool complete);

 private:
  using Frame = std::vector<double>;

  bool is_scheduled() const { return spec_.every || spec_.at; }
  void schedule_next();
  /// Good until the next call.
  StateView inside(const StepSegment& span, double theta, double time);
  const Frame& read(const StateView& at, Frame& frame);
  bool repeats_jump(const StateView& at);
  bool opens_gap(const StateView& at);
  bool can_write_as_it_is(const Frame& frame) const;
  void refine(const StepSegment& span, double from, double to, std::size_t depth);
  bool is_on_chord(const Frame& right, double fraction, double floor);

  static constexpr std::size_t deepest = 10;

  const OutputSpec& spec_;
  std::unique_ptr<FrameReader> reader_;
  std::size_t rows_per_frame_;
  TimeSpan span_;
  Sink& sink_;
  NonFiniteHandler on_non_finite_;
  bool converts_;
  std::optional<TimeGrid> clock_;
  std::size_t written_ = 0;  ///< of the scheduled frames
  double next_time_;
  double last_time_ = not_a_number;
  bool is_mid_frame_ = false;      ///< stays set if the sink throws between a frame's rows
  std::vector<bool> has_had_gap_;  ///< each column, if the handler has let one of its cells pass
  std::vector<double> state_;
  Frame before_jump_;             ///< empty if a segment has begun since
  std::vector<Interval> ranges_;  ///< of each column so far
  Frame left_;
  Frame probe_;
  std::vector<Frame> rights_;  ///< one for each depth of refinement
};

}  // namespace simrun::observe
