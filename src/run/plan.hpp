#pragma once

#include <memory>
#include <string>
#include <vector>

#include "run/expectation.hpp"
#include "run/formulas.hpp"
#include "scenario/document.hpp"

namespace simrun {

/// The models that scenarios can name, and with them the declaration of a whole scenario.
struct Registry {
  explicit Registry(std::vector<ModelType> types);

  std::vector<ModelType> models;
  Field schema;
};

/// A scenario that has passed every check, ready to run any number of times.
struct Plan {
  /// Throws `InputError`, with all the independent faults.
  Plan(const Document& document, const Registry& registry);

  std::shared_ptr<Graph> graph;
  std::unique_ptr<Model> model;
  std::vector<Named> results;  ///< the model's, then the formulas
  std::vector<Formula> formulas;
  std::vector<Expectation> expectations;
  std::vector<Warning> warnings;
  std::string title;
  double seed = 0;
  std::vector<std::string> input_files;
  /// The files that `output` names, or nothing.
  std::string table_file;
  std::string summary_file;
  std::string events_file;
};

}  // namespace simrun
