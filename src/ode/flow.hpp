#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "expr/kernel.hpp"
#include "ode/cache.hpp"
#include "ode/sparse_lu.hpp"
#include "ode/system.hpp"

namespace simrun {

struct Jacobian {
  SparsePattern pattern;
  /// The entries in the pattern's order, then each equation's derivative by time. One that is infinite at a point,
  /// as that of sqrt(h) at 0, counts as 0 there: the error control of the method copes with the rest.
  Exprs entries;
};

/// A smooth right-hand side, with its switches held, and all that is compiled from it.
class Flow {
 public:
  Flow(Graph& graph, Exprs derivatives);

  std::size_t size() const { return derivatives_.size(); }
  const Exprs& derivatives() const { return derivatives_; }
  /// The derivatives as steppers evaluate them.
  const Tape& tape() const { return tape_; }
  const Kernel& kernel() const;

  const Jacobian& jacobian() const;
  const Kernel& jacobian_kernel() const;
  const LuPlan& lu_plan() const;

  Cache cache;

 private:
  Exprs derivatives_;
  Tape tape_;
};

/// Evaluates a flow on numbers.
class NumericFlow {
 public:
  NumericFlow(const Flow& flow, std::span<const double> parameters, const double* pieces)
      : flow_(flow), parameters_(parameters), pieces_(pieces) {}

  void derivative(double t, const double* x, double* out) {
    if (!derivative_) derivative_.emplace(flow_.kernel(), parameters_);
    (*derivative_)(&t, x, pieces_, out);
  }

  void jacobian(double t, const double* x, double* out) {
    if (!jacobian_) jacobian_.emplace(flow_.jacobian_kernel(), parameters_);
    (*jacobian_)(&t, x, pieces_, out);
  }

 private:
  const Flow& flow_;
  std::span<const double> parameters_;
  const double* pieces_;
  std::optional<Evaluator> derivative_;
  std::optional<Evaluator> jacobian_;
};

/// Evaluates a flow on expressions, by copying it into the graph of a step.
class SymbolicFlow {
 public:
  explicit SymbolicFlow(const Flow& flow) : flow_(flow) {}

  void derivative(Expr t, const Expr* x, Expr* out) const { copy(flow_.tape(), t, x, out); }
  void jacobian(Expr t, const Expr* x, Expr* out) const { copy(t.graph().tape(flow_.jacobian().entries), t, x, out); }

 private:
  void copy(const Tape& tape, Expr t, const Expr* x, Expr* out) const;

  const Flow& flow_;
};

}  // namespace simrun
