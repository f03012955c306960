#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "observe/output_schema.hpp"
#include "observe/sink.hpp"
#include "scenario/build_context.hpp"
#include "sim/run_options.hpp"
#include "simrun/results.hpp"

namespace simrun::plot {
struct FigureSet;
}  // namespace simrun::plot

namespace simrun::sim {

/// The inputs of one run of a model. All that it refers to must outlive the run.
struct RunSetup {
  RandomKey key;
  std::span<const double> parameters;  ///< values for the graph's parameters: its own, or a study member's
  Sinks sinks;
  RunResults& report;
  const RunOptions* options = nullptr;  ///< null for a study's member
};

/// One run of a model, which holds all the mutable state.
class Run {
 public:
  virtual ~Run() = default;

  /// Takes up to `max_steps` steps. False once the run is over. Throws `Error` if it fails.
  virtual bool advance(std::size_t max_steps) = 0;
  virtual double time() = 0;
  /// The fraction of the work that is done, if the time does not tell.
  virtual std::optional<double> progress() { return std::nullopt; }
  /// The current values of the output schema's columns.
  virtual std::vector<double> values() = 0;
  /// The current values of the elements of its `whole_arrays`. They last until the run next reads any.
  virtual std::span<const double> element_values() { return {}; }
  /// Writes the last row and fills in the report. If the run is not `complete`, only the `final` results have values.
  virtual void finish(bool complete) = 0;
};

/// A scenario, read and checked. It never changes, so runs on any threads can share it.
class Model {
 public:
  virtual ~Model() = default;

  virtual const OutputSchema& output_schema() const = 0;
  /// The model must outlive the run.
  virtual std::unique_ptr<Run> start(const RunSetup& setup) const = 0;
  /// The model's own text summary, if it has one, which replaces the plain list of results.
  virtual std::string format_summary(const Results& /*results*/) const { return ""; }
  /// The same for a run that had a `RunOptions::range`.
  virtual std::string format_partial_summary(const Results& results) const { return format_summary(results); }
  /// Declares its figures (see figure.hpp). It is called only when pictures are asked for.
  virtual void declare_figures(plot::FigureSet& /*figure_set*/) const {}
};

/// An entry of the registry of models.
struct ModelType {
  FieldSchema declaration;
  /// Reads `model` and whatever else of the scenario it uses. It may return anything once it has recorded a diagnostic.
  std::function<std::unique_ptr<Model>(BuildContext& reader, const ConfigNode& scenario)> read;
  std::string sample_stop{};  ///< JSON text for `time.stop` in a new scenario, if it needs one
};

}  // namespace simrun::sim
