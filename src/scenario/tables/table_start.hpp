#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "scenario/tables/table_header.hpp"

namespace simrun::scenario {

/// For columns that are known only by their `positions`, from 1. Finds the first row with values in them, and leaves
/// `rows` before it, or before its row of units. The header has no cells if the file has none. Throws `TextError`.
TableHeader find_table_start(std::string_view text, const std::vector<std::size_t>& positions, CsvTokenizer& rows);

}  // namespace simrun::scenario
