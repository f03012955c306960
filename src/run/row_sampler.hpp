#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "run/gauge.hpp"
#include "run/table_plan.hpp"

namespace simrun {

/// Picks the rows of the table out of the solution as it goes by.
class RowSampler {
 public:
  /// Called with the position of each cell of a row that is not finite. Unless it throws, the cell is written as it is.
  using Complaint = std::function<void(std::size_t, const Snapshot&)>;

  RowSampler(const TablePlan& plan, Gauge gauge, TimeSpan span, std::size_t state_count, Sink& sink,
             Complaint complain);

  double next_time_of_interest() const { return next_time_; }
  void on_span(const Span& span);
  void on_jump(const Snapshot& before);
  void on_end(const Snapshot& last);

 private:
  bool is_scheduled() const { return plan_.every || plan_.at; }
  void schedule_next();
  /// For a row that will be written.
  std::span<double> read(const Snapshot& at);
  /// Good until the next call.
  Snapshot inside(const Span& span, double place, double time);
  void write(std::span<double> row);
  void write_held_row();
  void write_smooth_rows(const Span& span);
  void refine(const Span& span, double from, double to, std::size_t depth);

  static constexpr std::size_t deepest = 10;

  const TablePlan& plan_;
  Gauge gauge_;
  TimeSpan span_;
  Sink& sink_;
  Complaint complain_;
  bool converts_;
  std::optional<Clock> clock_;
  std::size_t written_ = 0;  ///< of the scheduled rows
  double next_time_;
  double last_time_ = not_a_number;
  std::vector<double> state_;
  std::vector<double> held_;      ///< the row before an instant's events
  std::vector<Interval> ranges_;  ///< of each column so far
  std::vector<double> left_;
  std::vector<std::vector<double>> rights_;  ///< one for each depth of refinement
};

}  // namespace simrun
