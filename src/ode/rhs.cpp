#include "ode/rhs.hpp"

#include <algorithm>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "expr/passes/optimize.hpp"

namespace simrun::ode {
namespace {

enum Part : std::uint8_t { derivative_code, jacobian_graph, jacobian_code, lu };

bool may_have_infinite_derivative(const Node& node, const Tape& tape) {
  if (node.is_run_constant) return false;
  return node.op == Op::sqrt || node.op == Op::pow || node.op == Op::asin || node.op == Op::acos ||
         node.op == Op::atan2 || node.op == Op::exp ||
         (node.op == Op::divide && !tape.nodes[node.operands[1]].is_run_constant);
}

Jacobian differentiate(Graph& graph, const Exprs& derivatives) {
  const Tape tape = graph.tape(derivatives);
  const std::vector<bool> reads_time = dependents(
      tape, [](const Node& node) { return node.op == Op::variable && node.address().buffer == time_buffer; });
  std::vector<bool> guarded(tape.nodes.size());
  for (std::size_t i = 0; i < guarded.size(); ++i) {
    const Node& node = tape.nodes[i];
    guarded[i] = may_have_infinite_derivative(node, tape);
    for (int k = 0; k < arity(node.op); ++k) guarded[i] = guarded[i] || guarded[node.operands[k]];
  }
  Jacobian jacobian;
  Exprs by_time;
  for (const NodeId root : tape.roots) {
    const Expr row = tape.originals[root];
    const auto safe = [&](Expr entry) { return guarded[root] ? finite_or_zero(entry) : entry; };
    for (const auto& [column, entry] : gradient(row, state_buffer)) {
      jacobian.pattern.columns.push_back(column);
      jacobian.entries.push_back(safe(entry));
    }
    jacobian.pattern.row_starts.push_back(static_cast<std::uint32_t>(jacobian.entries.size()));
    by_time.push_back(literal(0, row));
    if (!reads_time[root]) continue;
    for (const auto& rate : gradient(row, time_buffer)) by_time.back() = safe(rate.second);
  }
  jacobian.entries.insert(jacobian.entries.end(), by_time.begin(), by_time.end());
  jacobian.entries = optimized(jacobian.entries);
  return jacobian;
}

}  // namespace

Rhs::Rhs(Graph& graph, Exprs derivatives)
    : cache(graph), derivatives_(std::move(derivatives)), tape_(graph.tape(optimized(derivatives_))) {}

const Kernel& Rhs::kernel() const {
  return cache.get({this, derivative_code}, [&] {
    Exprs roots;
    roots.reserve(size());
    for (const NodeId root : tape_.roots) roots.push_back(tape_.originals[root]);
    return Kernel(in_order(roots));
  });
}

const Jacobian& Rhs::jacobian() const {
  return cache.get({this, jacobian_graph}, [&] {
    return code_ != nullptr ? Jacobian{code_->pattern(), {}} : differentiate(cache.graph(), derivatives_);
  });
}

const Kernel& Rhs::jacobian_kernel() const {
  return cache.get({this, jacobian_code}, [&] { return Kernel(in_order(jacobian().entries)); });
}

const SymbolicLu& Rhs::symbolic_lu() const {
  return cache.get({this, lu}, [&] { return SymbolicLu(jacobian().pattern); });
}

void RhsTracer::copy(const Tape& tape, Expr t, const Expr* x, Expr* out) const {
  std::ranges::copy(substitute(tape, {std::span(&t, 1), std::span(x, rhs_.size())}), out);
}

}  // namespace simrun::ode
