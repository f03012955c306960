#pragma once

#include <cstddef>
#include <functional>
#include <unordered_map>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// Taylor-mode automatic differentiation. If each variable is a series a(s) = sum a_k s^k, so is each expression y, and
/// y_k follows from lower coefficients by a convolution:
///
///   y = a b     y_k = sum_{j=0..k} a_j b_{k-j}
///   y = a / b   y_k = (a_k - sum_{j=1..k} b_j y_{k-j}) / b_0
///   y = a^e     y_k = sum_{j=1..k} (e j - (k - j)) a_j y_{k-j} / (k a_0)
///   y = g(a)    y_k = sum_{j=1..k} j a_j d_{k-j} / k,   where d = g'(a) is an expression too
///
/// A switch stays on the branch that it has at s = 0.
class TaylorCoefficients {
 public:
  /// `of_variable(variable, k)` is asked for only once coefficient k of an expression that reads it is.
  explicit TaylorCoefficients(std::function<Expr(Expr, std::size_t)> of_variable)
      : of_variable_(std::move(of_variable)) {}

  Expr operator()(Expr y, std::size_t k);

 private:
  /// A run-constant multiple of base^exponent.
  struct Power {
    Expr base;
    double exponent = 1;
  };

  static Power as_power(Expr y, int depth = 0);
  Expr next(Expr y, std::size_t k);
  Expr value_of(Expr y);
  Expr product(Expr a, Expr b, std::size_t k);
  Expr quotient(Expr y, std::size_t k);
  Expr power(Expr y, const Power& form, std::size_t k);
  Expr by_chain_rule(Expr y, std::size_t k);

  std::function<Expr(Expr, std::size_t)> of_variable_;
  std::unordered_map<NodeId, Exprs> series_;
};

}  // namespace simrun::expr
