#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenario/tables/data_table.hpp"

namespace simrun::scenario {

/// A lookup table as a file gives it, in SI.
struct TableFile {
  std::vector<std::vector<double>> axes;
  std::vector<double> values;              ///< the last axis varies fastest
  std::vector<std::optional<Unit>> units;  ///< of each axis, and then of the values
};

/// As the scenario gives them.
struct TableUnits {
  std::vector<std::optional<Unit>> of_axes;
  std::optional<Unit> of_values;
};

/// Reads a grid, with one axis down the left and one along the top; or else columns, with a row for each point.
/// Throws `InputError`, naming `path`, the line and the cell.
TableFile parse_table_file(const std::string& text, const std::string& path, const TableUnits& units);
/// The same from columns that have been read: the axes, and then the values. Those with a unit are in SI.
TableFile table_from_columns(DataTable rows, const std::string& path, const TableUnits& units);

}  // namespace simrun::scenario
