#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "core/math/simd.hpp"
#include "ode/rhs.hpp"

namespace simrun::ode {

/// Taylor coefficients by a loop over the orders, for equations whose unrolled code would outgrow the CPU's caches.
///
/// At any order k >= 1, each coefficient is the same linear function of the states' coefficients k and of the inner
/// sums of the convolutions, so one kernel serves every order. The inner sums all have the form
///
///   sum_{j=1..k-1} (slope j/k + intercept) a_j b_{k-j},
///
/// and are taken four at a time. A square needs only half of its terms, and a plain product no weights.
class TaylorLoopCode {
 public:
  /// False for small equations, and for a function whose derivatives never repeat, such as x^y.
  static bool suits(const Rhs& rhs);

  explicit TaylorLoopCode(const Rhs& rhs);

  /// Roughly, in operations of compiled code.
  std::size_t cost(std::size_t order) const;

 private:
  friend class TaylorLoop;

  /// A row of the table holds one order: each a, each b but those of the squares, and the states' next coefficients.
  std::size_t b_offset(std::size_t sum) const { return sum < squares_ ? sum : sum + slopes_.size() - squares_; }
  std::size_t states_offset() const { return 2 * slopes_.size() - squares_; }

  std::size_t n_;
  std::size_t squares_ = 0;                  ///< they come first, and are padded to whole registers
  std::size_t first_weighted_ = 0;           ///< plain products come before it, likewise padded
  std::vector<double> slopes_, intercepts_;  ///< of each sum, also padded
  std::unique_ptr<Kernel> invariants_;       ///< from the time, states and branches: what no order changes
  std::unique_ptr<Kernel> next_order_;       ///< from those, the sums and the states' coefficients: a row
};

/// One run's use of that code, which must outlive it.
class TaylorLoop {
 public:
  TaylorLoop(const TaylorLoopCode& code, std::size_t order, std::span<const double> parameters);

  const TaylorLoopCode& code() const { return code_; }

  /// `coefficients` has x_1 of every state, for time in units of `unit`. It gets x_2 after them, and so on.
  void expand(double t, double unit, const double* state, const double* branches, double* coefficients);

 private:
  double* row(std::size_t k) { return table_.front().data() + (k - 1) * row_length_; }
  void sum_inner_terms(std::size_t k);

  const TaylorLoopCode& code_;
  std::size_t order_;
  std::size_t row_length_;
  Evaluator invariants_;
  Evaluator next_order_;
  std::vector<double> invariant_values_;
  std::vector<double> inputs_;
  std::vector<SimdPack> table_;
};

}  // namespace simrun::ode
