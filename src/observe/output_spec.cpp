#include "observe/output_spec.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "observe/measure.hpp"
#include "scenario/arrays/array_key.hpp"
#include "scenario/unit_checks.hpp"

namespace simrun::observe {
namespace {

std::vector<std::size_t> read_columns(BuildContext& reader, const ConfigNode& list, const OutputSchema& schema) {
  NameSelector picker(reader, names_of(schema.columns), "column");
  std::vector<bool> is_listed(schema.columns.size());
  std::vector<std::size_t> columns;
  for (const ConfigNode& item : list.items()) {
    reader.diagnostics.attempt([&] {
      for (const std::size_t column : picker.pick(item, item.text())) {
        if (is_listed[column]) item.fail(quote(schema.columns[column].name) + " is listed twice");
        is_listed[column] = true;
        columns.push_back(column);
      }
    });
  }
  std::erase(columns, 0);
  columns.insert(columns.begin(), 0);
  return columns;
}

void set_unit(const ConfigNode& item, const Unit& unit, const OutputVariable& column, std::size_t k, OutputSpec& spec) {
  const auto& dimension = column.term.dimension;
  if (dimension && *dimension != unit.dimension) {
    item.fail(fmt::format("{} is {}, but {} is {}", column.name, describe(*dimension), quote(item.text()),
                          describe(unit.dimension)));
  }
  spec.units[k] = unit;
  spec.headings[k].name = column.name + " [" + std::string(trimmed(item.text())) + "]";
}

void read_column_units(BuildContext& reader, const ConfigNode& map, const OutputSchema& schema, OutputSpec& spec) {
  NameSelector picker(reader, names_of(schema.columns), "column");
  std::vector<std::optional<std::size_t>> positions(schema.columns.size());
  for (std::size_t k = 0; k < spec.columns.size(); ++k) positions[spec.columns[k]] = k;
  for (const ConfigNode& item : map.items()) {
    reader.diagnostics.attempt([&] {
      // Any other name may be a result's, which is checked once those are known.
      const std::string array = array_name_in(item.key());
      if (std::ranges::none_of(schema.columns, [&](const OutputVariable& column) {
            return column.name.substr(0, column.name.find('[')) == array;
          }))
        return;
      const std::vector<std::size_t> columns = picker.pick(item, item.key());
      if (std::ranges::none_of(columns, [&](std::size_t column) { return positions[column].has_value(); }))
        item.fail(quote(item.key()) + " is not in the table; add it to output.columns");
      const Unit unit = read_unit(item);
      for (const std::size_t column : columns) {
        if (const auto k = positions[column])
          set_unit(item, shown_unit(reader, item, schema.columns[column].term, unit), schema.columns[column], *k, spec);
      }
    });
  }
}

void read_rows(BuildContext& reader, const ConfigNode& output, const OutputSchema& schema, OutputSpec& spec) {
  const TimeSpan& span = schema.span;
  if (output["every"] && output["at"]) output["at"].fail("does not go with 'every'; remove one of them");
  if (output["every"]) {
    const double every = read_time(reader, output["every"], schema.columns.front());
    const double rows = std::isinf(span.stop) ? 0 : std::abs(span.stop - span.start) / every;
    if (rows > limits::rows)
      output["every"].fail(
          fmt::format("gives {} rows, and the limit is {}", rounded_text(rows, 3), rounded_text(limits::rows)));
    if (every < 256 * epsilon * std::abs(span.start))
      output["every"].fail("is lost in the rounding of times this large; count time from 0");
    spec.every = every;
  }
  if (output["at"]) {
    std::vector<double> times;
    for (const ConfigNode& item : output["at"].items())
      times.push_back(read_time(reader, item, schema.columns.front()));
    spec.at = in_run_order(std::move(times), span);
  }
}

}  // namespace

std::vector<double> in_run_order(std::vector<double> times, const TimeSpan& span) {
  std::erase_if(times, [&](double time) { return span.before(time, span.start); });
  std::ranges::sort(times, [&](double a, double b) { return span.before(a, b); });
  times.erase(std::ranges::unique(times).begin(), times.end());
  return times;
}

FieldSchema output_field() {
  return field::object(
      "output",
      {
          field::value("every", std::nullopt, "The time between rows.").positive(),
          field::list("at", field::value("", std::nullopt, ""), "The times of the rows."),
          field::list("columns", field::text("", ""),
                      "The columns to show, or arrays, or ranges such as T[0..9]. The time always comes first."),
          field::list("results", field::text("", ""),
                      "The results that the summary keeps, or arrays or ranges of them. By default, all."),
          field::list("bodies", field::whole("", "").between(0),
                      "The ids of the bodies to show, in a model of many bodies.")
              .between(1),
          field::map("units", field::text("", ""),
                     "Column or result to unit. Others are in SI, and so is the summary's file."),
          field::file("table", "The file for the table, in place of standard output."),
          field::file("summary", "The file for the summary."),
          field::file("events", "The file for the event log."),
          field::choice("log", {"states", "changes"},
                        "What the event log holds: all the states, or only those that changed."),
      },
      "The table's rows and columns, and where things are written.");
}

OutputSpec read_output_spec(BuildContext& reader, const ConfigNode& output, const OutputSchema& schema,
                            std::size_t default_count) {
  OutputSpec spec;
  spec.columns.resize(default_count);
  std::iota(spec.columns.begin(), spec.columns.end(), 0);
  if (output["bodies"] && std::ranges::none_of(schema.columns, [](const OutputVariable& column) {
        return column.name == "id" && !column.term.expr;
      }))
    reader.diagnostics.add(output["bodies"].diagnostic("this model has no bodies, so it would ignore this; remove it"));
  if (output["columns"]) spec.columns = read_columns(reader, output["columns"], schema);
  spec.units.resize(spec.columns.size());
  for (const std::size_t column : spec.columns) spec.headings.push_back({schema.columns[column].name});
  if (output["units"]) read_column_units(reader, output["units"], schema, spec);
  reader.diagnostics.attempt([&] { read_rows(reader, output, schema, spec); });
  return spec;
}

}  // namespace simrun::observe
