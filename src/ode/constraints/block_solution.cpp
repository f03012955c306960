#include "ode/constraints/block_solution.hpp"

#include <algorithm>

#include "expr/graph/math.hpp"
#include "ode/constraints/structural_analysis.hpp"
#include "ode/constraints/symbolic_elimination.hpp"

namespace simrun::ode {
namespace {

enum class Linearity : std::uint8_t { fixed_coefficient, varying_coefficient, nonlinear };
using ColumnsById = std::unordered_map<NodeId, std::uint32_t>;

/// How a node depends on its operand k. `is_solved` says which nodes read the block's variables.
Linearity linearity_in_operand(const Tape& tape, const Node& node, int k, const std::vector<bool>& is_solved) {
  const auto beside = [&](NodeId other) {
    if (is_solved[other]) return Linearity::nonlinear;
    return tape.nodes[other].is_run_constant ? Linearity::fixed_coefficient : Linearity::varying_coefficient;
  };
  switch (node.op) {
    case Op::negate:
    case Op::add:
    case Op::subtract: return Linearity::fixed_coefficient;
    case Op::multiply: return beside(node.operands[1 - k]);
    case Op::multiply_add: return k == 2 ? Linearity::fixed_coefficient : beside(node.operands[1 - k]);
    case Op::divide: return k == 0 ? beside(node.operands[1]) : Linearity::nonlinear;
    case Op::select: return k > 0 ? beside(node.operands[0]) : Linearity::nonlinear;
    default: return Linearity::nonlinear;
  }
}

std::vector<Linearity> linearity_of_variables(const Exprs& residuals, const ColumnsById& columns) {
  const Tape tape = residuals.front().graph().tape(residuals);
  Graph& graph = residuals.front().graph();
  const std::vector<bool> is_solved = dependents(tape, [&](const Node& leaf) {
    return leaf.op == Op::variable &&
           columns.contains(graph.variable(leaf.address().buffer, leaf.address().index).id());
  });
  std::vector<Linearity> of_nodes(tape.nodes.size());
  std::vector<Linearity> of_variables(columns.size());
  for (std::size_t i = tape.nodes.size(); i-- > 0;) {
    const Node& node = tape.nodes[i];
    if (is_solved[i] && node.op == Op::variable) of_variables[columns.at(tape.originals[i].id())] = of_nodes[i];
    for (int k = 0; k < arity(node.op); ++k) {
      Linearity& own = of_nodes[node.operands[k]];
      own = std::max({own, of_nodes[i], linearity_in_operand(tape, node, k, is_solved)});
    }
  }
  return of_variables;
}

/// Each equation as a row in the variables that `zeros` has.
std::vector<SymbolicRow> rows_in(const Exprs& residuals, const ColumnsById& columns, const Replacements& zeros) {
  std::vector<SymbolicRow> rows;
  for (const Expr residual : residuals) {
    const auto partials = partial_derivatives(residual);
    SymbolicRow& row = rows.emplace_back(SymbolicRow{{}, replaced(residual, zeros), partials.size()});
    for (const auto& [variable, partial] : partials) {
      if (zeros.contains(variable.id())) row.entries[columns.at(variable.id())] = partial;
    }
  }
  return rows;
}

}  // namespace

BlockSolution::BlockSolution(const Exprs& residuals, const Exprs& variables, const std::vector<bool>& kept) {
  ColumnsById columns;
  for (std::uint32_t j = 0; j < variables.size(); ++j) columns[variables[j].id()] = j;
  std::vector<Linearity> linearity = linearity_of_variables(residuals, columns);
  for (std::size_t j = 0; j < variables.size(); ++j) linearity[j] = kept[j] ? Linearity::nonlinear : linearity[j];
  const bool is_linear = std::ranges::max(linearity) != Linearity::nonlinear;
  Replacements zeros;
  for (std::size_t j = 0; j < variables.size(); ++j) {
    if (is_linear || linearity[j] == Linearity::fixed_coefficient) zeros[variables[j].id()] = literal(0, variables[j]);
  }

  SymbolicElimination elimination(rows_in(residuals, columns, zeros), variables.size(), true);
  elimination.eliminate_by_fixed_pivots();
  for (const auto& [position, row] : elimination.remaining_rows()) {
    Expr whole = row.rest;
    for (const auto& [j, entry] : row.entries) whole += entry * variables[j];
    const auto is_of_block = [&](const auto& partial) { return columns.contains(partial.first.id()); };
    if (std::ranges::none_of(partial_derivatives(whole), is_of_block)) hidden[position] = whole;
    if (!is_linear) remaining.push_back(whole);
  }
  if (!hidden.empty()) return;
  if (is_linear) pivots = elimination.eliminate_rest();
  for (std::uint32_t j = 0; j < variables.size(); ++j)
    values.push_back(elimination.is_eliminated(j) ? Expr{} : variables[j]);
  elimination.back_substitute(values);
}

}  // namespace simrun::ode
