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

struct TableHeader {
  Cells cells;
  std::vector<std::optional<std::size_t>> positions;  ///< of each wanted column
};

/// Finds the first row that names the first `required` of the wanted columns, and leaves `rows` just after it, with the
/// separator that it uses. Throws `TextError`, which is about the line at which `rows` then stands.
TableHeader find_table_header(std::string_view text, const std::vector<std::vector<std::string>>& wanted,
                              std::size_t required, CsvTokenizer& rows);

/// The same where no name is known: the first row of words that is as wide as the row below it.
TableHeader guess_table_header(std::string_view text, CsvTokenizer& rows);

}  // namespace simrun::scenario
