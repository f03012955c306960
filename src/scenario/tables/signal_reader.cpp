#include "scenario/tables/signal_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "core/time_span.hpp"
#include "expr/graph/math.hpp"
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

std::string path_of(const ConfigNode& entry) {
  return path_relative_to(entry["file"].location(), entry["file"].text());
}

Points file_points(BuildContext& reader, const ConfigNode& entry, PointColumn x, PointColumn y, bool allow_jumps) {
  // In a file with no header, times come first.
  if (entry[y.key].is(Json::Type::number) && entry[y.key].json().number() > 1) x.default_position = 1;
  if (entry["sample_interval"]) y.default_position = 1;
  DataTable table = read_data_columns(reader, entry, {x, y});
  Points points;
  if (const auto& unit = table.columns[1].unit)
    points.y_kind = term_in(*unit, {}, std::ranges::min(table.columns[1].values));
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

/// One period of `cycle`, moved to start at 0. It has no breakpoint at either end, where the phase itself jumps.
Piecewise from_phase_zero(const Piecewise& cycle, double period) {
  const double start = cycle.breakpoints.front();
  Piecewise shifted;
  for (std::size_t i = 0; i < cycle.breakpoints.size(); ++i) {
    if (i > 0 && same_instant(cycle.breakpoints[i], start + period)) break;
    if (i > 0) shifted.breakpoints.push_back(cycle.breakpoints[i] - start);
    shifted.pieces.push_back({cycle.pieces[i + 1].origin - start, cycle.pieces[i + 1].coefficients});
  }
  return shifted;
}

}  // namespace

FieldSchemas points_forms(const PointColumn& x, const PointColumn& y, const FieldSchemas& shared) {
  const auto header = [](const PointColumn& column) {
    const std::string otherwise = column.headers.empty() ? "" : "; by default " + listed(column.headers, "or");
    return column_field(column.key, "The header of that column of the file, or its position from 1" + otherwise + ".");
  };
  const FieldSchemas in_scenario{field::list("points", field::vector("", std::nullopt, 2, 2, ""),
                                             fmt::format("Pairs [{}, {}].", x.key, y.key == "column" ? "value" : y.key))
                                     .between(1)
                                     .required()};
  FieldSchemas in_file{field::file("file", "A table, such as a CSV file.").required(), header(x), header(y),
                       units_field(), where_field()};
  if (x.key == "time") in_file.push_back(sample_interval_field(x.dimension));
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
  const Points points = read_points(reader, entry, x, y, how != "cubic" && how != "monotone");
  if (how == "monotone") return {pchip_between(points.x, points.y), points.y_kind};
  if (how == "cubic") return {spline_between(points.x, points.y), points.y_kind};
  return {how == "hold" ? held_between(points.x, points.y) : linear_between(points.x, points.y), points.y_kind};
}

FieldSchema repeat_field(std::optional<Dimension> dimension) {
  return field::value("repeat", dimension, "The period with which the signal repeats, counted from its first point.")
      .positive();
}

double read_period(BuildContext& reader, const ConfigNode& entry, const Piecewise& cycle) {
  if (!entry["repeat"]) return 0;
  const double period = reader.number(entry["repeat"]);
  const double end = cycle.breakpoints.front() + period;
  if (cycle.breakpoints.back() > end && !same_instant(cycle.breakpoints.back(), end)) {
    entry["repeat"].fail(fmt::format("must be at least {}, the span of the points, but is {}",
                                     rounded_text(cycle.breakpoints.back() - cycle.breakpoints.front()),
                                     rounded_text(period)));
  }
  return period;
}

TypedExpr read_signal_at(BuildContext& reader, const ConfigNode& entry, const PointColumn& x_column,
                         const PointColumn& y_column, Expr x) {
  auto [function, term] = read_signal(reader, entry, x_column, y_column);
  if (const double period = read_period(reader, entry, function); period > 0) {
    x = reader.graph().make(Op::mod, x - function.breakpoints.front(), literal(period, x));
    function = from_phase_zero(function, period);
  }
  term.expr = TableFunction(reader.graph(), function)(x);
  return term;
}

}  // namespace simrun::scenario
