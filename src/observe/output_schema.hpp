#pragma once

#include <memory>
#include <string>
#include <vector>

#include "observe/sink.hpp"
#include "ode/stepper.hpp"
#include "scenario/build_context.hpp"
#include "simrun/results.hpp"

namespace simrun::observe {

struct ResultTable;

/// A column or a result.
struct OutputVariable {
  std::string name;
  TypedExpr term{};
};

/// An array all of whose elements are columns and results, though the output schema lists only its two ends and those
/// that the scenario names. Their final values have the same positions among the results.
///
/// In a study the positions are only those of results. Each element has `stride` of them, such as its least and
/// greatest value, which follow each other both there and among the run's `element_values`.
struct WholeArray {
  std::shared_ptr<const ElementRange> elements;
  std::size_t first_column = 0;
  std::size_t column_count = 0;
  bool is_kept = false;  ///< `output.results` names the whole of it
  std::size_t stride = 1;
};

/// The columns and results of a model, known before it runs.
struct OutputSchema {
  /// Null for a column that is an element of none.
  const WholeArray* whole_array_of(std::size_t column) const {
    for (const WholeArray& array : whole_arrays) {
      if (column >= array.first_column && column < array.first_column + array.column_count) return &array;
    }
    return nullptr;
  }

  std::vector<OutputVariable> columns;  ///< all that there are; the first is the time
  std::vector<OutputVariable> results;
  std::vector<ColumnInfo> table;
  std::vector<ColumnInfo> event_log;
  TimeSpan span;
  std::vector<ColumnInfo> customer_log{};  ///< empty for a model without customers
  /// The results that a study shows and draws first, unless its scenario mentions others.
  std::vector<std::string> key_results{};
  std::shared_ptr<const ResultTable> result_table{};  ///< for the readable summary; null for a plain list
  std::vector<WholeArray> whole_arrays{};             ///< in the order of the columns
};

/// The results, warnings and statistics of a run so far.
struct RunResults {
  std::vector<double> results;  ///< in the output schema's order, NaN for no value
  std::vector<Warning> warnings;
  std::string stop_reason;
  Stats stats;
  /// Fails a run that reached its end, and keeps its results: a study in which a member failed.
  std::string error;
  std::vector<Check> checks;       ///< those that the run makes itself
  std::vector<std::string> notes;  ///< how the results were found, where the user should know
  std::vector<double> elements;    ///< in a study: the `element_values` of a member, or of the whole
};

}  // namespace simrun::observe
