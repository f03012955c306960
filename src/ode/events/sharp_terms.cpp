#include "ode/events/sharp_terms.hpp"

#include <algorithm>

#include "expr/graph/math.hpp"

namespace simrun::ode {
namespace {

constexpr int not_polynomial = 1000;

class SharpTermFinder {
 public:
  explicit SharpTermFinder(const Rhs& rhs)
      : rhs_(rhs),
        tape_(rhs.cache.graph().tape(rhs.derivatives())),
        degrees_(tape_.nodes.size()),
        reads_state_(
            dependents(tape_, [&](const Node& node) { return moves(node) && node.address().buffer == state_buffer; })),
        pole_orders_(tape_.nodes.size()) {}

  std::vector<SharpTerm> find() {
    // Interval arithmetic cannot bound the result of an iteration.
    if (std::ranges::count(tape_.nodes, Op::stop_gradient, &Node::op) > 0) return {};
    for (std::size_t i = 0; i < degrees_.size(); ++i) degrees_[i] = degree_of(tape_.nodes[i]);
    for (std::size_t i = degrees_.size(); i-- > 0;) {
      if (degrees_[i] == 0) continue;
      mark_singular_operands(i);
      add_function(i);
      if (pole_orders_[i] > 0 && degrees_[i] > 1) add_sum(i);
    }
    return std::move(terms_);
  }

 private:
  bool moves(const Node& node) const {
    if (node.op != Op::variable || node.address().buffer == mode_buffer) return false;
    return node.address().buffer == time_buffer || !rhs_.derivatives()[node.address().index].is(0);
  }

  /// As a polynomial in all that changes during a step.
  int degree_of(const Node& node) const {
    if (arity(node.op) == 0) return moves(node) ? 1 : 0;
    const int a = degrees_[node.operands[0]];
    const int b = arity(node.op) > 1 ? degrees_[node.operands[1]] : 0;
    const int c = arity(node.op) > 2 ? degrees_[node.operands[2]] : 0;
    switch (node.op) {
      case Op::negate:
      case Op::add:
      case Op::subtract: return std::max(a, b);
      case Op::select: return std::max(b, c);
      case Op::multiply:
      case Op::multiply_add:
      case Op::multiply_subtract:
      case Op::subtract_product: return std::min(std::max(a + b, c), not_polynomial);
      case Op::divide: return b == 0 ? a : not_polynomial;
      default: return a + b > 0 ? not_polynomial : 0;
    }
  }

  /// An operand is singular if the right-hand side, or a slope of it, has a pole where that operand is 0. The orders of
  /// its uses are added, which may overstate that of the pole.
  void mark_singular_operands(std::size_t i) {
    const Node& node = tape_.nodes[i];
    const auto mark = [&](int k, double order) { pole_orders_[node.operands[k]] += order; };
    if (node.op == Op::divide) mark(1, 1);
    if (node.op == Op::sqrt || node.op == Op::log || node.op == Op::log10 || node.op == Op::log2) mark(0, 0.5);
    if (node.op == Op::pow) mark(0, std::max(0.5, std::abs(tape_.nodes[node.operands[1]].value)));
    const bool passes_on = node.op == Op::multiply || node.op == Op::divide || node.op == Op::negate ||
                           node.op == Op::select || node.op == Op::nan_fallback;
    for (int k = node.op == Op::select ? 1 : 0; passes_on && k < arity(node.op); ++k) mark(k, pole_orders_[i]);
  }

