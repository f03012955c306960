#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "expr/term.hpp"
#include "simrun/expression.hpp"

namespace simrun {

/// One step in building a user's expressions. Its operands are the positions of earlier steps.
struct RecordedOp {
  enum class Kind : std::uint8_t { constant, time, parameter, state, operation, call };

  Kind kind = Kind::constant;
  std::string word{};  ///< the operator or the function
  std::vector<std::size_t> operands{};
  std::size_t index = 0;  ///< of a parameter or a state, whose one operand is its initial value
  double number = 0;      ///< of a constant, in SI
  Term type{};            ///< the dimension of a constant
};

/// Adds a step to a graph, given the terms of the steps before it and of the parameters. Throws `TextError`.
Term replay(const RecordedOp& op, Graph& graph, std::span<const Term> earlier, std::span<const Term> parameters);

/// The steps of one model. Each is tried at once with the parameters' defaults, so that a fault is thrown by the call
/// that made it.
struct Expression::Recording : std::enable_shared_from_this<Recording> {
  /// Both throw `Error`.
  Expression add(RecordedOp op);
  std::size_t index_of(const Expression& expression);
  static Expression apply(RecordedOp op, std::initializer_list<Expression> operands);

  std::vector<RecordedOp> ops;
  Graph graph;
  std::vector<Term> terms;  ///< of each step
  std::vector<Term> parameters;
};

}  // namespace simrun
