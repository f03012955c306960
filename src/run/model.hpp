#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ode/stepper.hpp"
#include "run/run_options.hpp"
#include "run/sink.hpp"
#include "scenario/reader.hpp"
#include "simrun/results.hpp"

namespace simrun {

namespace plot {
struct Gallery;
}  // namespace plot

/// A column or a result.
struct Named {
  std::string name;
  Term term{};
};

/// What a model gives, known before it runs.
struct Outline {
  std::vector<Named> columns;  ///< all that there are; the first is the time
  std::vector<Named> results;
  std::vector<Heading> table;
  std::vector<Heading> event_log;
  TimeSpan span;
};

/// What a run has found so far.
struct Report {
  std::vector<double> results;  ///< in the outline's order, NaN for no value
  std::vector<Warning> warnings;
  std::string stop_reason;
  Stats stats;
  /// Fails a run that reached its end, and keeps its results: a study in which a member failed.
  std::string error;
  std::vector<Check> checks;       ///< those that the run makes itself
  std::vector<std::string> notes;  ///< how the results were found, where the user should know
};

/// What one run of a model is given. All that it refers to must outlive the run.
struct RunSetup {
  RandomKey key;
  std::span<const double> parameters;  ///< values for the graph's parameters: its own, or a study member's
  Sinks sinks;
  Report& report;
  const RunOptions* options = nullptr;  ///< null for a study's member
};

/// All that changes while a model runs.
class Run {
 public:
  virtual ~Run() = default;

  /// Takes up to `most` steps. False once the run is over. Throws `Error` if it fails.
  virtual bool advance(std::size_t most) = 0;
  virtual double time() = 0;
  /// The share of the work that is done, if the time does not tell.
  virtual std::optional<double> progress() { return std::nullopt; }
  /// The outline's columns, now.
  virtual std::vector<double> values() = 0;
  /// Writes the last row and fills in the report. If the run is not `complete`, only the `final` results have values.
  virtual void finish(bool complete) = 0;
};

/// A scenario, read and checked. It never changes, so runs on any threads can share it.
class Model {
 public:
  virtual ~Model() = default;

  virtual const Outline& outline() const = 0;
  /// The model must outlive the run.
  virtual std::unique_ptr<Run> start(const RunSetup& setup) const = 0;
  /// Lines for people, in place of a list of the results, if it has a better way to tell them.
  virtual std::string explain(const Results& /*results*/) const { return ""; }
  /// The same for a run that had a `RunOptions::range`.
  virtual std::string explain_part(const Results& results) const { return explain(results); }
  /// Declares its figures (see figure.hpp). It is called only when pictures are asked for.
  virtual void illustrate(plot::Gallery& /*gallery*/) const {}
};

/// An entry of the registry of models.
struct ModelType {
  Field declaration;
  /// Reads `model` and whatever else of the scenario it uses. It may return anything once it has recorded a fault.
  std::function<std::unique_ptr<Model>(Reader& reader, const Entry& scenario)> read;
  std::string sample_stop{};  ///< JSON text for `time.stop` in a new scenario, if it needs one
};

}  // namespace simrun
