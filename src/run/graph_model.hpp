#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "run/measure.hpp"
#include "run/process.hpp"

namespace simrun {

/// A finished run, for a model to draw its conclusions from.
struct Ending {
  /// One of the model's own results or measures.
  double& operator[](const std::string& name) { return own.at(name); }

  Report& report;
  Snapshot last;
  std::map<std::string, double> own;
  std::map<std::string, Moment> moments;     ///< at which each of its highest and lowest values was reached
  std::vector<Dataset>* datasets = nullptr;  ///< for its figures; null if there will be none
};

/// A model whose columns are expressions in a state. It says what the system is, and `build` adds the rest: the
/// integrator, the table, the event log and the measures.
class GraphModel {
 public:
  enum class Time : std::uint8_t {
    needs_stop,      ///< unless an event stops the run
    ends_by_itself,  ///< and runs forward only
    discrete,
  };

  GraphModel(Reader& reader, const Entry& scenario, Time time);
  GraphModel(const GraphModel&) = delete;
  GraphModel& operator=(const GraphModel&) = delete;

  /// Adds a column, which measures can then name.
  void add_column(const std::string& name, const Term& term);
  /// The columns so far are those of the table unless the scenario chooses others. Without this call, all are.
  void end_default_columns() { default_count_ = columns_.size(); }
  /// Adds a column that only figures can name.
  void add_drawn_column(const std::string& name, const Term& term) { drawn_columns_.push_back({name, term}); }
  /// Adds a result that is measured on the solution.
  void add_result(const std::string& name, Measure::Kind kind, Expr subject, std::optional<Dimension> dimension);
  /// Adds a result that `conclude` gives a value.
  void add_result(const std::string& name, std::optional<Dimension> dimension);
  /// Adds EVENT.count, EVENT.first and EVENT.last for each event.
  void report_events() { reports_events_ = true; }

  const Named& time() const { return columns_.front(); }
  std::unique_ptr<Model> build();

  System system;
  Scope scope;
  TimeSpan span;
  Expr start_time;
  /// The event log's columns, read before and after each event. By default, the states.
  std::vector<NamedExpr> logged_before;
  std::vector<NamedExpr> logged_after;
  /// All the columns of the event log, for a process that writes the rows itself.
  std::vector<Heading> event_log;
  /// For a model that is not integrated.
  ProcessMaker process;
  /// True if that process takes each state's `derivative` as its next value.
  bool is_recurrence = false;
  std::function<void(Ending&)> conclude;
  /// Changes or replaces the usual figures, which the gallery holds already: time series, phase plots and heat maps.
  std::function<void(plot::Gallery&)> illustrate;

 private:
  void read_span();
  void check_end() const;

  Reader& reader_;
  Entry scenario_;
  Time time_;
  std::vector<Named> columns_;
  std::vector<Named> drawn_columns_;
  std::optional<std::size_t> default_count_;
  std::vector<Measure> measures_;
  std::vector<Named> results_;
  bool reports_events_ = false;
};

/// A term whose dimension is known.
inline Term with_dimension(Expr expr, const Dimension& dimension) { return {expr, dimension, true}; }

}  // namespace simrun
