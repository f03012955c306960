#include "output/tables/named_columns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "simrun/error.hpp"

namespace simrun::output {

std::string_view without_unit(const ColumnInfo& heading) {
  return std::string_view(heading.name).substr(0, heading.name.find(" ["));
}

std::optional<std::size_t> column_named(const std::vector<ColumnInfo>& headings, std::string_view name) {
  const auto found = std::ranges::find(headings, name, without_unit);
  if (found == headings.end()) return std::nullopt;
  return static_cast<std::size_t>(found - headings.begin());
}

std::size_t required_column(const std::vector<ColumnInfo>& headings, std::string_view name, std::string_view format) {
  if (const auto column = column_named(headings, name)) return *column;
  throw Error(Error::Kind::invalid_input,
              fmt::format("{} needs the column {}, and this table has {}; choose another format, or other "
                          "output.columns",
                          format, quote(name), listed(names_of(headings))));
}

}  // namespace simrun::output
