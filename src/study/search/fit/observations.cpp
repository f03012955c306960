#include "study/search/fit/observations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "core/text.hpp"
#include "study/search/fit/formula.hpp"
#include "study/search/fit/measured_table.hpp"

namespace simrun::study {
namespace {

class ObservationReader {
 public:
  ObservationReader(StudyBuildContext& build_context, const ConfigNode& fit)
      : build_context_(build_context),
        schema_(build_context.compiled().model->output_schema()),
        fit_(fit),
        table_(fit) {}

  Observations read() {
    find_outputs();
    if (!found_.are_results) time_column_ = table_.add_times(found_.time);
    ask_for_matches();
    ask_for_settings();
    if (fit_["by"]) by_column_ = table_.add_labels(fit_["by"]);
    table_.read(build_context_.reader);
    take_units();
    if (fit_["error"].text() == "relative") found_.error = ErrorModel::relative;
    if (fit_["error"].text() == "log") found_.error = ErrorModel::log;

    const std::vector<std::vector<std::size_t>> groups = group_rows();
    for (std::size_t group = 0; group < groups.size(); ++group) add_group(group, groups[group]);
    return std::move(found_);
  }

 private:
  struct Match {
    std::size_t column;
    double weight = 1;
    std::optional<std::size_t> weight_column{};
  };

  struct SetColumn {
    std::size_t factor;
    std::size_t column;
    bool is_text;
  };

  bool is_written(const std::string& path) const {
    const ConfigNode entry = build_context_.entry_at(path);
    return entry.given() && entry.path() == path;
  }

  void find_outputs() {
    const std::vector<OutputVariable>& results = build_context_.compiled().results;
    const std::span<const OutputVariable> columns = std::span(schema_.columns).subspan(1);
    const auto without_expression = [](OutputVariable variable) {
      variable.term.expr = {};
      return variable;
    };
    found_.time = without_expression(schema_.columns.front());
    for (const ConfigNode& match : fit_["match"].items()) {
      const auto column = std::ranges::find(columns, match.key(), &OutputVariable::name);
      const auto result = std::ranges::find(results, match.key(), &OutputVariable::name);
      const bool is_result = column == columns.end();
      if (is_result && result == results.end()) {
        std::vector<std::string> names = names_of(columns);
        for (const OutputVariable& each : results) names.push_back(each.name);
        match.fail("the model has no column " + quote(match.key()) + " to fit, and no such result" +
                   suggestion(match.key(), names));
      }
      if (!found_.outputs.empty() && is_result != found_.are_results)
        match.fail(fmt::format("is a {}, but {} is not; match either columns or results",
                               is_result ? "result" : "column", found_.outputs.front().name));
      if (!is_result && is_written("analysis"))
        match.fail(
            "is a column, but an analysis has no run in time; match a result, such as final.NAME, and give each "
            "row's conditions in 'set'");
      found_.are_results = is_result;
      found_.outputs.push_back(without_expression(is_result ? *result : *column));
    }
    if (found_.outputs.empty())
      fit_["match"].fail(R"(matches nothing; name a column and its header, as in {"x": "measured"})");
    for (const char* key : {"time", "sample_interval"}) {
      if (found_.are_results && fit_[key])
        fit_[key].fail(R"(has no use where results are matched; to end each run there, use "set": {"time.stop": ...})");
    }
  }

  void ask_for_matches() {
    for (const ConfigNode& weight : fit_["weights"].items()) {
      if (!fit_["match"].has(weight.key()))
        weight.fail(quote(weight.key()) + " is not in 'match'" + suggestion(weight.key(), names_of(found_.outputs)));
    }
    for (const OutputVariable& output : found_.outputs) {
      Match& match =
          matches_.emplace_back(Match{table_.add_numbers(fit_["match"][output.name], output.term.dimension)});
      const ConfigNode weight = fit_["weights"][output.name];
      if (weight.is(Json::Type::number)) {
        match.weight = build_context_.reader.number(weight);
      } else if (weight) {
        match.weight_column = table_.add_numbers(weight, std::nullopt);
      }
    }
  }

  void ask_for_settings() {
    for (const ConfigNode& entry : fit_["set"].items()) {
      const std::size_t f = build_context_.add_new_factor(entry.key(), entry);
      build_context_.warn_if_set(f, entry);
      const Factor& factor = build_context_.factors[f];
      const bool is_text = build_context_.value_of(factor.path) == nullptr && !factor.path.starts_with("time.");
      set_.push_back(
          {f, is_text ? table_.add_labels(entry) : table_.add_numbers(entry, factor.kind.dimension), is_text});
    }
  }

  void warn_if_bare(std::size_t column, const TypedExpr& like) {
    if (table_.column(column).unit || !like.non_si) return;
    build_context_.reader.warn(
        "bare_number", fit_["file"],
        "the column " + quote(table_.column(column).name) +
            " is taken in SI units, though the scenario uses others; give its unit in the header or in 'units'");
  }

