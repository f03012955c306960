#pragma once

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

  Check check(const Result& found) const;
};

Field expect_field();

std::vector<Expectation> read_expectations(Reader& reader, const Entry& expect, const std::vector<Named>& results);

}  // namespace simrun
