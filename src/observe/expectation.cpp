#include "observe/expectation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "observe/written_unit.hpp"
#include "scenario/schema/distributions.hpp"

namespace simrun::observe {

Expectation read_expectation(BuildContext& reader, const ConfigNode& entry,
                             const std::vector<OutputVariable>& results) {
  const auto result = std::ranges::find(results, entry.key(), &OutputVariable::name);
  if (result == results.end()) {
    const bool is_column = std::ranges::count(results, "final." + entry.key(), &OutputVariable::name) > 0;
    entry.fail("there is no result " + quote(entry.key()) +
               suggestion(is_column ? "final." + entry.key() : entry.key(), names_of(results)));
  }
  const auto bound = [&](const char* key) { return reader.bound(entry[key], result->term, result->name); };
  const bool has_slack = entry["abs"] || entry["rel"];
  if (entry.json().keys().empty())
    entry.fail("checks nothing; give 'near' with 'abs' or 'rel', or give 'min' or 'max'");
  if (entry["near"] && !has_slack) entry.fail(R"('near' needs 'abs' or 'rel'; for an exact match, write "abs": 0)");
  if (has_slack && !entry["near"]) entry.fail("'abs' and 'rel' need 'near'");

  Expectation expectation{static_cast<std::size_t>(result - results.begin())};
  if (entry["near"]) {
    const double near = bound("near");
    expectation.near = near;
    expectation.slack = reader.number_or(entry["rel"], 0) * std::abs(near);
  }
  if (entry["abs"]) expectation.slack += read_difference(reader, entry["abs"], *result);
  if (entry["min"]) expectation.min = bound("min");
  if (entry["max"]) expectation.max = bound("max");
  expectation.is_difference = is_temperature_difference(result->term);
  for (const char* key : {"max", "min", "near"}) {
    if (const std::string unit = entry[key] ? written_unit(entry[key].json()) : ""; !unit.empty())
      expectation.unit = unit;
  }
  if (expectation.min > expectation.max) entry["max"].fail("is below 'min', so no value could pass");
  return expectation;
}

Check Expectation::check(const Result& found) const {
  const auto with_unit = [&](double number) {
    // The last digits are those of the conversion.
    if (!unit.empty()) return rounded_text(in_unit(number, unit, is_difference), 14) + " " + unit;
    return exact_text(number) + (found.unit.empty() ? "" : " " + found.unit);
  };
  std::vector<std::string> wishes;
  if (near)
    wishes.push_back(fmt::format("within {} of {}", rounded_text(in_unit(slack, unit, true), 3), with_unit(*near)));
  if (min > -infinity) wishes.push_back("at least " + with_unit(min));
  if (max < infinity) wishes.push_back("at most " + with_unit(max));
  const bool passed = is_met_by(found.value.value_or(not_a_number));
  const std::string outcome = found.value ? "is " + with_unit(*found.value) : "has no value";
  return {found.name, passed, fmt::format("{} {}, and should be {}", found.name, outcome, listed(wishes))};
}

double Expectation::margin(double value) const {
  const double to_bound = std::min(std::abs(value - min), std::abs(value - max));
  return near ? std::min({to_bound, slack, std::abs(std::abs(value - *near) - slack)}) : to_bound;
}

double read_difference(BuildContext& reader, const ConfigNode& entry, const OutputVariable& subject) {
  return as_difference(reader.bound(entry, subject.term, subject.name), entry);
}

FieldSchema expect_field() {
  const FieldSchemas keys{
      field::value("near", std::nullopt, "The value that the result should have."),
      field::value("abs", std::nullopt, "How far from 'near' it may be.").between(0),
      field::value("rel", dimensions::none, "The same, as a share of 'near'. The two add up.").between(0),
      field::value("min", std::nullopt, "The least that it may be."),
      field::value("max", std::nullopt, "The most that it may be."),
  };
  return field::map("expect", field::object("", keys, ""),
                    "Checks on results, by name. If one fails, the exit code is 1.");
}

std::vector<Expectation> read_expectations(BuildContext& reader, const ConfigNode& expect,
                                           const std::vector<OutputVariable>& results) {
  std::vector<Expectation> all;
  for (const ConfigNode& entry : expect.items())
    reader.diagnostics.attempt([&] { all.push_back(read_expectation(reader, entry, results)); });
  return all;
}

}  // namespace simrun::observe
