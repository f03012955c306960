#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observe/sink.hpp"

namespace simrun::output {

/// A heading's name without the unit that `output.units` adds.
std::string_view without_unit(const ColumnInfo& heading);

std::optional<std::size_t> column_named(const std::vector<ColumnInfo>& headings, std::string_view name);

/// Throws `Error` if the table lacks the column, saying that `format` needs it.
std::size_t required_column(const std::vector<ColumnInfo>& headings, std::string_view name, std::string_view format);

}  // namespace simrun::output
