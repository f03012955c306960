#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "study/read/study_build_context.hpp"

namespace simrun::study {

/// How the errors of measurement are taken to scale.
enum class ErrorModel : std::uint8_t { constant, relative, log };

/// One measured value.
struct Observation {
  std::size_t output;  ///< a position in `Observations::outputs`
  double time;         ///< or the line of the file, where results are matched
  double value;
  double weight;  ///< of its squared error; that of a relative error is already divided by value^2
};

/// The values that one run is compared with.
struct Experiment {
  std::size_t group = 0;  ///< a position in `Observations::groups`
  int line = 0;           ///< its first, in the file
  /// The factors of `set`, and their values.
  std::vector<std::pair<std::size_t, double>> settings{};
  std::vector<Observation> values{};  ///< never none
  TimeSpan span{};                    ///< of its run, where columns are matched
};

/// Measured values of some of a model's columns, or of some of its results.
struct Observations {
  std::size_t value_count() const;
  /// "ID 3" or "line 7", for messages. Nothing if there is no other experiment.
  std::string name_of(const Experiment& experiment) const;

  std::vector<OutputVariable> outputs;
  bool are_results = false;  ///< each row is then an experiment
  OutputVariable time;
  bool sets_start = false;  ///< the data, and not the scenario, say when the runs start
  bool sets_stop = false;
  ErrorModel error = ErrorModel::constant;
  std::string by;                   ///< the header, or nothing
  std::vector<std::string> groups;  ///< the values of `by`, as they first appear; without it, one with no name
  std::vector<Experiment> experiments;
};

/// The keys of `fit` that say what was measured.
FieldSchemas observation_fields();
/// Adds the factors of `set`. Leaves out the gaps, and what has a weight of 0. Throws `InputError`.
Observations read_observations(StudyBuildContext& build_context, const ConfigNode& fit);

}  // namespace simrun::study
