#pragma once

#include "ode/events/regime.hpp"
#include "run/graph_model.hpp"
#include "run/table_plan.hpp"

namespace simrun {

struct Integration {
  Dynamics dynamics;
  IntegratorSettings settings;
};

ProcessMaker integrated(std::shared_ptr<const Integration> integration);

/// Is told all of a run, as a listener is, and then how it ended.
class Witness : public Listener {
 public:
  /// For each of the model's measures, its value, and the time of its extreme if it has one.
  virtual void on_end(const Snapshot& last, const std::vector<double>& measured, const std::vector<double>& times) = 0;
};

/// What `GraphModel` builds.
struct BuiltModel final : Model {
  explicit BuiltModel(System equations) : system(std::move(equations)), plain_view(*system.graph) {}

  const Outline& outline() const override { return shape; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override { return start(setup, nullptr); }
  std::unique_ptr<Run> start(const RunSetup& setup, Witness* witness) const;
  void illustrate(plot::Gallery& gallery) const override;

  System system;
  View plain_view;
  /// Its results are the final columns, the events' results if reported, the model's own, and the user's measures.
  Outline shape;
  TablePlan table;
  Exprs all_columns;
  Exprs table_columns;
  std::vector<Named> drawn_columns;
  Exprs trace_columns;  ///< all the columns, then those that are only drawn
  Exprs logged_before;
  Exprs logged_after;
  std::vector<Measure> measures;  ///< the model's own, then the user's
  std::size_t own_measure_count = 0;
  std::vector<Named> own_results;
  bool reports_events = false;
  ProcessMaker process;
  std::shared_ptr<const Integration> integration;  ///< null if the process is the model's own
  bool is_recurrence = false;
  std::function<void(Ending&)> conclude;
  std::function<void(plot::Gallery&)> own_figures;
};

}  // namespace simrun
