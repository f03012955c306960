#include "ode/events/sliding.hpp"

#include <algorithm>

#include "expr/differentiate.hpp"
#include "expr/math.hpp"

namespace simrun {
namespace {

Expr difference(Expr a, Expr b) { return a == b ? literal(0, a) : a - b; }

}  // namespace

Expr shifted_variable(Expr expression) {
  if (expression.op() == Op::variable) return expression;
  if (expression.op() != Op::add && expression.op() != Op::subtract) return {};
  if (expression.operand(1).uniform()) return shifted_variable(expression.operand(0));
  return expression.op() == Op::add && expression.operand(0).uniform() ? shifted_variable(expression.operand(1))
                                                                       : Expr{};
}

Sliding::Sliding(Graph& graph, std::vector<Surface> surfaces, const Exprs& derivatives)
    : surfaces_(std::move(surfaces)), derivatives_(derivatives), ambiguous_(graph.constant(0)) {
  if (surfaces_.empty()) return;
  const std::size_t count = surfaces_.size();
  const std::vector<Exprs> flows = corners(derivatives, Equality::by_side);
  for (const Surface& surface : surfaces_) arguments_.push_back(surface.identity.argument);
  arguments_ = on_surfaces(arguments_);

  const Expr one = graph.constant(1);
  std::vector<Exprs> rows(count);
  Exprs all_above = flows.front();
  for (std::size_t j = 0; j < count; ++j) {
    Exprs jump(derivatives.size());
    std::ranges::transform(flows[j + 1], flows.front(), jump.begin(), difference);
    const Exprs pulls = rates_of(arguments_, {std::span<const Expr>(), jump});
    for (std::size_t i = 0; i < count; ++i) rows[i].push_back(pulls[i]);
    for (std::size_t i = 0; i < jump.size(); ++i) all_above[i] += jump[i];
  }
  const Exprs rates_below = rates_of(arguments_, {std::span(&one, 1), flows.front()});
  for (std::size_t i = 0; i < count; ++i) rows[i].push_back(-rates_below[i]);
  // Where the two sides are for an instant the same, any share will do.
  for (const Expr share : solve_linear(std::move(rows))) shares_.push_back(rescue(share, 0.5));

  derivatives_ = mixed(derivatives);
  const Exprs tangent = mixture(flows);
  for (const std::uint32_t i : variables_read(graph.tape(arguments_), state_bank)) derivatives_[i] = tangent[i];
  for (const Expr argument : arguments_) {
    // A stuck velocity stays exactly 0, not 0 give or take rounding.
    const Expr variable = shifted_variable(argument);
    if (variable && variable.node().address().bank == state_bank)
      derivatives_[variable.node().address().index] = graph.constant(0);
  }

  const Exprs truly_above = pinned(derivatives, Equality::by_side, [](std::size_t) { return 1; });
  for (std::size_t i = 0; count > 1 && i < derivatives.size(); ++i) {
    Expr size = abs(flows.front()[i]);
    for (std::size_t j = 0; j < count; ++j) size += abs(difference(flows[j + 1][i], flows.front()[i]));
    ambiguous_ = either(ambiguous_, 1e-9 * size < abs(difference(all_above[i], truly_above[i])));
  }
}

Exprs Sliding::pinned(std::span<const Expr> roots, Equality equality,
                      const std::function<double(std::size_t)>& side) const {
  if (surfaces_.empty()) return {roots.begin(), roots.end()};
  return with_fixed_pieces(roots, [&](const SwitchUse& use) -> Expr {
    const bool is_on = equality == Equality::on_surface && (use.op == Op::equal || use.op == Op::not_equal);
    for (std::size_t j = 0; j < surfaces_.size(); ++j) {
      const Surface& surface = surfaces_[j];
      if (surface.identity == use.identity)
        return literal(use.identity.piece_beside(surface.joint, is_on ? 0 : side(j)), use.argument);
      const auto other = std::ranges::find(surface.coincident, use.identity, &CoincidentSwitch::identity);
      if (other == surface.coincident.end()) continue;
      // An equality that holds all over one side, as where a limiter does not limit, is as much a matter of sides.
      const bool only_on_surface = other->piece(-1) != other->piece(0) && other->piece(1) != other->piece(0);
      if (const auto piece = other->piece(is_on && only_on_surface ? 0 : side(j))) return literal(*piece, use.argument);
    }
    return {};
  });
}

Exprs Sliding::on_surfaces(std::span<const Expr> roots) const {
  return pinned(roots, Equality::on_surface, [&](std::size_t j) { return surfaces_[j].resting_side; });
}

std::vector<Exprs> Sliding::corners(std::span<const Expr> roots, Equality equality) const {
  std::vector<Exprs> all;
  for (std::size_t above = 0; above <= surfaces_.size(); ++above) {
    all.push_back(pinned(roots, equality, [&](std::size_t j) { return j + 1 == above ? 1 : -1; }));
  }
  return all;
}

Exprs Sliding::mixture(const std::vector<Exprs>& at) const {
  Exprs sum = at.front();
  for (std::size_t j = 0; j < surfaces_.size(); ++j) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += shares_[j] * difference(at[j + 1][i], at.front()[i]);
  }
  return sum;
}

}  // namespace simrun
