#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace simrun {

struct DataColumn {
  std::string name;            ///< from the header, without its unit
  std::optional<Unit> unit;    ///< from a header such as "time [ms]"
  std::vector<double> values;  ///< as written
};

struct DataTable {
  std::vector<DataColumn> columns;
  std::vector<int> lines;  ///< of each row
};

/// Reads some columns of a table, as spreadsheets, numpy and R save one. Each element of `wanted` lists the headers
/// that will do for one column. Throws `InputError`, naming `file` and the line.
DataTable parse_data_table(const std::string& text, const std::string& file,
                           const std::vector<std::vector<std::string>>& wanted);

/// True if two headers are the same but for letter case, padding and a unit.
bool same_header(const std::string& a, const std::string& b);

}  // namespace simrun
