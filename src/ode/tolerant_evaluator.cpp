#include "ode/tolerant_evaluator.hpp"

#include "expr/graph/math.hpp"

namespace simrun::ode {

void TolerantEvaluator::evaluate(const StateView& at, std::span<double> values) {
  if (!balls_) {
    balls_.emplace(*program_, parameters_);
    for (const Node& node : program_->code) {
      if (node.op == Op::variable && node.address().buffer == state_buffer) states_.push_back(node.address().index);
    }
    radii_.resize(states_.empty() ? 0 : std::ranges::max(states_) + 1);
  }
  for (const std::uint32_t i : states_) radii_[i] = at.accuracy->error_bound(i, at.state[i]);
  balls_->evaluate({&at.time, at.state, at.branches}, {nullptr, radii_.data()},
                   [&](double handle, double value) { return at.accuracy->delayed_error_bound(handle, value); });
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = std::isnan(values[k]) ? balls_->result(k).value : values[k];
}

Exprs with_clamped_powers(std::span<const Expr> roots) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Expr result = rebuilt(tape.originals[i], operands);
    if (result.is_run_constant() || (tape.nodes[i].op != Op::sqrt && tape.nodes[i].op != Op::pow)) return result;
    return nan_fallback(result, rebuilt(tape.originals[i], {literal(0, result), operands[1]}));
  });
}

}  // namespace simrun::ode
