#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "run/model.hpp"

namespace simrun {

/// One entry of `expect`.
struct Expectation {
  std::size_t result = 0;
  std::optional<double> near{};
  double slack = 0;
  double least = -infinity;
  double most = infinity;

  bool is_met_by(double value) const {
    return std::isfinite(value) && value >= least && value <= most && (!near || std::abs(value - *near) <= slack);
  }
  Check check(const Result& found) const;
};

Field expect_field();

std::vector<Expectation> read_expectations(Reader& reader, const Entry& expect, const std::vector<Named>& results);

}  // namespace simrun
