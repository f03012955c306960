#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace simrun {

/// One row of a table, as the scenario's `output` chooses it. It is valid only during the call that is given it.
struct OutputRow {
  std::span<const std::string> names;
  std::span<const double> values;     ///< not finite for an empty cell, and for text
  std::span<const std::string> text;  ///< empty but in a column of text

  /// Throws `Error` if there is no such column.
  double at(std::string_view name) const;
};

struct OutputColumn {
  std::string name;
  std::vector<double> values{};     ///< one for each row; not finite for an empty cell, and for text
  std::vector<std::string> text{};  ///< one for each row in a column of text, and otherwise none
};

/// A table or an event log, by columns.
struct OutputTable {
  std::vector<OutputColumn> columns;

  std::size_t row_count() const { return columns.empty() ? 0 : columns.front().values.size(); }
  /// Throws `Error` if there is no such column.
  const OutputColumn& at(std::string_view name) const;
};

}  // namespace simrun
