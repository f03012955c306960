#include "study/search/observations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/signal_reader.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::study {
namespace {

/// A number for all the rows, or the position of a column of the file.
struct Weight {
  double number = 1;
  std::size_t column = 0;
};

Weight read_weight(BuildContext& reader, const ConfigNode& entry, std::vector<PointColumn>& wanted) {
  if (!entry) return {};
  if (entry.is(Json::Type::number)) return {reader.number(entry)};
  wanted.push_back({"", {entry.json().text()}});
  return {1, wanted.size() - 1};
}

OutputVariable find_column(const ConfigNode& entry, const OutputSchema& outline) {
  const auto found = std::ranges::find(outline.columns, entry.key(), &OutputVariable::name);
  if (found == outline.columns.end() || found == outline.columns.begin())
    entry.fail("the model has no column " + quote(entry.key()) + " to fit" +
               suggestion(entry.key(), names_of(outline.columns)));
  return {found->name,
          {.dimension = found->term.dimension, .has_units = found->term.has_units, .non_si = found->term.non_si}};
}

void warn_of_bare_columns(BuildContext& reader, const ConfigNode& fit, const DataTable& table, const TypedExpr& time,
                          const std::vector<OutputVariable>& matched) {
  for (std::size_t k = 0; k <= matched.size(); ++k) {
    const TypedExpr& model = k == 0 ? time : matched[k - 1].term;
    if (table.columns[k].unit || !model.non_si) continue;
    reader.warn(
        "bare_number", fit["file"],
        "the column " + quote(table.columns[k].name) +
            " is taken in SI units, though the scenario uses others; give its unit in the header or in 'units'");
  }
}

}  // namespace

FieldSchemas observation_fields() {
  return {
      field::file("file", "A table of measurements. An empty cell or NA is a gap.").required(),
      field::text("time", "The header of its column of times; by default time or t."),
      field::map("match", field::text("", ""), "Columns of the model, and the header of the file's column for each.")
          .required(),
      field::map("weights", field::value("", dimensions::none, "").between(0),
                 "For a column of the model, what its squared errors are multiplied by: a number, or the header of a "
                 "column of the file. The best weight is 1 over the variance."),
      units_field(),
      origin_field(),
  };
}

Observations read_observations(StudyBuildContext& build_context, const ConfigNode& fit, bool has_stop) {
  const OutputSchema& outline = build_context.plan().model->outline();
  Observations found{.columns = {},
                     .time = {outline.columns.front().name, {.dimension = outline.columns.front().term.dimension}},
                     .values = {}};
  std::vector<PointColumn> wanted{{"time", {"time", found.time.name}, found.time.term.dimension}};
  for (const ConfigNode& match : fit["match"].items()) {
    found.columns.push_back(find_column(match, outline));
    wanted.push_back({"", {match.text()}, found.columns.back().term.dimension});
  }
  if (found.columns.empty())
    fit["match"].fail(R"(matches nothing; name a column and its header, as in {"x": "measured"})");
  for (const ConfigNode& weight : fit["weights"].items()) {
    if (!fit["match"].has(weight.key()))
      weight.fail(quote(weight.key()) + " is not in 'match'" + suggestion(weight.key(), names_of(found.columns)));
  }
  std::vector<Weight> weights;
  weights.reserve(found.columns.size());
  for (const OutputVariable& column : found.columns)
    weights.push_back(read_weight(build_context.reader, fit["weights"][column.name], wanted));

  const auto gap = [](std::size_t column, const std::string& cell) {
    return column > 0 && is_gap(cell) ? std::optional(not_a_number) : std::nullopt;
  };
  const DataTable table = read_data_columns(build_context.reader, fit, wanted, {.special = gap});
  warn_of_bare_columns(build_context.reader, fit, table, outline.columns.front().term, found.columns);
  const TimeSpan span = has_stop ? outline.span : TimeSpan{outline.span.start, infinity};
  found.last_time = span.start;
  for (std::size_t e = 0; e < table.lines.size() * weights.size(); ++e) {
    const std::size_t row = e / weights.size();
    const std::size_t k = e % weights.size();
    const auto refuse = [&](const std::string& message) {
      const std::string path = path_relative_to(fit["file"].location(), fit["file"].text());
      throw InputError(Diagnostic{{std::make_shared<const std::string>(path), table.lines[row]}, "", message});
    };
    const double time = table.columns[0].values[row];
    const double value = table.columns[1 + k].values[row];
    const double weight = weights[k].column > 0 ? table.columns[weights[k].column].values[row] : weights[k].number;
    if (std::isnan(value) || weight == 0) continue;
    if (!(weight > 0)) refuse("the weight of " + found.columns[k].name + " must be a number, and not negative");
    if (found.time.name == "n" && time != std::floor(time))
      refuse("the model counts steps, but the time here is " + rounded_text(time));
    if (span.before(time, span.start) || (span.before(span.stop, time) && !same_instant(time, span.stop))) {
      refuse(
          fmt::format("the time {} is outside the run, which goes from {} to {}; lengthen the run, or remove the row",
                      rounded_text(time), rounded_text(span.start), rounded_text(span.stop)));
    }
    found.values.push_back({k, span.earlier(time, span.stop), value, weight});
    if (span.before(found.last_time, time)) found.last_time = time;
  }
  return found;
}

}  // namespace simrun::study
