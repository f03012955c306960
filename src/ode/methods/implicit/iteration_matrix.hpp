#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ode/rhs.hpp"

namespace simrun::ode {

/// From this `rtol` up, the Jacobian of an exponential can change by orders of magnitude within the tolerance.
constexpr double loose_rtol = 1e-4;

/// The matrix shift*I - J that an implicit method solves with. It is used as a `SymbolicLu` is.
///
/// A callback right-hand side of the second order has J = [0 I; K C]. Its positions are eliminated by hand, which
/// leaves shift*I - C - K/shift to factor, with half the rows and about an eighth of the work.
class IterationMatrix {
 public:
  /// It is made once for each right-hand side.
  static const IterationMatrix& of(const Rhs& rhs);

  std::size_t entry_count() const {
    return symbolic_lu().entry_count() + (condensed_ ? terms_.size() + condensed_count_ + 1 : 0);
  }
  std::size_t work() const { return symbolic_lu().work(); }

  template <class Number, class Real>
  void factor(Number shift, const Real* jacobian, Number* lu, Number* scratch) const {
    if (!condensed_) return symbolic_lu().factor(shift, jacobian, lu, scratch);
    // After the factors come the entries of K/shift and C, their sums, and 1/shift.
    Number* const terms = lu + symbolic_lu().entry_count();
    Number* const sums = terms + terms_.size();
    const Number per_shift = sums[condensed_count_] = 1.0 / shift;
    const Number zero = shift * 0.0;
    for (std::size_t p = 0; p < condensed_count_; ++p) sums[p] = zero;
    const Real* const entries = jacobian + symbolic_lu().size();
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      terms[k] = terms_[k].column < symbolic_lu().size() ? entries[k] * per_shift : entries[k] + zero;
      sums[terms_[k].entry_index] = sums[terms_[k].entry_index] + terms[k];
    }
    symbolic_lu().factor(shift, static_cast<const Number*>(sums), lu, scratch);
  }

  template <class Number>
  Number max_inverse_pivot(const Number* lu) const {
    return symbolic_lu().max_inverse_pivot(lu);
  }

  template <class Number>
  void solve(const Number* lu, Number* x) const {
    if (!condensed_) return symbolic_lu().solve(lu, x);
    const std::size_t half = symbolic_lu().size();
    const Number* const terms = lu + symbolic_lu().entry_count();
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      if (terms_[k].column < half) x[terms_[k].row] = x[terms_[k].row] + terms[k] * x[terms_[k].column];
    }
    symbolic_lu().solve(lu, x + half);
    const Number per_shift = lu[entry_count() - 1];
    for (std::size_t i = 0; i < half; ++i) x[i] = (x[i] + x[half + i]) * per_shift;
  }

 private:
  /// An entry of K or C.
  struct Term {
    std::uint32_t row;
    std::uint32_t column;
    std::uint32_t entry_index;  ///< in the condensed pattern
  };

  explicit IterationMatrix(const Rhs& rhs);
  const SymbolicLu& symbolic_lu() const { return condensed_ ? *condensed_ : *whole_; }

  const SymbolicLu* whole_ = nullptr;
  std::optional<SymbolicLu> condensed_;
  std::vector<Term> terms_;
  std::size_t condensed_count_ = 0;
};

}  // namespace simrun::ode
