#pragma once

#include <vector>

#include "study/read/study_build_context.hpp"

namespace simrun::study {

/// The scenario of one run, with no `expect` and no choice of columns: enough to learn what a run gives.
Document bare_run(Document document);

/// Splits `expect` and `output` into the entries for each run and those for the whole study.
struct ScenarioSplit {
  /// If the runs are only trials, as an optimiser's are, no check is about them.
  ScenarioSplit(Document document, const ConfigNode& scenario, const StudyBuildContext& build_context,
                bool checks_each_run);

  Document for_runs;
  std::vector<ConfigNode> run_checks;
  std::vector<ConfigNode> study_checks;
  std::vector<ConfigNode> study_columns;
  std::vector<ConfigNode> study_units;
};

}  // namespace simrun::study
