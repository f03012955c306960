#include "study/designs/sweep_axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/math/elementary.hpp"
#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "core/units/units.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/signal_reader.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::study {
namespace {

/// The short decimal that `value` is meant to be, if it misses one by no more than `slack`.
double tidied(double value, double slack) {
  const double short_form = parse_number(fmt::format("{:.12g}", value)).value_or(value);
  return std::abs(short_form - value) <= slack ? short_form : value;
}

bool is_number(const Json& json) {
  return json.is(Json::Type::number) ||
         (json.is(Json::Type::string) &&
          (parse_number(trimmed(plain_symbols(json.text()))) || parse_quantity(json.text())));
}

/// On one line.
std::string label_of(const Json& json) {
  if (json.is(Json::Type::string)) return json.text();
  std::string label;
  for (const char c : to_text(json)) {
    const bool is_space = c == ' ' || c == '\n';
    if (!is_space || !label.ends_with(' ')) label += is_space ? ' ' : c;
  }
  return label;
}

SweepAxis axis_of_options(StudyBuildContext& build_context, std::size_t factor, const std::vector<Json>& values) {
  Factor& varied = build_context.factors[factor];
  std::vector<double> positions;
  std::unordered_map<std::string, std::size_t> known;
  for (const Json& value : values) {
    const auto [slot, is_new] = known.try_emplace(label_of(value), varied.options.size());
    if (is_new) varied.options.push_back({slot->first, {{varied.path, value}}});
    positions.push_back(static_cast<double>(slot->second));
  }
  return {factor, std::move(positions)};
}

SweepAxis read_range(StudyBuildContext& build_context, std::size_t factor, const ConfigNode& entry) {
  const double from = build_context.read_value(factor, entry["from"]);
  const double to = build_context.read_value(factor, entry["to"]);
  const auto count = static_cast<std::uint64_t>(build_context.reader.number(entry["count"]));
  const bool is_log = entry["log"].boolean();
  if (is_log && (from == 0 || to == 0 || (from < 0) != (to < 0)))
    entry["log"].fail("needs 'from' and 'to' on the same side of 0");
  if (count == 1 && from != to) entry["count"].fail("is 1, which cannot reach from 'from' to 'to'; give 2 or more");
  SweepAxis axis(factor, from, to, count, is_log);

  const FieldValue* known = build_context.value_of(build_context.factors[factor].path);
  const bool takes_whole = known != nullptr && known->field->kind == FieldSchema::Kind::whole;
  for (std::uint64_t i = 1; takes_whole && i < std::min<std::uint64_t>(count, 1000); ++i) {
    if (axis.at(i) == std::floor(axis.at(i))) continue;
    entry["count"].fail(fmt::format("gives the value {}, but {} must be a whole number; list the values instead",
                                    rounded_text(axis.at(i)), entry.key()));
  }
  return axis;
}

SweepAxis axis_of_numbers(StudyBuildContext& build_context, std::size_t factor, const DataColumn& column,
                          const ConfigNode& file) {
  const TypedExpr kind = build_context.factors[factor].kind;
  if (column.unit && kind.dimension && *kind.dimension != column.unit->dimension) {
    file.fail(fmt::format("the column {} must be {}, but its unit is {}", quote(column.name), describe(*kind.dimension),
                          describe(column.unit->dimension)));
  }
  if (column.unit) build_context.note_units(factor, {.dimension = column.unit->dimension, .has_units = true});
  if (!column.unit && kind.non_si) {
    build_context.reader.warn(
        "bare_number", file,
        "the column " + quote(column.name) +
            " is taken in SI units, though the scenario writes it in others; give its unit in the "
            "header or in 'units'");
  }
  return {factor, column.values};
}

/// A column in which some cells are words or quantities, such as rk4, true or 5 oz.
SweepAxis axis_of_cells(StudyBuildContext& build_context, std::size_t factor, const DataColumn& column,
                        Location location, const std::vector<int>& lines) {
  std::vector<Json> cells;
  for (std::size_t row = 0; row < lines.size(); ++row) {
    location.line = lines[row];
    const std::string& text = column.texts[row];
    const bool is_text = std::isnan(column.values[row]);
    if (is_text && (is_gap(text) || column.unit))
      throw InputError(
          Diagnostic{location, "",
                     "the column " + quote(column.name) + " needs a value in every row, but this has " + quote(text)});
    const bool is_truth = lowercase(text) == "true" || lowercase(text) == "false";
    cells.push_back(is_text ? Json(text) : Json(column.values[row]));
    if (is_truth) cells.back() = Json::boolean(lowercase(text) == "true");
    cells.back().location = location;
  }
  if (!std::ranges::all_of(cells, is_number)) return axis_of_options(build_context, factor, cells);
  static const FieldSchema any_value = field::value("", std::nullopt, "");
  std::vector<double> values;
  values.reserve(cells.size());
  for (const Json& cell : cells) values.push_back(build_context.read_value(factor, ConfigNode(cell, any_value)));
  return {factor, std::move(values)};
}

std::size_t add_swept(StudyBuildContext& build_context, const std::string& path, const ConfigNode& entry) {
  const std::size_t factor = build_context.add_new_factor(path, entry);
  build_context.warn_if_set(factor, entry);
  return factor;
}

}  // namespace

