#include "scenario/tables/data_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/numeric_dates.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

bool is_called(const DataColumn& column, const std::string& key) {
  return same_header(key, column.name) || (column.position > 0 && key == std::to_string(column.position));
}

/// The unit that `units` gives a column, or else its header.
void find_unit_of(DataColumn& column, const ConfigNode& entry) {
  for (const ConfigNode& item : entry["units"].items()) {
    if (!is_called(column, item.key())) continue;
    const Unit given = read_unit(item);
    if (column.unit &&
        (column.unit->dimension != given.dimension || std::abs(column.unit->factor / given.factor - 1) > 1e-12L)) {
      item.fail(column.first_date ? "this column holds dates, which need no unit; remove it"
                                  : "differs from the unit that the file gives; remove one of them");
    }
    column.unit = given;
  }
}

void convert(DataColumn& column, const PointColumn& declared, const ConfigNode& entry) {
  if (!column.unit) return;
  if (declared.dimension && column.unit->dimension != *declared.dimension) {
    entry.fail(fmt::format("the column {} must be {}, but its unit is {}", quote(column.name),
                           describe(*declared.dimension), describe(column.unit->dimension)));
  }
  for (double& value : column.values) value = column.unit->to_si(value);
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

RowCondition read_condition(BuildContext& reader, const ConfigNode& item) {
  const std::vector<std::string> names = names_in(item);
  const bool names_parameters = !names.empty() && std::ranges::all_of(names, [&](const std::string& name) {
    return reader.parameters.has(name);
  });
  if (item.is(Json::Type::string) && !names_parameters) return {item.key(), plain_symbols(trimmed(item.json().text()))};
  const TypedExpr term = reader.value(item);
  return {item.key(), "", term.expr.specialize(), term.has_units ? term.dimension : std::nullopt};
}

DataTable load_table(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                     TableOptions options) {
  std::vector<std::vector<std::string>> wanted;
  for (const PointColumn& declared : columns) {
    const PointColumn column = entry[declared.key] ? column_named_by(entry[declared.key]) : declared;
    wanted.push_back(column.headers);
    options.columns.push_back({column.position, column.default_position, declared.is_text});
  }
  for (const ConfigNode& item : entry["where"].items()) options.where.push_back(read_condition(reader, item));
  const ConfigNode file = entry["file"];
  return parse_data_table(read_data_file(reader, file), path_relative_to(file.location(), file.text()), wanted,
                          options);
}

DataColumn sample_times(BuildContext& reader, const ConfigNode& entry, const DataTable& table) {
  const ConfigNode interval = entry["sample_interval"];
  const std::vector<int>& lines = table.lines;
  for (std::size_t row = 2; row < lines.size() && !entry["where"]; ++row) {
    if (lines[row] - lines[row - 1] == lines[1] - lines[0]) continue;
    reader.warn(
        "ambiguous_time", interval,
        fmt::format("the rows are unevenly spaced near line {} of the file; a blank line or a comment takes no time",
                    lines[row]));
    break;
  }
  const TypedExpr step = reader.value(interval);
  const TimeGrid grid(0, step.expr.specialize());
  DataColumn times{"time", Unit{.dimension = step.dimension.value_or(dimensions::time)}, {}};
  for (std::size_t row = 0; row < lines.size(); ++row) times.values.push_back(grid.at(static_cast<double>(row)));
  return times;
}

/// A column that says when, rather than how long.
bool holds_instants(const PointColumn& column) {
  return column.dimension == dimensions::time &&
         (column.key == "time" || std::ranges::count(column.headers, "time") > 0);
}

DataTable read_in_si(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                     const TableOptions& options) {
  DataTable table = load_table(reader, entry, columns, options);
  for (const ConfigNode& item : entry["units"].items()) {
    if (std::ranges::any_of(table.columns, [&](const DataColumn& column) { return is_called(column, item.key()); }))
      continue;
    item.fail(quote(item.key()) + " is not a column that is read" + suggestion(item.key(), names_of(table.columns)));
  }
  for (std::size_t k = 0; k < table.columns.size(); ++k) {
    DataColumn& column = table.columns[k];
    const PointColumn declared = columns.empty() ? PointColumn{} : columns[k];
    if (column.values.empty()) continue;
    find_unit_of(column, entry);
    if (!column.unit && holds_instants(declared)) recognize_numeric_dates(column, table);
    convert(column, declared, entry);
  }
  for (const std::string& note : table.notes) note_on_file(reader, entry["file"], note);
  for (const Warning& warning : table.warnings) reader.warn(warning.code, entry["file"], warning.message);
  return table;
}

/// The column of times, at `times` among the columns, is made and not read.
DataTable read_samples(BuildContext& reader, const ConfigNode& entry, std::vector<PointColumn> columns,
                       std::size_t times, const TableOptions& options) {
  if (entry["time"]) entry["time"].fail("does not go with 'sample_interval'; remove one of them");
  columns.erase(columns.begin() + static_cast<std::ptrdiff_t>(times));
  TableOptions shifted = options;
  if (times < shifted.required) --shifted.required;
  if (options.special)
    shifted.special = [&](std::size_t k, const std::string& cell) {
      return options.special(k < times ? k : k + 1, cell);
    };
  DataTable table = read_in_si(reader, entry, columns, shifted);
  table.columns.insert(table.columns.begin() + static_cast<std::ptrdiff_t>(times), sample_times(reader, entry, table));
  return table;
}

}  // namespace

