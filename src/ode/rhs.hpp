#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "expr/eval/kernel.hpp"
#include "linalg/sparse_lu.hpp"
#include "ode/callback_rhs.hpp"
#include "ode/code_cache.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

struct Jacobian {
  SparsePattern pattern;
  /// The entries in the pattern's order, then each equation's derivative by time. One that is infinite at a point,
  /// as that of sqrt(h) at 0, counts as 0 there: the error control of the method copes with the rest.
  Exprs entries;

  /// How many numbers evaluating it gives. A callback right-hand side has no `entries` to count.
  std::size_t entry_count() const { return pattern.columns.size() + pattern.size(); }
};

/// A smooth right-hand side, with its switches frozen, and all that is compiled from it.
class Rhs {
 public:
  Rhs(Graph& graph, Exprs derivatives);
  /// It has no expressions and no kernels, so only `RhsEvaluator` can evaluate it. `code` must outlive it.
  Rhs(Graph& graph, CallbackRhs& code) : cache(graph), code_(&code) {}

  std::size_t size() const { return code_ != nullptr ? code_->size() : derivatives_.size(); }
  /// Null if the right-hand side is an expression graph.
  CallbackRhs* code() const { return code_; }
  const Exprs& derivatives() const { return derivatives_; }
  /// The derivatives as steppers evaluate them.
  const Tape& tape() const { return tape_; }
  const Kernel& kernel() const;

  const Jacobian& jacobian() const;
  const Kernel& jacobian_kernel() const;
  const SymbolicLu& symbolic_lu() const;

  CodeCache cache;

 private:
  Exprs derivatives_;
  Tape tape_;
  CallbackRhs* code_ = nullptr;
};

/// Evaluates a right-hand side on numbers.
class RhsEvaluator {
 public:
  RhsEvaluator(const Rhs& rhs, std::span<const double> parameters, const double* branches)
      : rhs_(rhs), parameters_(parameters), branches_(branches) {}

  const double* branches() const { return branches_; }
  /// Call it once the parameters have new values.
  void reload_parameters() {
    if (derivative_) derivative_->set_parameters(parameters_);
    if (jacobian_) jacobian_->set_parameters(parameters_);
  }

  void derivative(double t, const double* x, double* out) {
    if (rhs_.code() != nullptr) return rhs_.code()->derivative(t, x, out);
    if (!derivative_) derivative_.emplace(rhs_.kernel(), parameters_);
    (*derivative_)(&t, x, branches_, out);
  }

  void jacobian(double t, const double* x, double* out) {
    if (rhs_.code() != nullptr) return rhs_.code()->jacobian(t, x, out);
    if (!jacobian_) jacobian_.emplace(rhs_.jacobian_kernel(), parameters_);
    (*jacobian_)(&t, x, branches_, out);
  }

 private:
  const Rhs& rhs_;
  std::span<const double> parameters_;
  const double* branches_;
  std::optional<Evaluator> derivative_;
  std::optional<Evaluator> jacobian_;
};

/// Evaluates a right-hand side on expressions, by copying it into the graph of a step.
class RhsTracer {
 public:
  explicit RhsTracer(const Rhs& rhs) : rhs_(rhs) {}

  void derivative(Expr t, const Expr* x, Expr* out) const { copy(rhs_.tape(), t, x, out); }
  void jacobian(Expr t, const Expr* x, Expr* out) const { copy(t.graph().tape(rhs_.jacobian().entries), t, x, out); }

 private:
  void copy(const Tape& tape, Expr t, const Expr* x, Expr* out) const;

  const Rhs& rhs_;
};

}  // namespace simrun::ode
