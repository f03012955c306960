#include "ode/events/filippov_dynamics.hpp"

#include <algorithm>

#include "expr/eval/program.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

Expr difference(Expr a, Expr b) { return a == b ? literal(0, a) : a - b; }

bool is_continuous(Op op) { return op == Op::abs || op == Op::min || op == Op::max; }
bool tests_equality(Op op) { return op == Op::equal || op == Op::not_equal; }

bool is_affine_in(const Tape& tape, Expr variable) {
  const std::vector<bool> reads =
      dependents(tape, [&](const Node& node) { return node.op == Op::variable && node.tag == variable.node().tag; });
  return std::ranges::all_of(tape.nodes, [&](const Node& node) {
    const auto read = [&](int k) { return k < arity(node.op) && reads[node.operands[k]]; };
    switch (node.op) {
      case Op::negate:
      case Op::add:
      case Op::subtract:
      case Op::nan_fallback: return true;
      case Op::multiply: return !read(0) || !read(1);
      case Op::divide: return !read(1);
      case Op::select: return !read(0);
      default: return !read(0) && !read(1) && !read(2);
    }
  });
}

}  // namespace

Expr shifted_variable(Expr expression) {
  if (expression.op() == Op::variable) return expression;
  if (expression.op() != Op::add && expression.op() != Op::subtract) return {};
  if (expression.operand(1).uniform()) return shifted_variable(expression.operand(0));
  return expression.op() == Op::add && expression.operand(0).uniform() ? shifted_variable(expression.operand(1))
                                                                       : Expr{};
}

FilippovDynamics::FilippovDynamics(Graph& graph, std::vector<SwitchingSurface> surfaces, const Exprs& derivatives)
    : surfaces_(std::move(surfaces)), derivatives_(derivatives), ambiguous_(graph.constant(0)) {
  if (surfaces_.empty()) return;
  const std::size_t count = surfaces_.size();
  const std::vector<Exprs> flows = corners(derivatives, Reading::by_side);
  for (const SwitchingSurface& surface : surfaces_) arguments_.push_back(surface.identity.argument);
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
  // Where the two sides are for an instant the same, any weight will do.
  for (const Expr share : solve_linear(std::move(rows))) weights_.push_back(nan_fallback(share, 0.5));

  const std::vector<std::uint32_t> held_states = variables_read(graph.tape(arguments_), state_bank);
  Exprs holding;
  for (const std::uint32_t i : held_states) holding.push_back(derivatives[i]);
  for (std::size_t j = 0; j < count; ++j) is_held_by_sign_.push_back(is_held_by_sign(j, holding));
  derivatives_ = mixed(derivatives);
  const Exprs tangent = mixture(flows);
  for (const std::uint32_t i : held_states) derivatives_[i] = tangent[i];
  for (const Expr argument : arguments_) {
    // A stuck velocity stays exactly 0, not 0 give or take rounding.
    const Expr variable = shifted_variable(argument);
    if (variable && variable.node().address().bank == state_bank)
      derivatives_[variable.node().address().index] = graph.constant(0);
  }

  const Exprs truly_above = frozen(derivatives, Reading::by_side, [](std::size_t) { return 1; });
  for (std::size_t i = 0; count > 1 && i < derivatives.size(); ++i) {
    Expr size = abs(flows.front()[i]);
    for (std::size_t j = 0; j < count; ++j) size += abs(difference(flows[j + 1][i], flows.front()[i]));
    ambiguous_ = either(ambiguous_, 1e-9 * size < abs(difference(all_above[i], truly_above[i])));
  }
}

std::optional<double> FilippovDynamics::piece_on(std::size_t j, const Switch& identity, double side) const {
  const SwitchingSurface& surface = surfaces_[j];
  if (surface.identity == identity) return identity.piece_beside(surface.breakpoint, side);
  const auto other = std::ranges::find(surface.coincident, identity, &CoincidentSwitch::identity);
  return other != surface.coincident.end() ? other->piece(side) : std::nullopt;
}

/// True if the right-hand sides jump at the surface only by terms in proportion to a sign.
bool FilippovDynamics::is_held_by_sign(std::size_t j, const Exprs& holding) const {
  Graph& graph = surfaces_[j].identity.argument.graph();
  const Expr control = graph.variable(output_bank, 0);
  bool jumps_otherwise = false;
  const Exprs with_control = with_frozen_branches(holding, [&](const SwitchUse& use) {
    if (!piece_on(j, use.identity, 1) && !piece_on(j, use.identity, -1)) return Expr{};
    if (use.op == Op::sign) return control;
    jumps_otherwise = jumps_otherwise || !(is_continuous(use.op) || tests_equality(use.op));
    return Expr{};
  });
  return !jumps_otherwise && is_affine_in(graph.tape(with_control), control);
}

Exprs FilippovDynamics::frozen(std::span<const Expr> roots, Reading reading,
                               const std::function<double(std::size_t)>& side) const {
  if (surfaces_.empty()) return {roots.begin(), roots.end()};
  return with_frozen_branches(roots, [&](const SwitchUse& use) -> Expr {
    for (std::size_t j = 0; j < surfaces_.size(); ++j) {
      const auto piece = [&](double at) { return piece_on(j, use.identity, at); };
      const std::optional<double> below = piece(-1);
      const std::optional<double> above = piece(1);
      const bool is_at_rest = reading == Reading::value && is_held_by_sign_[j];
      if (is_at_rest && use.op == Op::sign && below && above) return *below + (*above - *below) * weights_[j];
      if (is_at_rest && is_continuous(use.op) && surfaces_[j].identity != use.identity)
        continue;  // it may read that sign
      // An equality that holds all over one side, as where a limiter does not limit, is a matter of sides.
      const bool is_on =
          reading != Reading::by_side && tests_equality(use.op) && below != piece(0) && above != piece(0);
      if (const auto chosen = piece(is_at_rest || is_on ? 0 : side(j))) return literal(*chosen, use.argument);
    }
    return {};
  });
}

Exprs FilippovDynamics::on_surfaces(std::span<const Expr> roots) const {
  return frozen(roots, Reading::condition, [&](std::size_t j) { return surfaces_[j].resting_side; });
}

std::vector<Exprs> FilippovDynamics::corners(std::span<const Expr> roots, Reading reading) const {
  std::vector<Exprs> all;
  for (std::size_t above = 0; above <= surfaces_.size(); ++above) {
    all.push_back(frozen(roots, reading, [&](std::size_t j) { return j + 1 == above ? 1 : -1; }));
  }
  return all;
}

Exprs FilippovDynamics::mixture(const std::vector<Exprs>& at) const {
  Exprs sum = at.front();
  for (std::size_t j = 0; j < surfaces_.size(); ++j) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weights_[j] * difference(at[j + 1][i], at.front()[i]);
  }
  return sum;
}

}  // namespace simrun::ode
