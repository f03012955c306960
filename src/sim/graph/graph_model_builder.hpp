#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "observe/measure.hpp"
#include "sim/graph/process.hpp"
#include "sim/model.hpp"

namespace simrun::sim {

/// A finished run, from which a model computes its own results.
struct FinalizeContext {
  /// One of the model's own results or measures.
  double& operator[](const std::string& name) { return own.at(name); }

  RunResults& report;
  StateView last;
  std::map<std::string, double> own;
  std::map<std::string, ExtremumState> moments;  ///< at which each of its highest and lowest values was reached
  std::vector<Dataset>* datasets = nullptr;      ///< for its figures; null if there will be none
};

/// Builds a model whose columns are expressions in a state. The caller defines the system, and `build` adds the rest:
/// the integrator, the table, the event log and the measures.
class GraphModelBuilder {
 public:
  enum class Time : std::uint8_t {
    needs_stop,      ///< unless an event stops the run
    ends_by_itself,  ///< and runs forward only
    discrete,
  };

  GraphModelBuilder(BuildContext& reader, const ConfigNode& scenario, Time time);
  GraphModelBuilder(const GraphModelBuilder&) = delete;
  GraphModelBuilder& operator=(const GraphModelBuilder&) = delete;

  /// Adds a column, which measures can then name.
  void add_column(const std::string& name, const TypedExpr& term);
  /// The columns so far are those of the table unless the scenario chooses others. Without this call, all are.
  void end_default_columns() { default_count_ = columns_.size(); }
  /// Adds a column that only figures can name.
  void add_drawn_column(const std::string& name, const TypedExpr& term) { drawn_columns_.push_back({name, term}); }
  /// Adds a result that is measured on the solution.
  void add_result(const std::string& name, Measure::Kind kind, Expr subject, std::optional<Dimension> dimension);
  /// Adds a result that `finalize` gives a value.
  void add_result(const std::string& name, std::optional<Dimension> dimension);
  /// For a model that has a `t` of its own.
  void rename_time(const std::string& name) {
    columns_.front().name = name;
    scope.add(name, columns_.front().term);
  }
  /// Adds EVENT.count, EVENT.first and EVENT.last for each event.
  void report_events() { reports_events_ = true; }

  const std::vector<OutputVariable>& columns() const { return columns_; }
  std::size_t default_count() const { return default_count_.value_or(columns_.size()); }
  const OutputVariable& time() const { return columns_.front(); }
  std::unique_ptr<Model> build();

  System system;
  Scope scope;
  TimeSpan span;
  Expr start_time;
  /// The event log's columns, read before and after each event. By default, the states.
  std::vector<NamedExpr> logged_before;
  std::vector<NamedExpr> logged_after;
  /// All the columns of the event log, for a process that writes the rows itself.
  std::vector<ColumnInfo> event_log;
  /// For a model that is not integrated.
  ProcessMaker process;
  std::function<void(FinalizeContext&)> finalize;
  /// Changes or replaces the usual figures, which the figure set holds already: time series, phase plots and heat maps.
  std::function<void(plot::FigureSet&)> declare_figures;

 private:
  void read_span();
  void check_end() const;

  BuildContext& reader_;
  ConfigNode scenario_;
  Time time_;
  std::vector<OutputVariable> columns_;
  std::vector<OutputVariable> drawn_columns_;
  std::optional<std::size_t> default_count_;
  std::vector<Measure> measures_;
  std::vector<OutputVariable> results_;
  bool reports_events_ = false;
};

/// An expression whose dimension is known.
inline TypedExpr with_dimension(Expr expr, const Dimension& dimension) { return {expr, dimension, true}; }

}  // namespace simrun::sim
