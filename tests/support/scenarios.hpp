#pragma once

#include <string>
#include <vector>

#include "sim/execution.hpp"
#include "simrun/scenario.hpp"
#include "support/namespaces.hpp"

namespace simrun::tests {

/// A table, kept in memory.
struct Rows final : Sink {
  void begin(const std::vector<ColumnInfo>& given) override { headings = given; }
  void row(std::span<const double> cells) override { rows.emplace_back(cells.begin(), cells.end()); }
  void end() override {}

  std::vector<std::string> header() const;
  std::vector<double> column(const std::string& name) const;

  std::vector<ColumnInfo> headings;
  std::vector<std::vector<double>> rows;
};

struct Outcome {
  /// NaN for a result with no value.
  double operator[](const std::string& name) const { return results.at(name).value_or(not_a_number); }
  std::vector<std::string> warning_codes() const;

  bool complete = false;
  Results results;
  Stats stats;
  Rows table;
  Rows events;
};

/// Runs a scenario's text to its end. Each setting is PATH=VALUE. Throws `InputError` if the scenario is bad.
Outcome run(const std::string& scenario, const std::vector<std::string>& settings = {});
/// The same, for runs whose table would be too long to keep.
Outcome run_without_tables(const std::string& scenario, const std::vector<std::string>& settings = {});

/// The message with which a scenario is refused, or "accepted".
std::string refusal(const std::string& scenario, const std::vector<std::string>& settings = {});

/// What `simrun new` would print.
Scenario sample_of(const ModelType& model);

}  // namespace simrun::tests
