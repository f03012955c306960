#include "comparison.hpp"

#include <fmt/format.h>

#include <cmath>

#include "spellings.hpp"
#include "subprocess.hpp"

namespace reference {
namespace {

std::string value_text(std::optional<double> value) { return value ? fmt::format("{:.10g}", *value) : "null"; }

// Loops say when a scenario is beyond them: before the run, or by a warning of a measure that reads a slide.
bool is_refused_by_loops(const ProcessOutput& output) {
  const auto says = [&](const char* text) { return (output.err + output.out).find(text) != std::string::npos; };
  return says("loops do not take") || says("in loops, a column or a measure");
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
  const ProcessOutput output =
      run_process({simrun.path, "-", "--summary", "-", "--quiet"}, trial.to_run().dump(), simrun.timeout);
  if (output.timed_out) return Disagreement{Kind::failed, "timed out"};
  if (trial.transformation.kind == Transformation::Kind::as_loops && is_refused_by_loops(output)) {
    Trial unrolled = trial;
    unrolled.transformation.kind = Transformation::Kind::as_arrays;
    return compare(simrun, unrolled, expected);
  }
  const Json summary = Json::parse(output.out, nullptr, false);
  if (output.exit_code != 0 || !summary.contains("results"))
    return Disagreement{Kind::failed,
                        fmt::format("exit {}: {}", output.exit_code, output.err.substr(0, output.err.find('\n')))};

  const std::string detail = list_differences(summary["results"], transformed(expected, trial.transformation));
  std::string warnings;
  for (const Json& warning : summary.value("warnings", Json::array())) {
    const std::string code = warning.value("code", "");
    if (code != "stiff" || !trial.scenario.is_stiff) warnings += " [" + code + "]";
  }
  if (!warnings.empty()) return Disagreement{Kind::warned, (detail.empty() ? "the results agree" : detail) + warnings};
  if (detail.empty()) return {};
  return Disagreement{Kind::wrong, detail};
}

}  // namespace reference
