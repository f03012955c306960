#pragma once

#include <vector>

#include "study/groundwork.hpp"

namespace simrun::study {

/// The scenario of one run, with no `expect` and no choice of columns: enough to learn what a run gives.
Document bare_run(Document document);

/// Sorts what `expect` and `output` name into what is about each run, and what is about the study.
struct Division {
  /// If the runs are only trials, as an optimiser's are, no check is about them.
  Division(Document document, const Entry& scenario, const Groundwork& groundwork, bool checks_each_run);

  Document for_runs;
  std::vector<Entry> run_checks;
  std::vector<Entry> study_checks;
  std::vector<Entry> study_columns;
  std::vector<Entry> study_units;
};

}  // namespace simrun::study
