#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "expr/eval/program.hpp"

/// Midpoint-radius arithmetic. If each variable x may be off by r(x), then each result y is off by at most r(y), as
/// long as every switch keeps the branch that it takes at the midpoint. So, unlike the width of an interval, a radius
/// does not grow across a jump. Adding each operation's own rounding makes it Wilkinson's running error bound.
namespace simrun::expr {

struct Ball {
  double value = 0;
  double radius = 0;  ///< infinite or NaN where there is no bound
};

/// Runs a program on balls, with rounding.
///
/// An argument that is outside its function's domain by no more than its radius is moved to the domain's edge, so the
/// root of -1e-20 ± 1e-12 is 0.
class BallEvaluator {
 public:
  /// The program must outlive it.
  BallEvaluator(const Program& program, std::span<const double> parameters);

  /// Makes it serve another run.
  void set_parameters(std::span<const double> parameters);

  /// The radius of what an `Op::delay_lookup` reads, from its handle and its value.
  using RecalledRadius = std::function<double(double, double)>;

  /// A buffer whose radii are null is exact.
  void evaluate(const Buffers& values, const Buffers& radii, const RecalledRadius& recalled_radius = {});
  /// Of assignment k, from the last evaluation.
  Ball result(std::size_t k = 0) const { return frame_[program_->stores[k].slot]; }

 private:
  const Program* program_;
  std::vector<double> run_constants_;
  std::vector<Ball> frame_;
};

/// Whether the result is not simply an operand, a whole number or a table's entry.
constexpr bool rounds(Op op) {
  return (op >= Op::sin && op <= Op::divide) || (op >= Op::mod && op <= Op::subtract_product) || op == Op::sqrt;
}

/// The radius of y = op(x), given those of x, without rounding.
Expr radius_of_operation(Op op, Expr y, const Operands& x, const Operands& radii);

/// The radii of `roots` as expressions, without rounding. A buffer with an empty span is exact.
Exprs radii_of(std::span<const Expr> roots, const std::array<std::span<const Expr>, buffer_count>& radii);

}  // namespace simrun::expr
