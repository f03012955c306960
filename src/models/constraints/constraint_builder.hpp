#pragma once

#include <memory>
#include <string>

#include "ode/constraints/implicit_equations.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models {

/// Gives a `GraphModelBuilder` unknowns, constraints and `der`, a steady start, and the scenario's `analysis`.
class ConstraintBuilder {
 public:
  /// Make it after the scope's `on_delay` is set, and before any expression is read. It adds `der` to the scope.
  ConstraintBuilder(BuildContext& reader, ConfigNode scenario, GraphModelBuilder& model);
  ConstraintBuilder(const ConstraintBuilder&) = delete;
  ConstraintBuilder& operator=(const ConstraintBuilder&) = delete;

  /// Makes a state algebraic. Its initial value is then a guess.
  void mark_unknown(Expr state) { implicit_.unknowns.push_back(state.node().address().index); }
  /// Says that a state has no derivative of its own. The constraints settle it, unless events set the state.
  void leave_derivative(Expr state) { implicit_.without_derivative.push_back(state.node().address().index); }
  /// `name` is for messages.
  void add_constraint(std::string name, Expr residual) { implicit_.constraints.push_back({std::move(name), residual}); }
  /// The time derivative of an expression. Throws `TextError`.
  Expr der(Expr subject);
  void start_steady() { starts_steady_ = true; }

  /// True if it will check for itself that something changes each state.
  bool has_constraints() const { return !implicit_.unknowns.empty() || !implicit_.constraints.empty(); }
  const std::vector<std::uint32_t>& unknowns() const { return implicit_.unknowns; }

  /// In place of the builder's own.
  std::unique_ptr<Model> build();

 private:
  Expr delayed(Expr subject, double lag);
  bool reads_derivative(Expr subject) const;
  void check_method() const;
  void lower();

  BuildContext& reader_;
  ConfigNode scenario_;
  GraphModelBuilder& model_;
  std::function<Expr(Expr, double)> delay_in_time_;
  ImplicitEquations implicit_;
  bool starts_steady_ = false;
  bool is_lowered_ = false;
};

}  // namespace simrun::models
