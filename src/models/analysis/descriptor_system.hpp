#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/eval/ball_arithmetic.hpp"
#include "expr/eval/kernel.hpp"
#include "models/analysis/matrices/matrices.hpp"
#include "ode/code_cache.hpp"
#include "ode/constraints/implicit_equations.hpp"

namespace simrun::models {

using RealVector = std::vector<double>;

/// A model as d/dt G(v) = F(v), with the time held still. A row whose G is constant is a constraint.
///
/// The variables v are the states and unknowns, then the value y of each `der` and `delay`. The row of der(E) has G = E
/// and F = y. That of delay(E, T) has G = T y and F = E - y: a lag, with the delay's steady state and conserved totals.
class DescriptorSystem {
 public:
  struct Delay {
    std::uint32_t row;
    std::uint32_t variable;
    double lag;
  };

  /// `outputs` are further expressions to evaluate. If there is an `input`, a node of the graph, a small change of it
  /// is one more column of the Jacobians. Throws `TextError` if the equations do not match the variables.
  DescriptorSystem(const System& system, const ImplicitEquations& implicit, Expr time, Exprs outputs = {},
                   Expr input = {});

  std::size_t size() const { return variable_names.size(); }

  std::vector<std::string> variable_names;
  std::vector<std::string> row_names;
  std::vector<bool> is_nonnegative;
  std::vector<Delay> delays;

 private:
  friend class DescriptorEvaluator;

  struct JacobianCode {
    MatrixEntries pattern;
    Kernel values;
  };

  void add_row(std::string name, Expr rate, Expr store);
  static JacobianCode differentiate(std::span<const Expr> rows);

  Exprs rates_;   ///< F
  Exprs stores_;  ///< G
  Exprs outputs_;
  Exprs initial_;
  CodeCache cache_;
};

/// One run's use of a descriptor system, which must outlive it.
class DescriptorEvaluator {
 public:
  DescriptorEvaluator(const DescriptorSystem& of, std::span<const double> values);

  /// The rates of change of everything, for those of the variables and of the graph's parameters.
  struct Tangent {
    RealVector rates;
    RealVector spent;  ///< of G(initial) - G(v)
    RealVector outputs;
  };

  RealVector initial() const;
  RealVector rates(const RealVector& v) { return evaluate(rates_, v); }
  RealVector stores(const RealVector& v) { return evaluate(stores_, v); }
  RealVector outputs(const RealVector& v) const;
  /// F, with its rounding, where each variable may be off by its radius.
  std::vector<Ball> rate_bounds(const RealVector& v, const RealVector& radii);
  MatrixEntries rate_jacobian(const RealVector& v) { return jacobian(rate_code_, rate_slopes_, v); }
  MatrixEntries store_jacobian(const RealVector& v) { return jacobian(store_code_, store_stages_, v); }
  /// Its one row is 0.
  MatrixEntries output_jacobian(std::size_t output, const RealVector& v) const;
  Tangent tangent(const RealVector& v, const RealVector& of_variables, const RealVector& of_parameters) const;

  const DescriptorSystem& system;
  std::span<const double> parameters;

 private:
  /// The input's change follows the variables, and is 0.
  static RealVector evaluate(Evaluator& code, RealVector v);
  static MatrixEntries jacobian(const DescriptorSystem::JacobianCode& code, Evaluator& partials, const RealVector& v);
  const Kernel& kernel_of(const Exprs& roots) const;
  const DescriptorSystem::JacobianCode& jacobian_of(std::span<const Expr> rows) const;

  const DescriptorSystem::JacobianCode& rate_code_;
  const DescriptorSystem::JacobianCode& store_code_;
  Evaluator rates_, stores_, rate_slopes_, store_stages_;
  BallEvaluator bounds_;
};

}  // namespace simrun::models
