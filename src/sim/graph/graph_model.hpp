#pragma once

#include "observe/output_spec.hpp"
#include "ode/batch/uneventful_steps.hpp"
#include "ode/events/compiled_mode.hpp"
#include "sim/graph/graph_model_builder.hpp"
#include "sim/graph/run_time_settings.hpp"
#include "sim/trajectory.hpp"

namespace simrun::ode {
struct ProjectedSystem;
}

namespace simrun::sim {

struct DefinedArray;

struct Integration {
  HybridSystem dynamics;
  IntegratorSettings settings;
  RunTimeSettings run_time{};
};

ProcessMaker integrated(std::shared_ptr<const Integration> integration);

/// A `SolverObserver` that is also given the run's final measures. It gets every segment, unless its next time of
/// interest is infinite.
class TrajectoryObserver : public SolverObserver {
 public:
  /// For each of the model's measures, its value, and the time of its extreme if it has one.
  virtual void on_end(const StateView& last, const std::vector<double>& measured, const std::vector<double>& times) = 0;
};

/// A run of a `GraphModel`, with what SIMD lanes need of it.
class GraphRun : public Trajectory, public LaneObserver {
 public:
  /// Null if its process is the model's own.
  virtual Solver* solver() = 0;
  /// Makes it as new, under the terms of `Solver::reinitialize`. It must have no sinks, and its `RunTimeSettings` must
  /// hold.
  virtual void reinitialize(RandomKey key) = 0;

 protected:
  using Trajectory::Trajectory;
};

/// What `GraphModelBuilder` builds.
struct GraphModel final : Model {
  explicit GraphModel(System equations) : system(std::move(equations)), plain_view(*system.graph) {}

  const OutputSchema& output_schema() const override { return schema; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override { return start(setup, nullptr); }
  std::unique_ptr<GraphRun> start(const RunSetup& setup, TrajectoryObserver* trajectory_observer) const;
  void declare_figures(plot::FigureSet& figure_set) const override;
  TimeSpan span_under(std::span<const double> parameters) const {
    return integration ? integration->run_time.under(parameters).applied_to(schema.span) : schema.span;
  }

  System system;
  ExprContext plain_view;
  /// Its results are the final columns, the events' results if reported, the model's own, and the user's measures.
  OutputSchema schema;
  OutputSpec table;
  Exprs all_columns;
  Exprs table_columns;
  std::vector<OutputVariable> drawn_columns;
  Exprs trace_columns;  ///< all the columns, those that are only drawn, and one for each whole array
  Exprs logged_before;
  Exprs logged_after;
  std::vector<Measure> measures;  ///< the model's own, then the user's
  std::size_t own_measure_count = 0;
  std::vector<OutputVariable> own_results;
  bool reports_events = false;
  bool allows_non_finite = false;  ///< a column with no value is only a warning, even where there are no states
  bool logs_changes = false;       ///< the event log has a row for each state that a firing changed
  ProcessMaker process;
  std::shared_ptr<const Integration> integration;  ///< null if the process is the model's own
  /// Null unless the model runs as loops. `system` is then the small one, and so is that of `loop_integration`.
  std::shared_ptr<const ProjectedSystem> loops;
  std::shared_ptr<const Integration> loop_integration;  ///< null for a recurrence
  std::size_t domain_measure_count = 0;                 ///< the first of its own measures: see `domain_measures`
  std::vector<std::shared_ptr<const DefinedArray>> defined_arrays;  ///< the whole arrays that are no states
  std::function<void(FinalizeContext&)> finalize;
  std::function<void(plot::FigureSet&)> own_figures;
};

}  // namespace simrun::sim
