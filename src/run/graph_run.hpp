#pragma once

#include "run/graph_model.hpp"
#include "run/table_plan.hpp"

namespace simrun {

/// What `GraphModel` builds.
struct BuiltModel final : Model {
  explicit BuiltModel(System equations) : system(std::move(equations)), plain_view(*system.graph) {}

  const Outline& outline() const override { return shape; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override;
  void illustrate(plot::Gallery& gallery) const override;

  System system;
  View plain_view;
  /// Its results are the final columns, the events' results if reported, the model's own, and the user's measures.
  Outline shape;
  TablePlan table;
  Exprs all_columns;
  Exprs table_columns;
  std::size_t default_count = 0;  ///< of the columns that a table has unless the scenario chooses
  std::vector<Named> drawn_columns;
  Exprs trace_columns;  ///< all the columns, then those that are only drawn
  Exprs logged_before;
  Exprs logged_after;
  std::vector<Measure> measures;  ///< the model's own, then the user's
  std::size_t own_measure_count = 0;
  std::vector<Named> own_results;
  bool reports_events = false;
  ProcessMaker process;
  std::function<void(Ending&)> conclude;
  std::function<void(plot::Gallery&)> own_figures;
};

}  // namespace simrun
