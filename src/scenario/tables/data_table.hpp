#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/units/units.hpp"
#include "scenario/tables/row_filter.hpp"
#include "simrun/results.hpp"

namespace simrun::scenario {

struct DataColumn {
  std::string name;                    ///< from the header, without its unit
  std::optional<Unit> unit;            ///< from a header such as "time [ms]", or a row of units; seconds for dates
  std::vector<double> values;          ///< as written; dates as seconds since the first; none if the column is absent
  std::optional<double> first_date{};  ///< in seconds since 1970, if the column holds dates
  std::vector<std::string> texts{};    ///< under `keeps_text`: each cell whose value is NaN, and nothing for the others
  std::size_t position = 0;            ///< in the file, from 1, if it was asked for by that
};

struct DataTable {
  std::vector<DataColumn> columns;
  std::vector<int> lines;            ///< of each row
  std::vector<std::string> notes{};  ///< each guess that was made in reading it
  std::vector<Warning> warnings{};   ///< the guesses that may well be wrong
};

struct ColumnOptions {
  std::size_t position = 0;          ///< from 1, for a column that has no names
  std::size_t default_position = 0;  ///< for one with names, in a file with no header
  bool is_text = false;              ///< every cell goes in `texts`, and one that is no number has the value NaN
};

struct TableOptions {
  std::size_t required = SIZE_MAX;  ///< the columns after this many may be absent
  /// Asked first about each wanted cell, empty or not. Where it gives nothing, the cell is read as usual.
  std::function<std::optional<double>(std::size_t column, const std::string& cell)> special{};
  bool whole_headers = false;  ///< a header that is exactly a wanted name, brackets and all, gives no unit
  bool keeps_text = false;     ///< a cell that is no number, an empty one too, has the value NaN and goes in `texts`
  std::vector<ColumnOptions> columns{};  ///< for each wanted column, or none
  std::vector<RowCondition> where{};
  bool may_match_nothing = false;  ///< it is no error if the table has rows, but none that `where` keeps
};

/// Reads some columns of a table, as spreadsheets, numpy and R save one. Each element of `wanted` lists the headers
/// that will do for one column; with none wanted, every column that has a header is read. Throws `InputError`, naming
/// `file` and the line.
DataTable parse_data_table(const std::string& text, const std::string& file,
                           const std::vector<std::vector<std::string>>& wanted, const TableOptions& options = {});

/// For `TableOptions::special`: true for an empty cell, and for NA, NaN and the other ways to mark a missing value.
bool is_gap(const std::string& cell);

/// True if two headers are the same but for letter case, padding and a unit.
bool same_header(const std::string& a, const std::string& b);

}  // namespace simrun::scenario
