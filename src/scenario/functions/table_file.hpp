#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units/units.hpp"

namespace simrun::scenario {

/// A lookup table as a file gives it, in SI.
struct TableFile {
  std::vector<std::vector<double>> axes;
  std::vector<double> values;              ///< the last axis varies fastest
  std::vector<std::optional<Unit>> units;  ///< of each axis, and then of the values
};

struct TableFileOptions {
  std::vector<std::string> columns;  ///< headers or positions: the axes, and then the values
  std::vector<std::optional<Unit>> axis_units;
  std::optional<Unit> unit;
};

/// Reads a grid, with one axis down the left and one along the top; or else columns, with a row for each point.
/// Throws `InputError`, naming `path`, the line and the cell.
TableFile parse_table_file(const std::string& text, const std::string& path, const TableFileOptions& options);

}  // namespace simrun::scenario
