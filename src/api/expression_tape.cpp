#include "api/expression_tape.hpp"

#include <algorithm>
#include <cmath>

#include "ode/system.hpp"
#include "scenario/scope.hpp"

namespace simrun::api {

TypedExpr replay(const RecordedOp& op, Graph& graph, std::span<const TypedExpr> earlier,
                 std::span<const TypedExpr> parameters) {
  std::vector<TypedExpr> operands;
  operands.reserve(op.operands.size());
  for (const std::size_t operand : op.operands) operands.push_back(earlier[operand]);
  const auto typed = [](Expr expr, const TypedExpr& like) {
    return TypedExpr{expr, like.dimension, like.has_units, false, like.non_si};
  };
  switch (op.kind) {
    case RecordedOp::Kind::constant: return typed(graph.constant(op.number), op.type);
    case RecordedOp::Kind::time: return {graph.variable(time_buffer, 0), dimensions::time};
    case RecordedOp::Kind::parameter: return parameters[op.index];
    case RecordedOp::Kind::state: return typed(graph.variable(state_buffer, op.index), operands.front());
    case RecordedOp::Kind::operation: return apply_operator(op.word, operands);
    case RecordedOp::Kind::call: break;
  }
  Scope no_names;
  return call_function(op.word, operands, no_names);
}

}  // namespace simrun::api

namespace simrun {

using namespace api;

Expression Expression::Recording::add(RecordedOp op) {
  try {
    terms.push_back(replay(op, graph, terms, parameters));
  } catch (const TextError& error) {
    throw Error(Error::Kind::misuse, error.what());
  }
  ops.push_back(std::move(op));
  Expression added;
  added.recording_ = shared_from_this();
  added.index_ = ops.size() - 1;
  return added;
}

std::size_t Expression::Recording::index_of(const Expression& expression) {
  if (expression.recording_.get() == this) return expression.index_;
  if (expression.recording_) throw Error(Error::Kind::misuse, "this expression belongs to another model");
  if (std::isnan(expression.number_)) throw Error(Error::Kind::misuse, "a number in an expression is NaN");
  return add({.number = expression.number_}).index_;
}

Expression Expression::Recording::apply(RecordedOp op, std::initializer_list<Expression> operands) {
  const auto* owner = std::ranges::find_if(operands, [](const Expression& each) { return each.recording_ != nullptr; });
  const bool is_plain = owner == operands.end();
  const std::shared_ptr<Recording> recording = is_plain ? std::make_shared<Recording>() : owner->recording_;
  for (const Expression& operand : operands) op.operands.push_back(recording->index_of(operand));
  const Expression result = recording->add(std::move(op));
  return is_plain ? Expression(recording->terms.back().expr.declared_value()) : result;
}

Expression Expression::operation(const char* word, std::initializer_list<Expression> operands) {
  return Recording::apply({RecordedOp::Kind::operation, word}, operands);
}

Expression Expression::call(const char* function, std::initializer_list<Expression> operands) {
  return Recording::apply({RecordedOp::Kind::call, function}, operands);
}

}  // namespace simrun