  void take_units() {
    if (!found_.are_results) warn_if_bare(time_column_, found_.time.term);
    for (std::size_t k = 0; k < matches_.size(); ++k) warn_if_bare(matches_[k].column, found_.outputs[k].term);
    for (const SetColumn& set : set_) {
      if (set.is_text) continue;
      warn_if_bare(set.column, build_context_.factors[set.factor].kind);
      if (const auto& unit = table_.column(set.column).unit)
        build_context_.note_units(set.factor, {.dimension = unit->dimension, .has_units = true});
    }
  }

  std::vector<std::vector<std::size_t>> group_rows() {
    std::vector<std::vector<std::size_t>> groups;
    std::map<double, std::size_t> positions;
    if (by_column_) found_.by = table_.column(*by_column_).name;
    for (std::size_t row = 0; row < table_.row_count(); ++row) {
      const double label = by_column_ ? table_.at(*by_column_, row) : 0;
      if (std::isnan(label))
        table_.refuse(row, "the column " + quote(found_.by) + " must say in every row which experiment it is of");
      const auto [position, is_new] = positions.try_emplace(label, groups.size());
      if (is_new) {
        groups.emplace_back();
        found_.groups.push_back(by_column_ ? table_.labels(*by_column_)[static_cast<std::size_t>(label)] : "");
      }
      groups[position->second].push_back(row);
    }
    return groups;
  }

  void add_group(std::size_t group, std::span<const std::size_t> rows) {
    const std::size_t known = found_.experiments.size();
    const std::size_t size = found_.are_results ? 1 : rows.size();
    for (std::size_t first = 0; first < rows.size(); first += size) add_experiment(group, rows.subspan(first, size));
    if (found_.experiments.size() > known || !by_column_) return;
    table_.refuse(rows.front(),
                  fmt::format("{} {} has no usable row, since each has a gap or a weight of 0; remove its "
                              "rows, or leave them out with 'where'",
                              found_.by, found_.groups[group]));
  }

  void add_experiment(std::size_t group, std::span<const std::size_t> rows) {
    Experiment experiment{group, table_.location_of(rows.front()).line};
    std::vector<std::size_t> used_rows;
    for (const std::size_t row : rows) {
      for (std::size_t k = 0; k < matches_.size(); ++k) {
        const std::optional<Observation> value = observation_at(row, k);
        if (!value) continue;
        experiment.values.push_back(*value);
        used_rows.push_back(row);
      }
    }
    if (experiment.values.empty()) return;
    for (const SetColumn& set : set_) experiment.settings.emplace_back(set.factor, setting_in(rows, set));
    if (!found_.are_results) place_in_time(experiment, used_rows);
    found_.experiments.push_back(std::move(experiment));
  }

  std::optional<Observation> observation_at(std::size_t row, std::size_t k) const {
    const Match& match = matches_[k];
    const double value = table_.at(match.column, row);
    double weight = match.weight_column ? table_.at(*match.weight_column, row) : match.weight;
    if (std::isnan(value) || weight == 0) return std::nullopt;
    if (!(weight > 0))
      table_.refuse(row, "the weight of " + found_.outputs[k].name + " must be a number, and not negative");
    const auto refuse_value = [&](const char* why) {
      table_.refuse(row, fmt::format("{} is {}, {}; leave the cell empty, or choose another 'error'",
                                     quote(table_.column(match.column).name), table_.text_at(match.column, row), why));
    };
    if (found_.error == ErrorModel::log && value <= 0) refuse_value("which has no logarithm");
    if (found_.error == ErrorModel::relative) {
      weight /= value * value;
      if (std::isinf(weight)) refuse_value("and no error can be relative to that");
    }
    return Observation{k, found_.are_results ? table_.location_of(row).line : table_.at(time_column_, row), value,
                       weight};
  }

  /// The one value that the rows have in a column of `set`. Some may leave it out.
  double setting_in(std::span<const std::size_t> rows, const SetColumn& set) {
    const std::string header = quote(table_.column(set.column).name);
    Factor& factor = build_context_.factors[set.factor];
    const auto has_value = [&](std::size_t row) { return !std::isnan(table_.at(set.column, row)); };
    const auto first = std::ranges::find_if(rows, has_value);
    if (first == rows.end())
      table_.refuse(rows.front(), fmt::format("the column {} has no value to set {} to", header, factor.name));
    const double value = table_.at(set.column, *first);
    for (const std::size_t row : rows) {
      if (!has_value(row) || table_.at(set.column, row) == value) continue;
      table_.refuse(row,
                    fmt::format("the column {} is {} here but {} on line {}, and one experiment has one value of {}; "
                                "name a column that tells them apart in 'by'",
                                header, table_.text_at(set.column, row), table_.text_at(set.column, *first),
                                table_.location_of(*first).line, factor.name));
    }
    if (!set.is_text) {
      check_range(value, factor, *first, header);
      return value;
    }
    const std::string& label = table_.labels(set.column)[static_cast<std::size_t>(value)];
    const auto known = std::ranges::find(factor.options, label, &FactorLevel::label);
    if (known != factor.options.end()) return static_cast<double>(known - factor.options.begin());
    const std::optional<double> number = parse_number(label);
    Json json = number && fmt::format("{}", *number) == label ? Json(*number) : Json(label);
    if (lowercase(label) == "true" || lowercase(label) == "false") json = Json::boolean(lowercase(label) == "true");
    // A file that a cell names is looked for beside the table.
    json.location = table_.location_of(*first);
    factor.options.push_back({label, {{factor.path, std::move(json)}}});
    return static_cast<double>(factor.options.size() - 1);
  }

