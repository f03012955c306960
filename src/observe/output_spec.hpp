#pragma once

#include <optional>
#include <vector>

#include "observe/output_schema.hpp"

namespace simrun::observe {

/// Which rows and columns the table has.
struct OutputSpec {
  std::vector<std::size_t> columns;  ///< indices in the output schema; the first is the time
  std::vector<std::optional<Unit>> units;
  std::vector<ColumnInfo> headings;
  std::optional<double> every;
  std::optional<std::vector<double>> at;  ///< in the order of the run
  bool omits_repeats = false;             ///< an event that changes no cell has one frame, and not two
};

/// The declaration of a scenario's `output`.
FieldSchema output_field();

/// The first `default_count` of the output schema's columns are shown unless `output` says otherwise.
OutputSpec read_output_spec(BuildContext& reader, const ConfigNode& output, const OutputSchema& schema,
                            std::size_t default_count);

/// Times in the order of the run, without repeats, and without those before its start.
std::vector<double> in_run_order(std::vector<double> times, const TimeSpan& span);

}  // namespace simrun::observe
