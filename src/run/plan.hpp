#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "run/expectation.hpp"
#include "run/formulas.hpp"
#include "scenario/document.hpp"

namespace simrun {

struct Baseline;
struct Plan;
struct Registry;

/// What turns a scenario that has a `study` into a model, whose one run is the whole study.
struct StudyType {
  Field declaration{};
  /// Fills in the plan's model, results and expectations.
  void (*read)(Reader& reader, const Document& document, const Registry& registry, Plan& plan) = nullptr;
};

/// The models that scenarios can name, and with them the declaration of a whole scenario.
struct Registry {
  explicit Registry(std::vector<ModelType> types, StudyType study_type = {});

  std::vector<ModelType> models;
  StudyType study;
  Field schema;
};

/// A scenario that has passed every check, ready to run any number of times.
struct Plan {
  /// Throws `InputError`, with all the independent faults.
  Plan(const Document& document, const Registry& registry,
       std::function<bool(const std::string&)> needs_handle = nullptr);

  /// Adds the formulas' values to the results of a finished run.
  void add_formulas(Report& report, std::span<const double> parameters, bool complete) const;

  std::shared_ptr<Graph> graph;
  std::unique_ptr<Model> model;
  std::vector<Named> results;  ///< the model's, then the formulas
  std::vector<Formula> formulas;
  std::vector<Expectation> expectations;
  std::shared_ptr<const Baseline> baseline;  ///< or null
  std::vector<InputWarning> warnings;
  std::vector<FieldValue> values;
  std::vector<std::string> unused_parameters;    ///< by path
  Exprs assumptions;                             ///< it is good for other parameters only if these keep their values
  std::shared_ptr<const plot::Gallery> gallery;  ///< null unless the scenario has plots of its own
  std::string title;
  double seed = 0;
  std::uint64_t replication = 0;
  std::vector<std::string> input_files;
  /// The files that `output` names, or nothing.
  std::string table_file;
  std::string summary_file;
  std::string events_file;
};

/// A result's value, as users see it.
Result result_of(const Named& result, double value);

}  // namespace simrun