  void check_range(double value, const Factor& factor, std::size_t row, const std::string& header) const {
    const FieldValue* known = build_context_.value_of(factor.path);
    if (known == nullptr) return;
    const FieldSchema& field = *known->field;
    if (value < field.min || value > field.max || (field.excludes_min && value == field.min))
      table_.refuse(row, fmt::format("the column {} sets {}, which must be {}, to {}", header, factor.name,
                                     field.range_text(), rounded_text(value)));
  }

  /// The scenario's span, with any ends that the experiment sets. Those that nothing gives come from the data.
  TimeSpan span_of(const Experiment& experiment) {
    TimeSpan span = schema_.span;
    bool has_start = is_written("time.start");
    bool has_stop = !build_context_.has_opened();
    for (const auto& [factor, value] : experiment.settings) {
      const std::string& path = build_context_.factors[factor].path;
      if (path == "time.start") span.start = value;
      if (path == "time.stop") span.stop = value;
      has_start = has_start || path == "time.start";
      has_stop = has_stop || path == "time.stop";
    }
    const auto [first, last] = std::ranges::minmax(experiment.values, {}, &Observation::time);
    // A measure over the whole run still counts from 0, as it would without the fit.
    const Model& model = *build_context_.compiled().model;
    const bool may_start_late = first.time < 0 || !has_measures(model);
    if (!has_start && is_formula(model) && may_start_late && (!has_stop || last.time <= span.stop)) {
      found_.sets_start = true;
      span.start = first.time;
    }
    found_.sets_stop = !has_stop;
    if (!has_stop) span.stop = std::max(span.start, last.time);
    return span;
  }

  void place_in_time(Experiment& experiment, std::span<const std::size_t> rows) {
    const TimeSpan span = experiment.span = span_of(experiment);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      double& time = experiment.values[k].time;
      if (found_.time.name == "n" && time != std::floor(time))
        table_.refuse(rows[k], "the model counts steps, but the time here is " + rounded_text(time));
      if (span.before(time, span.start) || (span.before(span.stop, time) && !same_instant(time, span.stop))) {
        table_.refuse(rows[k],
                      fmt::format("the time {} is outside the run, which goes from {} to {}; lengthen the run, "
                                  "or remove the row",
                                  rounded_text(time), rounded_text(span.start), rounded_text(span.stop)));
      }
      time = span.earlier(time, span.stop);
    }
  }

  StudyBuildContext& build_context_;
  const OutputSchema& schema_;
  ConfigNode fit_;
  MeasuredTable table_;
  std::size_t time_column_ = 0;
  std::optional<std::size_t> by_column_;
  std::vector<Match> matches_;
  std::vector<SetColumn> set_;
  Observations found_;
};

}  // namespace

std::size_t Observations::value_count() const {
  std::size_t count = 0;
  for (const Experiment& experiment : experiments) count += experiment.values.size();
  return count;
}

std::string Observations::name_of(const Experiment& experiment) const {
  if (experiments.size() == 1) return "";
  return are_results ? fmt::format("line {}", experiment.line) : by + " " + groups[experiment.group];
}

FieldSchemas observation_fields() {
  return {
      field::file("file", "A table of measurements. An empty cell or NA is a gap.").required(),
      column_field("time", "Its column of times; by default time or t."),
      sample_interval_field(std::nullopt),
      where_field(),
      field::map(
          "match", column_field("", ""),
          "Columns of the model, and the file's column for each. With results in their place, each row is a run.")
          .required(),
      column_field("by", "A column of the file. Each of its values is an experiment, with its own run."),
      field::map("set", column_field("", ""), "Paths, and the file's column that has each experiment's value of them."),
      field::choice(
          "error", {"constant", "relative", "log"},
          "What is squared: the difference, the difference over the measured value, or that of the logarithms.")
          .with_default("constant"),
      field::map("weights", field::value("", dimensions::none, "").between(0),
                 "For a column of the model, what its squared errors are multiplied by: a number, or the header of a "
                 "column of the file. The best weight is 1 over the variance."),
      units_field(),
      origin_field(),
  };
}

Observations read_observations(StudyBuildContext& build_context, const ConfigNode& fit) {
  return ObservationReader(build_context, fit).read();
}

}  // namespace simrun::study