FieldSchema column_field(std::string name, std::string help) {
  return field::one_of(std::move(name), {field::text("", ""), field::whole("", "").between(1)}, std::move(help));
}

PointColumn column_named_by(const ConfigNode& entry, std::optional<Dimension> dimension) {
  if (!entry.is(Json::Type::number)) return {"", {entry.json().text()}, dimension};
  const double position = entry.json().number();
  if (position < 1 || position > limits::table_columns || position != std::floor(position))
    entry.fail(fmt::format("a column's position is a whole number from 1 to {}, but this is {}", limits::table_columns,
                           exact_text(position)));
  return {.key = "", .headers = {}, .dimension = dimension, .position = static_cast<std::size_t>(position)};
}

FieldSchema units_field() {
  return field::map("units", field::text("", ""), "Column to unit, where its header gives none.");
}

FieldSchema origin_field() {
  return field::text("origin", "The date and time that is t = 0, where times are dates; by default the first row's.");
}

FieldSchema where_field() {
  return field::map("where", field::value("", std::nullopt, ""),
                    "Header to a word, a number or a parameter. Only the rows that match are read.");
}

FieldSchema sample_interval_field(std::optional<Dimension> dimension) {
  return field::value("sample_interval", dimension, "The time between rows, from 0, in place of a column of times.")
      .positive();
}

void note_on_file(BuildContext& reader, const ConfigNode& file, const std::string& note) {
  // Without its folder, so that the summary does not depend on where the run started.
  std::string text = file.text().substr(file.text().rfind('/') + 1) + ": " + note;
  if (std::ranges::count(reader.notes, text) == 0) reader.notes.push_back(std::move(text));
}

std::string read_data_file(BuildContext& reader, const ConfigNode& file) {
  const std::string path = path_relative_to(file.location(), file.text());
  try {
    DecodedText decoded = read_and_decode(path);
    reader.data_files.push_back(path);
    if (decoded.encoding != "UTF-8") note_on_file(reader, file, "the encoding is taken to be " + decoded.encoding);
    return std::move(decoded.text);
  } catch (const TextError& error) {
    file.fail(error.what());
  }
}

DataTable read_data_columns(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                            const TableOptions& options) {
  const auto times = std::ranges::find(columns, "time", &PointColumn::key);
  DataTable table =
      entry["sample_interval"] && times != columns.end()
          ? read_samples(reader, entry, columns, static_cast<std::size_t>(times - columns.begin()), options)
          : read_in_si(reader, entry, columns, options);
  if (entry.form().child("origin") != nullptr) count_from_origin(table, reader, entry);
  return table;
}

std::vector<double> read_data_column(BuildContext& reader, const ConfigNode& entry, const PointColumn& column) {
  return std::move(read_data_columns(reader, entry, {column}).columns.front().values);
}

}  // namespace simrun::scenario
