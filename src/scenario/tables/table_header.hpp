#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scenario/tables/csv_tokenizer.hpp"

namespace simrun::scenario {

struct HeadingParts {
  std::string name;
  std::string unit;
};

/// "time [ms]" or "time (ms)" in its two parts.
HeadingParts split_heading(std::string_view cell);
/// True for a number, a date or a time, in any of the forms that tables use.
bool is_table_value(const std::string& cell);

/// A unit, perhaps in brackets, or the dash that stands for none.
bool is_unit_cell(const std::string& cell);
std::string unbracketed(const std::string& cell);

struct TableHeader {
  Cells cells{};
  std::vector<std::optional<std::size_t>> positions{};  ///< of each wanted column
  std::size_t width = 0;                                ///< with any columns at the end that have no name
  std::string label{};                                  ///< that stood before the names, such as "Data:"
};

/// The next row that is not blank, or no cells.
Cells next_filled_row(CsvTokenizer rows);
/// Takes from the row that `rows` has just read a comment sign, and a label that heads no column. Returns the label.
std::string strip_label(Cells& cells, const CsvTokenizer& rows);
/// The index of the first cell with one of these names.
std::optional<std::size_t> find_heading(const Cells& cells, const std::vector<std::string>& names);

/// Finds the first row that names the first `required` of the wanted columns, and leaves `rows` just after it, with the
/// separator that it uses. A column with no names is passed over. Throws `TextError`, which is about the line at which
/// `rows` then stands.
TableHeader find_table_header(std::string_view text, const std::vector<std::vector<std::string>>& wanted,
                              std::size_t required, CsvTokenizer& rows);

/// The same where no name is known: the first row of words that is as wide as the row below it.
TableHeader guess_table_header(std::string_view text, CsvTokenizer& rows);

}  // namespace simrun::scenario
