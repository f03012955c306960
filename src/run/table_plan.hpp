#pragma once

#include <optional>
#include <vector>

#include "run/model.hpp"

namespace simrun {

/// Which rows and columns the table has.
struct TablePlan {
  std::vector<std::size_t> columns;  ///< positions in the outline; the first is the time
  std::vector<std::optional<Unit>> units;
  std::vector<Heading> headings;
  std::optional<double> every;
  std::optional<std::vector<double>> at;  ///< in the order of the run
  bool omits_repeats = false;             ///< an event that changes no cell has one frame, and not two
};

/// The declaration of a scenario's `output`.
Field output_field();

/// The first `default_count` of the outline's columns are shown unless `output` says otherwise.
TablePlan read_table_plan(Reader& reader, const Entry& output, const Outline& outline, std::size_t default_count);

/// Times in the order of the run, without repeats, and without those before its start.
std::vector<double> in_run_order(std::vector<double> times, const TimeSpan& span);

}  // namespace simrun
