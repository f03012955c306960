#include "scenario/tables/signal_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

/// Why `x` cannot follow the points so far, or nothing.
std::string order_diagnostic(const std::vector<double>& earlier, double x, const PointColumn& column,
                             bool allow_jumps) {
  if (earlier.empty() || x > earlier.back() || (allow_jumps && x == earlier.back())) return "";
  return fmt::format("{} must increase, but {} follows {}", column.key, rounded_text(x), rounded_text(earlier.back()));
}

Points listed_points(BuildContext& reader, const ConfigNode& list, const PointColumn& x, const PointColumn& y,
                     bool allow_jumps) {
  Points points;
  points.y_kind.dimension = y.dimension;
  for (const ConfigNode& point : list.items()) {
    const std::vector<ConfigNode> pair = point.items();
    const double at = reader.bound(pair[0], {.dimension = x.dimension}, x.key);
    if (const std::string diagnostic = order_diagnostic(points.x, at, x, allow_jumps); !diagnostic.empty())
      point.fail(diagnostic);
    points.x.push_back(at);
    points.y.push_back(reader.bound(pair[1], points.y_kind, "the other values"));
    if (const TypedExpr term = reader.value(pair[1]); term.has_units) points.y_kind = term;
  }
  return points;
}

/// Converts a column to SI, by the unit in `units` or in its header.
void convert(DataColumn& column, const PointColumn& declared, const ConfigNode& entry) {
  std::optional<Unit>& unit = column.unit;
  for (const ConfigNode& item : entry["units"].items()) {
    if (!same_header(item.key(), column.name)) continue;
    const Unit given = read_unit(item);
    if (unit && (unit->dimension != given.dimension || std::abs(unit->factor / given.factor - 1) > 1e-12L)) {
      item.fail(column.first_date ? "this column holds dates, which need no unit; remove it"
                                  : "differs from the unit that the file gives; remove one of them");
    }
    unit = given;
  }
  if (!unit) return;
  if (declared.dimension && unit->dimension != *declared.dimension) {
    entry.fail(fmt::format("the column {} must be {}, but its unit is {}", quote(column.name),
                           describe(*declared.dimension), describe(unit->dimension)));
  }
  for (double& value : column.values) value = unit->to_si(value);
}

/// Two files that each began at t = 0 on different dates would be out of step, with nothing to show it.
void count_from_origin(DataTable& table, BuildContext& reader, const ConfigNode& entry) {
  const ConfigNode origin = entry["origin"];
  const auto dated =
      std::ranges::find_if(table.columns, [](const DataColumn& column) { return column.first_date.has_value(); });
  if (dated == table.columns.end()) {
    if (origin) origin.fail("applies only to a column of dates, and none is read from this file; remove it");
    return;
  }
  const std::optional<double> zero = origin ? parse_iso_time(origin.text()) : dated->first_date;
  if (!zero) origin.fail("expected a date such as '2024-01-31' or '2024-01-31 14:30', found " + quote(origin.text()));
  if (!origin && reader.first_date && reader.first_date != zero)
    entry.fail(
        "this file starts on another date than the one that another file takes for t = 0; give each an 'origin'");
  reader.first_date = zero;
  for (DataColumn& column : table.columns) {
    if (!column.first_date) continue;
    const double shift = *column.first_date - *zero;
    for (double& value : column.values) value += shift;
  }
}

std::string path_of(const ConfigNode& entry) {
  return path_relative_to(entry["file"].location(), entry["file"].text());
}

DataTable load_table(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                     const TableOptions& options) {
  std::vector<std::vector<std::string>> wanted;
  wanted.reserve(columns.size());
  for (const PointColumn& column : columns)
    wanted.push_back(entry[column.key] ? std::vector{entry[column.key].text()} : column.headers);
  const std::string path = path_of(entry);
  DataTable table;
  try {
    table = parse_data_table(read_text_file(path), path, wanted, options);
  } catch (const TextError& error) {
    entry["file"].fail(error.what());
  }
  reader.data_files.push_back(path);
  for (const ConfigNode& item : entry["units"].items()) {
    const auto is_named = [&](const DataColumn& column) { return same_header(item.key(), column.name); };
    if (std::ranges::any_of(table.columns, is_named)) continue;
    item.fail(quote(item.key()) + " is not a column that is read" + suggestion(item.key(), names_of(table.columns)));
  }
  return table;
}