SweepAxis::SweepAxis(std::size_t which, std::vector<double> values)
    : factor(which), count(values.size()), listed_(std::move(values)) {
  // Values that grow by a steady ratio are best seen on a logarithmic axis.
  const auto [lowest, highest] = std::ranges::minmax(listed_);
  is_log =
      count > 2 && lowest > 0 && highest >= 50 * lowest &&
      std::ranges::count_if(listed_, [&, top = highest](double x) { return x < top / 5; }) * 2 > std::ssize(listed_);
}

SweepAxis::SweepAxis(std::size_t which, double from, double to, std::uint64_t values, bool by_ratios)
    : factor(which), count(values), is_log(by_ratios), from_(from), to_(to) {
  const double gaps = static_cast<double>(std::max<std::uint64_t>(count - 1, 1));
  even_ = TimeGrid(from, tidied(to / gaps - from / gaps, 4 * epsilon * std::max(std::abs(from), std::abs(to)) / gaps));
}

double SweepAxis::at(std::uint64_t i) const {
  if (is_listed()) return listed_[i];
  if (i == 0 || i + 1 == count) return i == 0 ? from_ : to_;
  if (!is_log) return even_.at(static_cast<double>(i));
  const double value = from_ * elementary().pow(to_ / from_, static_cast<double>(i) / static_cast<double>(count - 1));
  return tidied(value, 64 * epsilon * std::abs(value));
}

std::uint64_t SweepAxis::index_of_max() const {
  if (is_listed()) return static_cast<std::uint64_t>(std::ranges::max_element(listed_) - listed_.begin());
  return from_ < to_ ? count - 1 : 0;
}

SweepAxis read_axis(StudyBuildContext& build_context, const ConfigNode& entry) {
  const std::size_t factor = add_swept(build_context, entry.key(), entry);
  if (entry.is(Json::Type::object)) return read_range(build_context, factor, entry);
  if (!std::ranges::all_of(entry.json().items(), is_number))
    return axis_of_options(build_context, factor, entry.json().items());
  std::vector<double> values;
  for (const ConfigNode& item : entry.items()) values.push_back(build_context.read_value(factor, item));
  return {factor, std::move(values)};
}

std::vector<SweepAxis> read_axes_from_file(StudyBuildContext& build_context, const ConfigNode& entry) {
  const DataTable table = read_data_columns(build_context.reader, entry, {}, {.keeps_text = true});
  const auto file =
      std::make_shared<const std::string>(path_relative_to(entry["file"].location(), entry["file"].text()));
  std::vector<SweepAxis> axes;
  for (const DataColumn& column : table.columns) {
    const bool has_text = std::ranges::any_of(column.values, [](double value) { return std::isnan(value); });
    const std::string path = build_context.path_for_header(column.name);
    // Words under a header that is no path are labels or notes.
    if (has_text && !build_context.starts_a_path(path) && path.find('.') == std::string::npos) continue;
    const std::size_t factor = add_swept(build_context, path, entry["file"]);
    axes.push_back(has_text ? axis_of_cells(build_context, factor, column, {file, 0}, table.lines)
                            : axis_of_numbers(build_context, factor, column, entry["file"]));
  }
  if (axes.empty()) entry["file"].fail("has no column whose header is a path, such as a parameter's name");
  return axes;
}

}  // namespace simrun::study
