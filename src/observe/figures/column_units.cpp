#include "observe/figures/column_units.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "observe/element_range.hpp"
#include "observe/written_unit.hpp"

namespace simrun::plot {
namespace {

/// "x [ft]" as "x" and "ft".
std::pair<std::string, std::string> name_and_unit(const std::string& heading) {
  const std::size_t bracket = heading.rfind(" [");
  if (bracket == std::string::npos || !heading.ends_with(']')) return {heading, ""};
  return {heading.substr(0, bracket), heading.substr(bracket + 2, heading.size() - bracket - 3)};
}

/// "x" for "x.before" or "x.p95", which are measured as x is.
std::string_view stem_of(std::string_view name) {
  constexpr std::array endings{".before",  ".after", ".mean", ".sd",  ".se",  ".ci_low",
                               ".ci_high", ".min",   ".max",  ".p05", ".p50", ".p95"};
  for (const std::string_view ending : endings) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return name;
}

}  // namespace

Columns::Columns(std::vector<Column> columns) : all(std::move(columns)) {
  for (std::size_t i = 0; i < all.size(); ++i) {
    cells_.push_back(i == 0 ? 0 : cells_.back() + cell_count(all[i - 1]));
    positions_.emplace(all[i].name, i);
    if (!all[i].cell_unit.empty()) positions_.emplace(all[i].name + " [" + all[i].cell_unit + "]", i);
  }
}

const Column* Columns::find(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &all[found->second];
}

ColumnUnits::ColumnUnits(const OutputSchema& schema, const std::vector<OutputVariable>& results)
    : schema_(schema),
      // A model written in bare numbers may count in days or in nothing at all, so its time is not called seconds.
      time_has_unit_(std::ranges::any_of(
          schema.columns, [](const OutputVariable& column) { return column.term.has_units || column.term.non_si; })) {
  for (const std::vector<OutputVariable>* list : {&schema.columns, &results}) {
    for (const OutputVariable& each : *list) terms_.emplace(each.name, &each.term);
  }
  for (const ColumnInfo& heading : schema.table) {
    const auto [name, unit] = name_and_unit(heading.name);
    if (unit.empty()) continue;
    shown_units_.emplace(stem_of(name), unit);
    if (name.ends_with(']')) shown_units_.emplace(array_name(name), unit);
    const auto whole = std::ranges::find(schema.whole_arrays, heading.elements, &WholeArray::elements);
    for (std::size_t k = 0; whole != schema.whole_arrays.end() && k < whole->column_count; ++k)
      shown_units_.emplace(schema.columns[whole->first_column + k].name, unit);
  }
}

std::optional<Dimension> ColumnUnits::dimension_of(std::string_view name) const {
  auto found = terms_.find(name);
  if (found == terms_.end()) found = terms_.find(stem_of(name));
  if (found == terms_.end()) return std::nullopt;
  const TypedExpr& term = *found->second;
  return term.has_units || (name == "t" && time_has_unit_) ? term.dimension : std::nullopt;
}

Columns ColumnUnits::describe(const std::vector<ColumnInfo>& headings) const {
  std::vector<Column> columns;
  for (const ColumnInfo& heading : headings) {
    Column& column = columns.emplace_back(Column{heading});
    std::tie(column.name, column.cell_unit) = name_and_unit(heading.name);
    const std::string name = heading.elements ? heading.elements->name_of(0) : column.name;
    if (!column.dimension) column.dimension = dimension_of(name);
    const auto term = terms_.find(stem_of(name));
    column.is_difference = term != terms_.end() && is_temperature_difference(*term->second);
    const auto shown = shown_units_.find(std::string(stem_of(name)));
    column.shown_unit = column.cell_unit.empty() && shown != shown_units_.end() ? shown->second : column.cell_unit;
  }
  return Columns(std::move(columns));
}

Columns ColumnUnits::describe(const std::string& stream, const FigureSet& figure_set) const {
  if (stream == source::events) return describe(schema_.event_log);
  return describe(stream == source::table || figure_set.trace.empty() ? schema_.table : figure_set.trace);
}

std::string array_name(const std::string& column) {
  return column.ends_with(']') ? column.substr(0, column.find('[')) : "";
}

}  // namespace simrun::plot
