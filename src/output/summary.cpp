#include "output/summary.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "output/result_table_text.hpp"

namespace simrun::output {
namespace {

std::string status_name(Execution::State state) {
  if (state == Execution::State::complete) return "complete";
  return state == Execution::State::failed ? "failed" : "interrupted";
}

Json count(std::uint64_t value) { return Json(static_cast<double>(value)); }

Json stats_json(const Stats& stats) {
  Json methods = Json::object();
  for (const auto& [name, steps] : stats.steps_by_method) {
    if (steps > 0) methods.set(name, count(steps));
  }
  return Json::object({{"steps", count(stats.steps)},
                       {"rejected", count(stats.rejected)},
                       {"evaluations", count(stats.evaluations)},
                       {"jacobians", count(stats.jacobians)},
                       {"methods", methods}});
}

std::string first_line(const Execution& execution) {
  const std::string& reason = execution.results().stop_reason;
  std::vector<std::string> methods;
  for (const auto& [name, steps] : execution.stats().steps_by_method) {
    if (steps > 0) methods.push_back(name);
  }
  const std::uint64_t steps = execution.stats().steps;
  return fmt::format("{}{}{} after {} step{}{}",
                     execution.compiled().title.empty() ? "" : printable(execution.compiled().title) + ": ",
                     status_name(execution.state()), reason.empty() ? "" : " (" + reason + ")", steps,
                     steps == 1 ? "" : "s", methods.empty() ? "" : " of " + listed(methods));
}

std::vector<Result> kept_results(const Execution& execution, const std::vector<std::size_t>& positions) {
  std::vector<Result> kept;
  for (const std::size_t position : positions) {
    if (position < execution.results().values.size()) kept.push_back(execution.results().values[position]);
  }
  return kept;
}

/// Each line starts with a line break.
std::string list_of_results(const Execution& execution) {
  constexpr std::size_t max_lines = 24;
  const auto& kept = execution.compiled().kept_results;
  const std::vector<Result>& values = kept ? kept_results(execution, *kept) : execution.results().values;
  const OutputSchema& schema = execution.compiled().model->output_schema();
  const ResultTable* table =
      execution.state() == Execution::State::complete && !kept ? schema.result_table.get() : nullptr;
  const std::size_t finals = table != nullptr || kept ? 0 : schema.columns.size();
  std::vector<ResultLine> lines =
      execution.state() == Execution::State::complete
          ? result_lines(execution.compiled(),
                         std::span(values).subspan(table != nullptr ? table->result_count : finals))
          : std::vector<ResultLine>{};
  const std::size_t all = finals + lines.size();
  // The final values give way to the results that someone asked for by name.
  if (all <= max_lines || lines.size() < max_lines / 2) {
    const std::vector<ResultLine> first =
        result_lines(execution.compiled(), std::span(values).first(std::min(finals, max_lines - lines.size())));
    lines.insert(lines.begin(), first.begin(), first.end());
  }
  lines.resize(std::min(lines.size(), 3 * max_lines));
  std::size_t width = 0;
  for (const ResultLine& line : lines) width = std::max(width, character_count(line.name));
  const auto unit_of = [&](const std::string& name) { return execution.compiled().presentation.unit_of(name); };
  std::string text = table != nullptr ? result_table_text(*table, execution.results(), unit_of) : "";
  for (const ResultLine& line : lines)
    text += fmt::format("\n  {}{}  {}", line.name, std::string(width - character_count(line.name), ' '), line.value);
  if (lines.size() < all) text += fmt::format("\n  ({} more in --summary)", all - lines.size());
  return text;
}

}  // namespace

const char* version() { return SIMRUN_VERSION; }

std::string summary_json(const Execution& execution, const Json& verification) {
  const Results& results = execution.results();
  Json values = Json::object();
  Json units = Json::object();
  const auto& kept = execution.compiled().kept_results;
  for (const Result& result : kept ? kept_results(execution, *kept) : results.values) {
    values.set(result.name, Json(result.value.value_or(not_a_number)));
    if (!result.unit.empty()) units.set(result.name, Json(result.unit));
  }
  Json warnings = Json::array();
  for (const Warning& warning : results.warnings)
    warnings.append(Json::object({{"code", Json(warning.code)}, {"message", Json(warning.message)}}));
  Json checks = Json::array();
  for (const Check& check : results.checks) {
    checks.append(Json::object(
        {{"name", Json(check.name)}, {"passed", Json::boolean(check.passed)}, {"message", Json(check.message)}}));
  }

  Json summary = Json::object();
  summary.set("status", Json(status_name(execution.state())));
  summary.set("stop_reason", results.stop_reason.empty() ? Json() : Json(results.stop_reason));
  if (!results.error.empty()) summary.set("error", Json(results.error));
  summary.set("results", std::move(values));
  summary.set("units", std::move(units));
  summary.set("warnings", std::move(warnings));
  summary.set("checks", std::move(checks));
  if (!results.notes.empty()) {
    Json& notes = summary.set("notes", Json::array());
    for (const std::string& note : results.notes) notes.append(Json(note));
  }
  if (!verification.is(Json::Type::null)) summary.set("verification", verification);
  summary.set("stats", stats_json(execution.stats()));
  summary.set("provenance", Json::object({{"simrun", Json(version())}, {"seed", Json(execution.compiled().seed)}}));
  return to_text(summary) + "\n";
}

std::vector<ResultLine> result_lines(const CompiledScenario& compiled, std::span<const Result> results) {
  std::vector<ResultLine> lines;
  for (const Result& in_si : results) {
    const Result result = compiled.presentation.shown(in_si);
    const bool is_low =
        result.name.ends_with("ci_low") && !lines.empty() && result.name.starts_with(lines.back().name + ".");
    const bool is_high =
        result.name.ends_with("ci_high") && !lines.empty() && result.name.starts_with(lines.back().name + ".");
    if (is_low || is_high) {
      if (result.value)
        lines.back().value +=
            fmt::format(fmt::runtime(is_low ? "  (95%: {}" : " to {})"), rounded_text(*result.value, 4));
    } else {
      lines.push_back({result.name, result.value
                                        ? std::string(trimmed(rounded_text(*result.value, 8) + " " + result.unit))
                                        : "none"});
    }
  }
  return lines;
}

std::string explanation(const Execution& execution) {
  const CompiledScenario& compiled = execution.compiled();
  Results results = execution.results();
  // A search compares its best values with their bounds, and gives them in both units itself.
  for (Result& result : results.values) {
    if (!result.name.starts_with("best.")) result = compiled.presentation.shown(std::move(result));
  }
  return execution.options().range ? compiled.model->format_partial_summary(results)
                                   : compiled.model->format_summary(results);
}

std::string readable_summary(const Execution& execution) {
  const Results& results = execution.results();
  const std::string explained = explanation(execution);
  std::string text = first_line(execution);
  if (explained.empty()) text += list_of_results(execution);
  if (execution.state() != Execution::State::interrupted) text += explained;
  for (const std::string& note : results.notes) text += "\nnote: " + printable(note);
  if (!results.checks.empty())
    text += fmt::format("\n{} of {} checks passed", std::ranges::count(results.checks, true, &Check::passed),
                        results.checks.size());
  return text;
}

}  // namespace simrun::output
