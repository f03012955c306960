#pragma once

#include <span>
#include <vector>

#include "expr/eval/kernel.hpp"
#include "observe/output_schema.hpp"

namespace simrun::observe {

/// A measure that is worked out from other results.
class ResultFormula {
 public:
  explicit ResultFormula(Expr expression);

  /// NaN if any result that it reads has no value.
  double operator()(std::span<const double> results, std::span<const double> parameters) const;
  bool has_inputs(std::span<const double> results) const;

 private:
  Kernel kernel_;
  std::vector<std::uint32_t> inputs_;
};

/// Reads the formulas among `measures`, and adds them to `results`. Also checks the names of all the measures.
std::vector<ResultFormula> read_formulas(BuildContext& reader, const ConfigNode& measures, const OutputSchema& schema,
                                         std::vector<OutputVariable>& results);

}  // namespace simrun::observe
