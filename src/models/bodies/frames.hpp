#pragma once

#include <optional>
#include <vector>

#include "expr/interval.hpp"
#include "models/bodies/readings.hpp"
#include "run/table_plan.hpp"

namespace simrun {

/// The table of a model of many bodies. A frame is its rows at one time: one for each body that is shown, or just one.
struct FramePlan {
  TablePlan table;
  std::vector<BodyReading> readings;  ///< of each column
  std::vector<std::size_t> ids;       ///< of each row of a frame
  bool has_fixed_steps = false;
  bool allows_gaps = false;  ///< a cell without a value does not fail the run
};

/// Gives the headings of positions the sides of the box.
void mark_extents(FramePlan& plan, const Box& box);

/// Reads `output`. `known` are the columns with one value at a time, and it adds any `x[i]` that the table needs.
FramePlan read_frame_plan(Reader& reader, const Entry& output, const World& world, std::vector<BodyColumn>& known,
                          bool has_fixed_steps);

/// Picks the frames out of the motion as it goes by.
class FrameWriter {
 public:
  FrameWriter(const FramePlan& plan, const TimeSpan& span, Probe& probe, Sink& sink);

  double next_time_of_interest() const { return next_time_; }
  void on_stretch(const Stretch& stretch);
  void on_end(double time);

 private:
  using Frame = std::vector<double>;

  void schedule_next();
  /// Reads at `time`, and gives the rows the time `label`.
  void write_at(double time, double label);
  void read_row(std::size_t id, double label, double* cells);
  void write_row(const double* cells);

  void follow(const Stretch& stretch);
  Frame frame_at(double time);
  void write_if_new(const Frame& frame);
  void refine(const Frame& left, const Frame& right, int depth);

  const FramePlan& plan_;
  TimeSpan span_;
  Probe& probe_;
  Sink& sink_;
  std::optional<Clock> clock_;
  std::size_t written_ = 0;  ///< of the scheduled frames
  double next_time_;
  double last_time_ = not_a_number;
  std::vector<double> row_;
  Frame last_frame_;
  double last_jump_ = not_a_number;
  std::vector<Interval> ranges_;  ///< of each column so far
};

}  // namespace simrun
