#include "comparison.hpp"

#include <fmt/format.h>

#include <cmath>

#include "spellings.hpp"
#include "subprocess.hpp"

namespace reference {
namespace {

std::string value_text(std::optional<double> value) { return value ? fmt::format("{:.10g}", *value) : "null"; }

// Loops say when a scenario is beyond them: before the run, by a warning of a measure that reads a slide, or by a note.
bool is_refused_by_loops(const ProcessOutput& output) {
  const auto says = [&](const char* text) { return (output.err + output.out).find(text) != std::string::npos; };
  return says("loops do not take") || says("in loops, a column or a measure") || says("reach 0 were not located");
}

std::string list_differences(const Json& results, const Results& expected) {
  std::string list;
  for (const auto& [name, result] : expected) {
    const bool is_present = results.contains(name);
    std::optional<double> found;
    if (is_present && results[name].is_number()) found = results[name].get<double>();
    if (is_present &&
        (found && result.value ? std::abs(*found - *result.value) <= result.tolerance : found == result.value))
      continue;
    list += fmt::format("{}{} = {}, reference {}", list.empty() ? "" : "; ", name,
                        is_present ? value_text(found) : "missing", value_text(result.value));
  }
  return list;
}

std::optional<Disagreement> judge(const Trial& trial, const Json& results, const std::vector<std::string>& codes,
                                  const Results& expected) {
  using Kind = Disagreement::Kind;
  const std::string detail = list_differences(results, transformed(expected, trial.transformation));
  std::string warnings;
  for (const std::string& code : codes)
    if (code != "stiff" || !trial.scenario.is_stiff) warnings += " [" + code + "]";
  if (!warnings.empty()) return Disagreement{Kind::warned, (detail.empty() ? "the results agree" : detail) + warnings};
  if (detail.empty()) return {};
  return Disagreement{Kind::wrong, detail};
}

}  // namespace

const char* Disagreement::kind_name() const {
  if (kind == Kind::wrong) return "wrong";
  return kind == Kind::warned ? "warned" : "failed";
}

Results transformed(Results results, const Transformation& transformation) {
  for (auto& [name, result] : results) {
    if (!result.value) continue;
    if (is_time(result.quantity)) *result.value += transformation.shift;
    if (result.quantity != Quantity::state) continue;
    *result.value *= transformation.scale;
    result.tolerance *= transformation.scale;
  }
  if (transformation.kind < Transformation::Kind::as_part) return results;
  const auto rename =
      transformation.kind == Transformation::Kind::as_part ? result_name_in_part : result_name_in_arrays;
  Results renamed;
  for (const auto& [name, result] : results) renamed.emplace(rename(name), result);
  return renamed;
}

std::optional<Disagreement> compare(const Program& simrun, const Trial& trial, const Results& expected) {
  using Kind = Disagreement::Kind;
  const bool is_sweep = trial.transformation.kind == Transformation::Kind::as_sweep;
  std::vector<std::string> command = {simrun.path, "-", "--quiet", "--summary", "-"};
  if (is_sweep) command = {simrun.path, "-", "--quiet", "--format", "json", "--threads", "1"};
  const ProcessOutput output = run_process(command, trial.to_run().dump(), simrun.timeout);
  if (output.timed_out) return Disagreement{Kind::failed, "timed out"};
  if (trial.transformation.writes_loops(trial.scenario) && is_refused_by_loops(output)) {
    Trial unrolled = trial;
    unrolled.transformation.unrolls = true;
    return compare(simrun, unrolled, expected);
  }
  const Json answer = Json::parse(output.out, nullptr, false);
  if (output.exit_code != 0 || !(is_sweep ? answer.is_array() && !answer.empty() : answer.contains("results")))
    return Disagreement{Kind::failed,
                        fmt::format("exit {}: {}", output.exit_code, output.err.substr(0, output.err.find('\n')))};
  if (!is_sweep) {
    std::vector<std::string> warnings;
    for (const Json& warning : answer.value("warnings", Json::array())) warnings.push_back(warning.value("code", ""));
    return judge(trial, answer["results"], warnings, expected);
  }
  for (const Json& member : answer) {
    std::vector<std::string> warnings;
    if (member["warnings"].is_string()) warnings.push_back(member["warnings"]);
    if (auto disagreement = judge(trial, member, warnings, expected)) return disagreement;
  }
  return {};
}

}  // namespace reference
