#include "scenario/points.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "scenario/data_table.hpp"
#include "scenario/text_file.hpp"

namespace simrun {
namespace {

/// Why `x` cannot follow the points so far, or nothing.
std::string order_fault(const std::vector<double>& earlier, double x, const PointColumn& column, bool allow_jumps) {
  if (earlier.empty() || x > earlier.back() || (allow_jumps && x == earlier.back())) return "";
  return fmt::format("{} must increase, but {} follows {}", column.key, rounded_text(x), rounded_text(earlier.back()));
}

Points listed_points(Reader& reader, const Entry& list, const PointColumn& x, const PointColumn& y, bool allow_jumps) {
  Points points;
  points.y_kind.dimension = y.dimension;
  for (const Entry& point : list.items()) {
    const std::vector<Entry> pair = point.items();
    const double at = reader.bound(pair[0], {.dimension = x.dimension}, x.key);
    if (const std::string fault = order_fault(points.x, at, x, allow_jumps); !fault.empty()) point.fail(fault);
    points.x.push_back(at);
    points.y.push_back(reader.bound(pair[1], points.y_kind, "the other values"));
    if (const Term term = reader.value(pair[1]); term.has_units) points.y_kind = term;
  }
  return points;
}

/// Converts a column to SI, by the unit in `units` or in its header, and returns that unit.
std::optional<Unit> convert(DataColumn& column, const PointColumn& declared, const Entry& entry) {
  std::optional<Unit> unit = column.unit;
  for (const Entry& item : entry["units"].items()) {
    if (!same_header(item.key(), column.name)) continue;
    const Unit given = read_unit(item);
    if (unit && (unit->dimension != given.dimension || std::abs(unit->factor / given.factor - 1) > 1e-12L)) {
      item.fail("differs from the unit in the file's header; remove one of them");
    }
    unit = given;
  }
  if (!unit) return unit;
  if (declared.dimension && unit->dimension != *declared.dimension) {
    entry.fail(fmt::format("the column {} must be {}, but its unit is {}", quote(column.name),
                           describe(*declared.dimension), describe(unit->dimension)));
  }
  for (double& value : column.values) value = unit->to_si(value);
  return unit;
}

std::string path_of(const Entry& entry) { return path_relative_to(entry["file"].location(), entry["file"].text()); }

DataTable load_table(Reader& reader, const Entry& entry, const std::vector<PointColumn>& columns) {
  std::vector<std::vector<std::string>> wanted;
  wanted.reserve(columns.size());
  for (const PointColumn& column : columns)
    wanted.push_back(entry[column.key] ? std::vector{entry[column.key].text()} : column.headers);
  const std::string path = path_of(entry);
  DataTable table;
  try {
    table = parse_data_table(read_text_file(path), path, wanted);
  } catch (const TextError& error) {
    entry["file"].fail(error.what());
  }
  reader.data_files.push_back(path);
  for (const Entry& item : entry["units"].items()) {
    const auto is_named = [&](const DataColumn& column) { return same_header(item.key(), column.name); };
    if (std::ranges::any_of(table.columns, is_named)) continue;
    item.fail(quote(item.key()) + " is not a column that is read" + suggestion(item.key(), names_of(table.columns)));
  }
  return table;
}

Points file_points(Reader& reader, const Entry& entry, const PointColumn& x, const PointColumn& y, bool allow_jumps) {
  DataTable table = load_table(reader, entry, {x, y});
  Points points;
  convert(table.columns[0], x, entry);
  if (const auto unit = convert(table.columns[1], y, entry)) {
    points.y_kind = {.dimension = unit->dimension, .has_units = true, .non_si = !unit->is_si()};
  }
  for (std::size_t row = 0; row < table.lines.size(); ++row) {
    const std::string fault = order_fault(points.x, table.columns[0].values[row], x, allow_jumps);
    if (!fault.empty())
      throw InputError(Fault{{std::make_shared<const std::string>(path_of(entry)), table.lines[row]}, "", fault});
    points.x.push_back(table.columns[0].values[row]);
  }
  points.y = std::move(table.columns[1].values);
  return points;
}

}  // namespace

Field units_field() { return field::map("units", field::text("", ""), "Column to unit, where its header gives none."); }

Fields points_forms(const PointColumn& x, const PointColumn& y, const Fields& shared) {
  const auto header = [](const PointColumn& column) {
    const std::string otherwise = column.headers.empty() ? "" : "; by default " + listed(column.headers, "or");
    return field::text(column.key, "The header of that column of the file" + otherwise + ".");
  };
  const Fields in_scenario{field::list("points", field::vector("", std::nullopt, 2, 2, ""),
                                       fmt::format("Pairs [{}, {}].", x.key, y.key == "column" ? "value" : y.key))
                               .between(1)
                               .required()};
  const Fields in_file{field::file("file", "A table, such as a CSV file.").required(), header(x), header(y),
                       units_field()};
  return {field::object("", in_scenario + shared, "").marked_by("points"),
          field::object("", in_file + shared, "").marked_by("file")};
}

Points read_points(Reader& reader, const Entry& entry, const PointColumn& x, const PointColumn& y, bool allow_jumps) {
  if (entry["points"]) return listed_points(reader, entry["points"], x, y, allow_jumps);
  return file_points(reader, entry, x, y, allow_jumps);
}

std::pair<Piecewise, Term> read_signal(Reader& reader, const Entry& entry, const PointColumn& x, const PointColumn& y) {
  const std::string& how = entry["interpolate"].text();
  const Points points = read_points(reader, entry, x, y, how != "cubic");
  if (how == "cubic") return {spline_between(points.x, points.y), points.y_kind};
  return {how == "hold" ? held_between(points.x, points.y) : linear_between(points.x, points.y), points.y_kind};
}

std::vector<double> read_data_column(Reader& reader, const Entry& entry, const PointColumn& column) {
  DataTable table = load_table(reader, entry, {column});
  convert(table.columns.front(), column, entry);
  return std::move(table.columns.front().values);
}

}  // namespace simrun
