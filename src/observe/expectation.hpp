#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "observe/output_schema.hpp"

namespace simrun::observe {

/// One entry of `expect`.
struct Expectation {
  std::size_t result = 0;
  std::optional<double> near{};
  double slack = 0;
  double min = -infinity;
  double max = infinity;
  std::string unit{};          ///< for its message; empty for SI
  bool is_difference = false;  ///< of two temperatures

  bool is_met_by(double value) const {
    return std::isfinite(value) && value >= min && value <= max && (!near || std::abs(value - *near) <= slack);
  }
  Check check(const Result& found) const;
  /// The least error in `value` that would make the check worthless: its slack, or the way to its nearest bound.
  double margin(double value) const;
};

FieldSchema expect_field();

/// A difference between two values of `subject`. In "0.5 degC", the scale's zero does not count.
double read_difference(BuildContext& reader, const ConfigNode& entry, const OutputVariable& subject);

/// One entry of `expect`. Throws `InputError`.
Expectation read_expectation(BuildContext& reader, const ConfigNode& entry, const std::vector<OutputVariable>& results);
std::vector<Expectation> read_expectations(BuildContext& reader, const ConfigNode& expect,
                                           const std::vector<OutputVariable>& results);

}  // namespace simrun::observe
