#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "observe/baseline/baseline.hpp"
#include "observe/expectation.hpp"
#include "observe/formulas.hpp"
#include "scenario/json/document.hpp"
#include "sim/model.hpp"
#include "sim/presentation.hpp"

namespace simrun::sim {

struct CompiledScenario;
struct Registry;

/// What turns a scenario that has a `study` into a model, whose one run is the whole study.
struct StudyType {
  FieldSchema declaration{};
  /// Fills in the compiled scenario's model, results and expectations.
  void (*read)(BuildContext& reader, const Document& document, const Registry& registry,
               CompiledScenario& compiled) = nullptr;
};

/// The models that scenarios can name, and with them the declaration of a whole scenario.
struct Registry {
  explicit Registry(std::vector<ModelType> types, StudyType study_type = {});

  std::vector<ModelType> models;
  StudyType study;
  FieldSchema schema;
};

/// How the caller takes the columns and results of large arrays.
enum class ArrayOutput : std::uint8_t {
  by_element,
  whole,  ///< where the scenario allows it: see `WholeArray`
};

/// A scenario that has passed every check, ready to run any number of times.
struct CompiledScenario {
  /// Throws `InputError`, with all the independent diagnostics.
  CompiledScenario(const Document& document, const Registry& registry,
                   std::function<bool(const std::string&)> needs_parameter_slot = nullptr,
                   ArrayOutput arrays = ArrayOutput::by_element);

  /// Adds the formulas' values to the results of a finished run.
  void add_formulas(RunResults& report, std::span<const double> parameters, bool complete) const;

  std::shared_ptr<Graph> graph;
  std::unique_ptr<Model> model;
  std::vector<OutputVariable> results;                   ///< the model's, then the formulas
  std::optional<std::vector<std::size_t>> kept_results;  ///< by `output.results`, in order
  std::vector<ResultFormula> formulas;
  std::vector<Expectation> expectations;
  std::shared_ptr<const Baseline> baseline;  ///< or null
  std::vector<InputWarning> warnings;
  std::vector<std::string> notes;
  std::vector<FieldValue> values;
  std::vector<std::string> unused_parameters;  ///< by path
  Exprs assumptions;                           ///< it is good for other parameters only if these keep their values
  std::shared_ptr<const plot::FigureSet> figure_set;  ///< null unless the scenario has plots of its own
  std::string title;
  Presentation presentation;
  std::optional<double> origin;  ///< the date of t = 0, in seconds since 1970
  double seed = 0;
  std::uint64_t replication = 0;
  std::vector<std::string> input_files;
  /// The files that `output` names, or nothing.
  std::string table_file;
  std::string summary_file;
  std::string events_file;

 private:
  /// The document has no parts.
  void read(const Document& document, const Registry& registry,
            std::function<bool(const std::string&)> needs_parameter_slot, ArrayOutput arrays);
};

/// A result's value, as users see it.
Result result_of(const OutputVariable& result, double value);

}  // namespace simrun::sim
