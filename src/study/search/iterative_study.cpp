#include "study/search/iterative_study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "study/designs/sampling.hpp"

namespace simrun::study {
namespace {

std::vector<std::size_t> factors_of(const std::vector<Variable>& variables) {
  std::vector<std::size_t> factors;
  for (const Variable& variable : variables) {
    if (!variable.group) factors.push_back(variable.factor);
  }
  return factors;
}

void keep_to_whole_numbers(Variable& variable, const ConfigNode& entry) {
  if (!variable.unit.empty())
    entry.fail("takes whole numbers, so its bounds cannot be in " + variable.unit +
               "; vary a parameter with no unit, and multiply by the unit where it is used");
  variable.is_whole = true;
  variable.lower = std::ceil(variable.lower);
  variable.upper = std::floor(variable.upper);
  if (variable.lower > variable.upper) entry.fail("has no whole number between its bounds");
  if (std::max(-variable.lower, variable.upper) > 1e15) entry.fail("takes whole numbers only up to 1e15");
  if (entry["start"] && variable.start != std::floor(variable.start)) entry["start"].fail("must be a whole number");
  variable.start = std::clamp(std::round(variable.start), variable.lower, variable.upper);
}

Variable read_variable(StudyBuildContext& build_context, const std::string& path, const ConfigNode& entry) {
  const std::size_t factor = build_context.add_new_factor(path, entry);
  const FieldValue* field = build_context.value_of(build_context.factors[factor].path);

  // A bound may be one that the field cannot quite reach, such as a mass of 0.
  Variable variable{factor, path, -infinity, infinity, not_a_number};
  for (const auto& [key, bound] :
       {std::pair{"min", &variable.lower}, {"max", &variable.upper}, {"start", &variable.start}}) {
    if (!entry[key]) continue;
    *bound = build_context.read_value(factor, entry[key], false);
    if (const std::string unit = unit_in(entry[key].json()); !unit.empty()) variable.unit = unit;
  }
  if (!(variable.lower < variable.upper)) entry["max"].fail("must be above 'min'");
  if (variable.start < variable.lower || variable.start > variable.upper)
    entry["start"].fail("must be from 'min' to 'max'");
  if (field != nullptr) {
    variable.lower = std::max(variable.lower, field->field->min);
    variable.upper = std::min(variable.upper, field->field->max);
    if (!(variable.lower < variable.upper))
      entry.fail("has no values between its bounds, since it must be " + field->field->range_text());
  }
  if (!entry["start"])
    variable.start = field != nullptr ? field->term.expr.declared_value() : (variable.lower + variable.upper) / 2;
  if (!std::isfinite(variable.start)) entry.fail("has no value in the scenario to start from; give 'start'");
  variable.start = std::clamp(variable.start, variable.lower, variable.upper);
  if (field != nullptr && field->field->excludes_min && variable.lower == field->field->min)
    variable.lower += 1e-9 * ((std::isinf(variable.upper) ? variable.start : variable.upper) - variable.lower);
  return variable;
}

void check_for_count(StudyBuildContext& build_context, Variable& variable, const ConfigNode& entry, bool takes_whole) {
  const bool is_asked = entry["whole"] && entry["whole"].boolean();
  if (!is_asked && !build_context.is_count(build_context.factors[variable.factor].path)) return;
  if (!takes_whole) entry.fail("takes only whole numbers, which a fit cannot keep to; use optimize, or a sweep");
  if (entry["whole"] && !is_asked) entry["whole"].fail("cannot be false, since this is a count");
  keep_to_whole_numbers(variable, entry);
}

}  // namespace

FieldSchema variables_field(bool is_of_optimize) {
  FieldSchemas keys{field::value("min", std::nullopt, "The least value to try."),
                    field::value("max", std::nullopt, "The greatest."),
                    field::value("start", std::nullopt, "The first; by default the scenario's own.")};
  keys[0].is_required = keys[1].is_required = is_of_optimize;
  if (is_of_optimize) keys.push_back(field::boolean("whole", "Only whole numbers. That is implied for a count."));
  return field::map("over", field::object("", std::move(keys), ""),
                    "The paths to vary, or ranges of them such as k[0..9].")
      .required();
}

FieldSchema starts_field() {
  return field::whole("starts", "How many searches; those after the first start from points spread over the bounds.")
      .between(1, 1e4)
      .with_default(1);
}

std::vector<double> spread_point(std::size_t size, std::uint64_t number) {
  std::vector<double> coordinates;
  coordinates.reserve(size);
  for (std::size_t j = 0; j < size; ++j)
    coordinates.push_back(Sampler(Sampler::Method::sobol, 0, std::to_string(j), j, 1).fraction(number));
  return coordinates;
}

std::vector<Variable> read_variables(StudyBuildContext& build_context, const ConfigNode& over, bool takes_whole) {
  const std::vector<ConfigNode> entries = over.items();
  if (entries.empty()) over.fail(R"(varies nothing; give a path and its bounds, as in {"k": {"min": 0, "max": 10}})");
  std::vector<std::pair<std::string, ConfigNode>> paths;
  for (const ConfigNode& entry : entries) {
    for (std::string& path : paths_in_range(build_context.reader, entry, entry.key()))
      paths.emplace_back(std::move(path), entry);
    if (static_cast<double>(paths.size()) > limits::unknowns)
      over.fail(fmt::format("has more than {} paths, which is the limit", limits::unknowns));
  }
  std::vector<Variable> variables;
  std::string faulty;  // one error is enough for a range
  for (const auto& path : paths) {
    const ConfigNode& entry = path.second;
    const auto read = [&] {
      Variable variable = read_variable(build_context, path.first, entry);
      check_for_count(build_context, variable, entry, takes_whole);
      variables.push_back(std::move(variable));
    };
    if (entry.path() != faulty && !build_context.reader.diagnostics.attempt(read)) faulty = entry.path();
  }
  return variables;
}

IterativeStudy::IterativeStudy(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
                               std::vector<Variable> variables, Document whole)
    : Study(std::move(model_cache), std::move(evaluator), factors_of(variables)),
      variables_(std::move(variables)),
      whole_(std::move(whole)) {
  for (const Variable& variable : variables_)
    schema_.results.push_back({"best." + variable.name, this->model_cache().factors()[variable.factor].kind});
}

void add_trial(StudyContext& context, std::uint64_t number, Batch trial) {
  add_stats(context.report.stats, trial.stats);
  trial.first = number;
  trial.rows.clear();
  for (MemberMessage& remark : trial.messages) remark.member = number;
  context.show(trial);
}

void pass_on_messages(const Batch& best, RunResults& report) {
  for (const MemberMessage& remark : best.messages) {
    if (remark.kind == MemberMessage::Kind::warning) report.warnings.push_back({remark.topic, remark.message});
    if (remark.kind == MemberMessage::Kind::note && std::ranges::count(report.notes, remark.message) == 0)
      report.notes.push_back(remark.message);
  }
}

TextTable IterativeStudy::format_best(const Results& results) const {
  TextTable lines;
  for (std::size_t j = 0; j < variables_.size(); ++j) {
    const Variable& variable = variables_[j];
    const double value = results.values[j].value.value_or(not_a_number);
    std::string remark =
        variable.unit.empty() ? "" : rounded_text(parse_unit(variable.unit).from_si(value)) + " " + variable.unit;
    if (value == variable.lower || value == variable.upper)
      remark += remark.empty() ? "at its bound" : ", at its bound";
    lines.push_back({"best." + variable.name, shown(results, "best." + variable.name, 8), remark});
  }
  return lines;
}

void IterativeStudy::declare_history_figure(const std::string& result, plot::FigureSet& figure_set) const {
  figure_set.trace = table().trace();
  const plot::Layer trials{.mark = plot::Mark::points, .x = "member", .y = result, .flag = "outcome"};
  figure_set.figures.push_back({result + " in each trial", {trials}, {.label = "trial"}});
  for (std::size_t j = 0; j < std::min<std::size_t>(variables_.size(), 4); ++j) {
    plot::Layer against = trials;
    against.x = model_cache().factors()[variables_[j].factor].name;
    figure_set.figures.push_back({result + " against " + against.x, {against}, {.unit = variables_[j].unit}});
  }
}

Document IterativeStudy::best_scenario(const Results& results) const {
  std::vector<double> point = model_cache().origin();
  for (std::size_t j = variables_.size(); j-- > 0;)
    point[variables_[j].factor] = results.values[j].value.value_or(not_a_number);
  Document best = model_cache().with_settings(whole_, point);
  Json& study = *best.root.find("study");
  study.erase("optimize");
  study.erase("fit");
  if (study.keys().empty()) best.root.erase("study");
  if (Json* output = best.root.find("output")) {
    for (const char* file : {"table", "summary", "events"}) output->erase(file);
  }
  for (const char* key : {"output", "expect"}) {
    if (const Json* part = best.root.find(key); part != nullptr && part->keys().empty()) best.root.erase(key);
  }
  return best;
}

}  // namespace simrun::study
