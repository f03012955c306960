#pragma once

#include <optional>
#include <vector>

#include "models/actors/scene.hpp"
#include "run/table_plan.hpp"

namespace simrun::actors {

/// A table has a row for each actor at each time, unless it shows no column that differs between them.
/// `outline` has the scene's columns.
TablePlan read_actor_table(Reader& reader, const Entry& output, const Scene& scene, const Outline& outline);

/// Writes the rows of such a table as the run goes by.
class TableRows {
 public:
  /// All of these must outlive it.
  TableRows(const Scene& scene, const TablePlan& plan, Stage& stage, Sink& sink);

  /// The run has stepped to `now`.
  void reach(double now);
  /// Its last instant is a row, unless the rows are at listed times.
  void finish(double now);

 private:
  double scheduled_time() const;
  void write(double time);

  const TablePlan& plan_;
  Stage& stage_;
  Sink& sink_;
  std::size_t rows_at_each_time_;
  std::optional<Clock> clock_;
  std::size_t scheduled_count_ = 0;
  double last_time_ = not_a_number;
  std::vector<double> cells_;
};

}  // namespace simrun::actors
