#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/parse/typed_expr.hpp"
#include "scenario/json/json.hpp"

namespace simrun::study {

struct Setting {
  std::string path;
  Json value;
};

/// One level of a categorical factor: a method's name, a list, a whole variant.
struct FactorLevel {
  std::string label;
  std::vector<Setting> settings;
};

/// Something that a study varies.
struct Factor {
  std::string name;    ///< as the user wrote it
  std::string path{};  ///< from the top of the scenario
  Location location{};
  TypedExpr kind{};                    ///< the dimension of its values, and whether they come with units
  std::vector<FactorLevel> options{};  ///< if there are any, its value is a position among them

  bool is_count = false;

  /// The scenario overrides that give the factor this value.
  std::vector<Setting> settings(double value) const;
};

/// A point of the design: a value for each factor, in SI, and then the number of the replication.
/// NaN leaves a factor as the scenario has it.
using Point = std::span<const double>;

}  // namespace simrun::study
