#include "api/verify/verification_summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace simrun::api {
namespace {

constexpr std::size_t max_lines = 24;

using Line = std::array<std::string, 4>;

/// An estimate has no more than two digits of its own.
Json error_json(double error) { return Json(parse_number(rounded_text(error, 2)).value_or(not_a_number)); }

Line line_of(const ErrorEstimate& estimate) {
  const Result& result = estimate.result;
  const std::string value =
      result.value ? rounded_text(*result.value, std::max(estimate.digits + 1, 3)) + " " + result.unit : "none";
  if (estimate.error == 0.0) return {result.name, value, "0", "all"};
  return {result.name, value, estimate.error ? rounded_text(*estimate.error, 2) : "unknown",
          std::to_string(estimate.digits)};
}

std::string aligned(const std::vector<Line>& lines) {
  std::array<std::size_t, 4> widths{};
  for (const Line& line : lines) {
    for (std::size_t k = 0; k < line.size(); ++k) widths[k] = std::max(widths[k], character_count(line[k]));
  }
  std::string text;
  for (const Line& line : lines) {
    text += "\n  ";
    for (std::size_t k = 0; k + 1 < line.size(); ++k)
      text += line[k] + std::string(widths[k] + 2 - character_count(line[k]), ' ');
    text += line.back();
  }
  return text;
}

}  // namespace

Json verification_json(const Verification& verification) {
  Json results = Json::object();
  for (const ErrorEstimate& estimate : verification.estimates) {
    results.set(estimate.result.name, Json::object({{"error", error_json(estimate.error.value_or(not_a_number))},
                                                    {"digits", Json(static_cast<double>(estimate.digits))}}));
  }
  Json columns = Json::object();
  for (const ColumnError& column : verification.table.columns)
    columns.set(column.name, Json::object({{"error", error_json(column.error)}}));
  Json fragile = Json::array();
  for (const std::string& name : verification.marginal_checks) fragile.append(Json(name));
  return Json::object({{"estimated", Json::boolean(verification.was_made)},
                       {"method", Json(verification.method)},
                       {"results", std::move(results)},
                       {"columns", std::move(columns)},
                       {"wrong_from", Json(verification.table.wrong_from.value_or(not_a_number))},
                       {"fragile_checks", std::move(fragile)}});
}

std::string readable_verification(const Verification& verification) {
  std::string text = printable(verification.method);
  if (verification.estimates.empty()) return text;
  std::vector<ErrorEstimate> shown = verification.estimates;
  // The final values give way to the results that someone asked for by name.
  if (shown.size() > max_lines) {
    std::ranges::stable_partition(shown,
                                  [](const ErrorEstimate& each) { return !each.result.name.starts_with("final."); });
    shown.resize(max_lines);
  }
  std::vector<Line> lines{{"result", "value", "error", "digits"}};
  for (const ErrorEstimate& estimate : shown) lines.push_back(line_of(estimate));
  text += aligned(lines);
  if (const std::size_t more = verification.estimates.size() - shown.size(); more > 0)
    text += fmt::format("\n  ({} more in --summary)", more);
  return text;
}

}  // namespace simrun::api
