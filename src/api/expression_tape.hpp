#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "expr/parse/typed_expr.hpp"
#include "simrun/expression.hpp"

namespace simrun::api {

/// One step in building a user's expressions. Its operands are the positions of earlier steps.
struct RecordedOp {
  enum class Kind : std::uint8_t { constant, time, parameter, state, operation, call };

  Kind kind = Kind::constant;
  std::string word{};  ///< the operator or the function
  std::vector<std::size_t> operands{};
  std::size_t index = 0;  ///< of a parameter or a state, whose one operand is its initial value
  double number = 0;      ///< of a constant, in SI
  TypedExpr type{};       ///< the dimension of a constant
};

/// Adds a step to a graph, given the terms of the steps before it and of the parameters. Throws `TextError`.
TypedExpr replay(const RecordedOp& op, Graph& graph, std::span<const TypedExpr> earlier,
                 std::span<const TypedExpr> parameters);

}  // namespace simrun::api

namespace simrun {

/// The steps of one model. Each is tried at once with the parameters' defaults, so that an error is thrown by the call
/// that made it.
struct Expression::Recording : std::enable_shared_from_this<Recording> {
  /// Both throw `Error`.
  Expression add(api::RecordedOp op);
  std::size_t index_of(const Expression& expression);
  static Expression apply(api::RecordedOp op, std::initializer_list<Expression> operands);

  std::vector<api::RecordedOp> ops;
  expr::Graph graph;
  std::vector<expr::TypedExpr> terms;  ///< of each step
  std::vector<expr::TypedExpr> parameters;
};

}  // namespace simrun
