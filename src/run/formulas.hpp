#pragma once

#include <span>
#include <vector>

#include "expr/kernel.hpp"
#include "run/model.hpp"

namespace simrun {

/// A measure that is worked out from other results.
class Formula {
 public:
  explicit Formula(Expr expression);

  /// NaN if any result that it reads has no value.
  double operator()(std::span<const double> results, std::span<const double> parameters) const;
  bool has_inputs(std::span<const double> results) const;

 private:
  Kernel kernel_;
  std::vector<std::uint32_t> inputs_;
};

/// Reads the formulas among `measures`, and adds them to `results`. Also checks the names of all the measures.
std::vector<Formula> read_formulas(Reader& reader, const Entry& measures, const Outline& outline,
                                   std::vector<Named>& results);

}  // namespace simrun