Points file_points(BuildContext& reader, const ConfigNode& entry, const PointColumn& x, const PointColumn& y,
                   bool allow_jumps) {
  DataTable table = read_data_columns(reader, entry, {x, y});
  Points points;
  if (const auto& unit = table.columns[1].unit) {
    points.y_kind = {.dimension = unit->dimension, .has_units = true, .non_si = !unit->is_si()};
  }
  for (std::size_t row = 0; row < table.lines.size(); ++row) {
    const std::string diagnostic = order_diagnostic(points.x, table.columns[0].values[row], x, allow_jumps);
    if (!diagnostic.empty())
      throw InputError(
          Diagnostic{{std::make_shared<const std::string>(path_of(entry)), table.lines[row]}, "", diagnostic});
    points.x.push_back(table.columns[0].values[row]);
  }
  points.y = std::move(table.columns[1].values);
  return points;
}

}  // namespace

FieldSchema units_field() {
  return field::map("units", field::text("", ""), "Column to unit, where its header gives none.");
}

FieldSchema origin_field() {
  return field::text("origin", "The date and time that is t = 0, where times are dates; by default the first row's.");
}

FieldSchemas points_forms(const PointColumn& x, const PointColumn& y, const FieldSchemas& shared) {
  const auto header = [](const PointColumn& column) {
    const std::string otherwise = column.headers.empty() ? "" : "; by default " + listed(column.headers, "or");
    return field::text(column.key, "The header of that column of the file" + otherwise + ".");
  };
  const FieldSchemas in_scenario{field::list("points", field::vector("", std::nullopt, 2, 2, ""),
                                             fmt::format("Pairs [{}, {}].", x.key, y.key == "column" ? "value" : y.key))
                                     .between(1)
                                     .required()};
  FieldSchemas in_file{field::file("file", "A table, such as a CSV file.").required(), header(x), header(y),
                       units_field()};
  if (x.dimension == dimensions::time) in_file.push_back(origin_field());
  return {field::object("", in_scenario + shared, "").marked_by("points"),
          field::object("", in_file + shared, "").marked_by("file")};
}

Points read_points(BuildContext& reader, const ConfigNode& entry, const PointColumn& x, const PointColumn& y,
                   bool allow_jumps) {
  if (entry["points"]) return listed_points(reader, entry["points"], x, y, allow_jumps);
  return file_points(reader, entry, x, y, allow_jumps);
}

std::pair<Piecewise, TypedExpr> read_signal(BuildContext& reader, const ConfigNode& entry, const PointColumn& x,
                                            const PointColumn& y) {
  const std::string& how = entry["interpolate"].text();
  const Points points = read_points(reader, entry, x, y, how != "cubic");
  if (how == "cubic") return {spline_between(points.x, points.y), points.y_kind};
  return {how == "hold" ? held_between(points.x, points.y) : linear_between(points.x, points.y), points.y_kind};
}

DataTable read_data_columns(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                            const TableOptions& options) {
  DataTable table = load_table(reader, entry, columns, options);
  for (std::size_t k = 0; k < table.columns.size(); ++k) {
    if (!table.columns[k].values.empty())
      convert(table.columns[k], columns.empty() ? PointColumn{} : columns[k], entry);
  }
  const auto is_origin = [](const FieldSchema& field) { return field.name == "origin"; };
  if (std::ranges::any_of(entry.form().children, is_origin)) count_from_origin(table, reader, entry);
  return table;
}

std::vector<double> read_data_column(BuildContext& reader, const ConfigNode& entry, const PointColumn& column) {
  return std::move(read_data_columns(reader, entry, {column}).columns.front().values);
}

}  // namespace simrun::scenario
