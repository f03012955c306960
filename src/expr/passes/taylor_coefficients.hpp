#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>
#include <utility>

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
  /// The sums over j of a_j b_{k-j}, for one k after another. The inner terms are those with 0 < j < k.
  struct Convolution {
    enum class Kind : std::uint8_t {
      product,
      square,      ///< only the terms with 2 j < k
      power,       ///< each times (exponent j - (k - j))/k
      derivative,  ///< with (j + 1) a_{j+1} for a_j
    };

    Kind kind = Kind::product;
    Expr a;  ///< the factor that others are likelier to share
    Expr b;
    double exponent = 0;
    std::size_t next_order = 0;
    Expr next_inner_sum{};  ///< if it is made already
  };

  /// `of_variable(variable, k)` is asked for only once coefficient k of an expression that reads it is.
  ///
  /// `of_inner_terms`, if given, is asked once for each convolution, and stands for the sum of its inner terms at some
  /// order. Coefficient 1 then stands for that order, whichever it is. For `derivative`, the terms are j a_j b_{k-j}/k.
  explicit TaylorCoefficients(std::function<Expr(Expr, std::size_t)> of_variable,
                              std::function<Expr(const Convolution&)> of_inner_terms = {})
      : of_variable_(std::move(of_variable)), of_inner_terms_(std::move(of_inner_terms)) {}

  Expr operator()(Expr y, std::size_t k);

  /// Call it between orders, for faster code with the same values. Code runs in the order in which it was made, so this
  /// makes the inner terms of several convolutions in turn: they share their loads, and no sum waits for its last term.
  void interleave_next_order();

 private:
  /// A run-constant multiple of base^exponent.
  struct Power {
    Expr base;
    double exponent = 1;
  };

  static Power as_power(Expr y, int depth = 0);
  Expr next(Expr y, std::size_t k);
  Expr value_of(Expr y);
  Expr term(const Convolution& convolution, std::size_t j, std::size_t k, Expr sum);
  Exprs inner_sums(std::span<Convolution* const> group);
  Expr inner_sum(const Convolution& convolution, std::size_t k);
  Expr product(Expr a, Expr b, std::size_t k);
  Expr quotient(Expr y, std::size_t k);
  Expr power(Expr y, const Power& form, std::size_t k);
  Expr by_chain_rule(Expr y, std::size_t k);

  std::function<Expr(Expr, std::size_t)> of_variable_;
  std::function<Expr(const Convolution&)> of_inner_terms_;
  std::unordered_map<NodeId, Exprs> series_;
  std::map<std::tuple<NodeId, NodeId, Convolution::Kind>, Convolution> convolutions_;
};

}  // namespace simrun::expr
