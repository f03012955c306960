#include "output/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/text.hpp"
#include "output/result_table_text.hpp"
#include "sim/listed_results.hpp"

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

/// Writes the value of one of the summary's keys as `to_text` would, but without holding all its members at once.
class ObjectWriter {
 public:
  explicit ObjectWriter(const TextWriter& write) : write_(write) {}

  /// `key` has its quotes.
  void add(std::string_view key, std::string_view value) {
    constexpr std::size_t block_size = 1U << 15U;
    if (length_ <= longest_line) line_.append(length_ == 0 ? "" : ", ").append(key).append(": ").append(value);
    lines_.append(length_ == 0 ? "{\n    " : ",\n    ").append(key).append(": ").append(value);
    length_ += key.size() + value.size() + 4;
    if (lines_.size() < block_size) return;
    write_(lines_);
    lines_.clear();
  }

  void close() { write_(length_ > longest_line ? lines_ + "\n  }" : "{" + line_ + "}"); }

 private:
  static constexpr std::size_t longest_line = 80;

  const TextWriter& write_;
  std::string line_;  ///< these are the two layouts
  std::string lines_;
  std::size_t length_ = 0;
};

/// The values of the kept results, or else the units of those that have one.
void write_results(const Execution& execution, bool are_units, const TextWriter& write) {
  std::array<char, max_number_length> digits{};
  const auto number = [&](double value) -> std::string_view {
    return std::isfinite(value) ? std::string_view(digits.data(), write_number(digits.data(), value)) : "null";
  };
  ObjectWriter object(write);
  std::unordered_set<std::string_view> written;
  visit_results(execution, ResultChoice::kept, [&](const Result& result, const WholeArray* array) {
    if ((are_units && result.unit.empty()) || !written.insert(result.name).second) return;
    if (array == nullptr)
      return object.add(json_string(result.name),
                        are_units ? json_string(result.unit) : number(result.value.value_or(not_a_number)));
    ElementResults elements(execution, *array, "\"");
    for (const double value : elements.values()) {
      const auto [key, unit] = elements.next_name_and_unit();
      if (!are_units) object.add(key, number(value));
      if (are_units && !unit.empty()) object.add(key, json_string(unit));
    }
  });
  object.close();
}

/// Each line starts with a line break.
std::string list_of_results(const Execution& execution) {
  constexpr std::size_t max_lines = 24;
  const auto& kept = execution.compiled().kept_results;
  const auto [values, final_count, left_out] = listed_results(execution, ResultChoice::kept, 3 * max_lines);
  const OutputSchema& schema = execution.compiled().model->output_schema();
  const ResultTable* table =
      execution.state() == Execution::State::complete && !kept ? schema.result_table.get() : nullptr;
  const std::size_t finals = table != nullptr || kept ? 0 : final_count;
  std::vector<ResultLine> lines =
      execution.state() == Execution::State::complete
          ? result_lines(execution.compiled(),
                         std::span(values).subspan(table != nullptr ? table->result_count : finals))
          : std::vector<ResultLine>{};
  const std::size_t all = finals + lines.size() + (finals > 0 || !lines.empty() ? left_out : 0);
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

void write_summary(const Execution& execution, const Json& verification, const TextWriter& write) {
  const Results& results = execution.results();
  Json warnings = Json::array();
  for (const Warning& warning : results.warnings)
    warnings.append(Json::object({{"code", Json(warning.code)}, {"message", Json(warning.message)}}));
  Json checks = Json::array();
  for (const Check& check : results.checks) {
    checks.append(Json::object(
        {{"name", Json(check.name)}, {"passed", Json::boolean(check.passed)}, {"message", Json(check.message)}}));
  }

  write("{\n  \"status\": " + json_string(status_name(execution.state())));
  write(",\n  \"stop_reason\": " + (results.stop_reason.empty() ? "null" : json_string(results.stop_reason)));
  if (!results.error.empty()) write(",\n  \"error\": " + json_string(results.error));
  write(",\n  \"results\": ");
  write_results(execution, false, write);
  write(",\n  \"units\": ");
  write_results(execution, true, write);

  Json summary = Json::object();
  summary.set("warnings", std::move(warnings));
  summary.set("checks", std::move(checks));
  if (!results.notes.empty()) {
    Json& notes = summary.set("notes", Json::array());
    for (const std::string& note : results.notes) notes.append(Json(note));
  }
  if (!verification.is(Json::Type::null)) summary.set("verification", verification);
  summary.set("stats", stats_json(execution.stats()));
  summary.set("provenance", Json::object({{"simrun", Json(version())}, {"seed", Json(execution.compiled().seed)}}));
  // The members that remain go on from the others, in place of an opening brace.
  write("," + to_text(summary).substr(1) + "\n");
}

std::string summary_json(const Execution& execution, const Json& verification) {
  std::string text;
  write_summary(execution, verification, [&](std::string_view part) { text += part; });
  return text;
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
