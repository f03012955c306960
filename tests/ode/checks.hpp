#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "support/scenarios.hpp"

namespace simrun::tests {

using Settings = std::vector<std::string>;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline constexpr double half_turn = std::numbers::pi;
inline constexpr double standard_gravity = 9.80665;

template <class Value>
std::string setting(const std::string& path, const Value& value) {
  return fmt::format("{}={}", path, value);
}

inline Settings fixed(const std::string& method, double step) {
  return {setting("integrator.method", method), setting("integrator.step", step)};
}

/// An `equations` scenario with these keys in its model, and `rest` beside the model.
inline std::string equations(const std::string& model, double stop, const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "equations", {}}}, "time": {{"stop": {}}}, {}}})", model, stop, rest);
}

/// A run that must reach its end.
inline Outcome solved(const std::string& scenario, const Settings& settings = {}) {
  Outcome outcome = run(scenario, settings);
  EXPECT_TRUE(outcome.complete) << outcome.results.error;
  return outcome;
}

/// Why a run fails.
inline std::string failure(const std::string& scenario, const Settings& settings = {}) {
  const Outcome outcome = run_without_tables(scenario, settings);
  return outcome.complete ? "it completed" : outcome.results.error;
}

/// The largest distance of a column from a function of the first column.
template <class Exact>
double worst_error(const Outcome& outcome, const std::string& column, const Exact& exact) {
  const std::vector<double> values = outcome.table.column(column);
  double worst = values.empty() ? infinity : 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const double error = std::abs(values[k] - exact(outcome.table.rows[k][0]));
    worst = std::isnan(error) ? infinity : std::max(worst, error);
  }
  return worst;
}

inline auto all_near(const std::vector<double>& expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

/// Random numbers that are the same with every standard library.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : engine_(seed) {}
  double between(double low, double high) {
    return std::lerp(low, high, std::ldexp(static_cast<double>(engine_() >> 11U), -53));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace simrun::tests