  void add_function(std::size_t i) {
    const Node& node = tape_.nodes[i];
    const Expr a = tape_.originals[node.operands[0]];
    const Expr b = tape_.originals[node.operands[1]];
    const bool is_monotone = degrees_[node.operands[0]] == 1 && !reads_state_[node.operands[0]];
    switch (node.op) {
      case Op::exp:
      case Op::expm1:
        if (!is_monotone) add(SharpTerm::Kind::exponential, a, 0);
        return add(SharpTerm::Kind::sigmoid, a, 3);
      case Op::sinh:
      case Op::cosh:
      case Op::erf:
      case Op::erfc:
      case Op::tanh: return add(SharpTerm::Kind::sigmoid, a, 3);
      case Op::asinh:
      case Op::atan: return add(SharpTerm::Kind::reciprocal, a, 100);
      case Op::atan2: return add(SharpTerm::Kind::reciprocal, hypot(a, b), 0);
      case Op::hypot:
        if (a.is_run_constant() || b.is_run_constant())
          add(SharpTerm::Kind::reciprocal, a.is_run_constant() ? b / a : a / b, 100);
        return;
      case Op::pow: return add_power(a, b, degrees_[node.operands[1]] > 0);
      default: return;
    }
  }

  void add_power(Expr base, Expr exponent, bool exponent_moves) {
    constexpr double highest_polynomial = 8;
    const Expr logarithm = exponent * log(abs(base));
    if (exponent_moves) {
      add(SharpTerm::Kind::exponential, logarithm, 0);
      add(SharpTerm::Kind::sigmoid, logarithm, 3);
    } else {
      add(SharpTerm::Kind::exponential, select(highest_polynomial < abs(exponent), logarithm, literal(0, base)), 0);
    }
  }

  void split_sum(std::size_t i, double sign, Expr& steady, Exprs& moving) const {
    const Node& node = tape_.nodes[i];
    if (degrees_[i] == 0) {
      steady += sign * tape_.originals[i];
    } else if (node.op == Op::add || node.op == Op::subtract) {
      split_sum(node.operands[0], sign, steady, moving);
      split_sum(node.operands[1], node.op == Op::add ? sign : -sign, steady, moving);
    } else {
      moving.push_back(tape_.originals[i]);
    }
  }

  /// w + g(x) is steep where g is about as large as w. A sum of states with no such w is left to the error control, as
  /// the distance between two bodies is: the tails of a pole are seen from afar.
  void add_sum(std::size_t i) {
    const Expr sum = tape_.originals[i];
    if (sum.op() != Op::add && sum.op() != Op::subtract) return;
    Expr steady = literal(0, sum);
    Exprs moving;
    split_sum(i, 1, steady, moving);
    if (steady.is(0) && reads_state_[i]) return;
    if (moving.size() > 1 || steady.is(0)) return add(SharpTerm::Kind::reciprocal, sum, 0);
    if (moving.front().op() == Op::exp) return;  // its own terms serve
    add(SharpTerm::Kind::reciprocal, sum / steady, elementary().pow(100, 1 / std::max(1.0, pole_orders_[i])));
    if (degrees_[i] > 2) add(SharpTerm::Kind::rising, moving.front() / steady, 100);
  }

  void add(SharpTerm::Kind kind, Expr argument, double visible_below) {
    if (!argument.is_run_constant()) terms_.push_back({kind, argument, visible_below});
  }

  const Rhs& rhs_;
  Tape tape_;
  std::vector<int> degrees_;
  std::vector<bool> reads_state_;
  std::vector<double> pole_orders_;
  std::vector<SharpTerm> terms_;
};

}  // namespace

const std::vector<SharpTerm>& sharp_terms(const Rhs& rhs) {
  return rhs.cache.get({&rhs.derivatives(), 0}, [&] { return SharpTermFinder(rhs).find(); });
}

bool may_have_corners(const Rhs& rhs) {
  return rhs.cache.get({&rhs.derivatives(), 1}, [&] {
    return std::ranges::any_of(rhs.tape().nodes, [](const Node& node) {
      return !node.is_run_constant && (node.op == Op::sqrt || node.op == Op::pow || node.op == Op::hypot ||
                                       node.op == Op::asin || node.op == Op::acos || node.op == Op::atan2);
    });
  });
}

}  // namespace simrun::ode
