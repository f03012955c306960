#include "ode/methods/explicit/taylor_loop.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "expr/graph/math.hpp"
#include "expr/passes/taylor_coefficients.hpp"
#include "expr/passes/taylor_form.hpp"

namespace simrun::ode {
namespace {

using Convolution = TaylorCoefficients::Convolution;

/// The buffers that the kernel of an order reads, and the layout of the second.
enum OrderBank : std::uint8_t { invariant_bank, input_bank, coefficient_bank };
enum OrderInput : std::uint8_t { time_coefficient, next_order_factor, first_inner_sum };

/// Makes `assignments` read `inputs[i]` for variable i of the output buffer. What they need that depends on none of
/// those is returned, and they read it from the buffer of invariants.
Exprs hoist_invariants(std::vector<Assignment>& assignments, const Exprs& inputs) {
  Graph& graph = inputs.front().graph();
  Exprs roots;
  for (const Assignment& assignment : assignments) roots.push_back(assignment.value);
  const Tape tape = graph.tape(roots);
  const std::vector<bool> varies = dependents(
      tape, [](const Node& node) { return node.op == Op::variable && node.address().buffer == output_buffer; });
  std::vector<bool> is_read(tape.nodes.size());
  for (const NodeId root : tape.roots) is_read[root] = true;
  for (std::size_t i = 0; i < tape.nodes.size(); ++i) {
    for (int k = 0; varies[i] && k < arity(tape.nodes[i].op); ++k) is_read[tape.nodes[i].operands[k]] = true;
  }
  Exprs invariants;
  roots = rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Expr original = tape.originals[i];
    if (varies[i])
      return original.op() == Op::variable ? inputs[original.node().address().index] : rebuilt(original, operands);
    if (!is_read[i] || original.is_run_constant()) return original;
    invariants.push_back(original);
    return graph.variable(invariant_bank, invariants.size() - 1);
  });
  for (std::size_t i = 0; i < roots.size(); ++i) assignments[i].value = roots[i];
  return invariants;
}

/// The sums are laid out by kind, in this order.
enum SumKind : std::uint8_t { square_sum, plain_sum, weighted_sum };

SumKind sum_kind_of(const Convolution& convolution) {
  if (convolution.kind == Convolution::Kind::square) return square_sum;
  return convolution.kind == Convolution::Kind::product ? plain_sum : weighted_sum;
}

/// The inner sums of order k. Each pointer is indexed by the number of a sum.
struct InnerSums {
  std::size_t k;
  std::size_t row_length;
  const double* a;  ///< at order 1
  const double* b;
  const double* slopes;
  const double* intercepts;
  double* totals;

  /// Takes `count` registers of them in turn, from sum `first` on, so that no addition waits for the one before.
  template <SumKind kind, std::size_t count>
  [[gnu::always_inline]] void take(std::size_t first) const {
    std::array<Double4, count> plain{};
    std::array<Double4, count> weighted{};
    const double* high = a + first + (k - 1) * row_length;
    const double* low = b + first;
    // Going down from j = k - 1, the sum of the partial sums has term j in it j times.
    for (std::size_t left = kind == square_sum ? (k - 1) / 2 : k - 1; left > 0; --left, low += row_length) {
      high -= row_length;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < count; ++i) {
        plain[i] += load_lanes(high + i * lane_count) * load_lanes(low + i * lane_count);
        if constexpr (kind == weighted_sum) weighted[i] += plain[i];
      }
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t sum = first + i * lane_count;
      Double4 total = plain[i];
      if (kind == square_sum && k % 2 == 0)
        total += 0.5 * load_lanes(low + i * lane_count) * load_lanes(low + i * lane_count);
      if constexpr (kind == weighted_sum)
        total =
            1 / static_cast<double>(k) * load_lanes(slopes + sum) * weighted[i] + load_lanes(intercepts + sum) * total;
      std::memcpy(totals + sum, &total, sizeof total);
    }
  }

  template <SumKind kind>
  [[gnu::always_inline]] void take_between(std::size_t first, std::size_t end) const {
    for (; first + 4 * lane_count <= end; first += 4 * lane_count) take<kind, 4>(first);
    if (end - first == 3 * lane_count) take<kind, 3>(first);
    if (end - first == 2 * lane_count) take<kind, 2>(first);
    if (end - first == lane_count) take<kind, 1>(first);
  }
};

}  // namespace

bool TaylorLoopCode::suits(const Rhs& rhs) {
  constexpr int few_nodes = 80;
  const std::vector<Node>& nodes = rhs.tape().nodes;
  const auto never_repeats = [&](const Node& node) {
    if (node.is_run_constant) return false;
    return node.op == Op::tgamma || node.op == Op::polygamma || node.op == Op::delay_lookup ||
           (node.op == Op::pow && nodes[node.operands[1]].op != Op::constant);
  };
  // The two forms round differently. So only what has a series counts, and not how a study reads a table's values.
  const std::vector<bool> has_series = dependents(
      rhs.tape(), [](const Node& node) { return node.op == Op::variable && node.address().buffer != mode_buffer; });
  return std::ranges::count(has_series, true) > few_nodes && std::ranges::none_of(nodes, never_repeats);
}

TaylorLoopCode::TaylorLoopCode(const Rhs& rhs) : n_(rhs.size()) {
  Graph& graph = rhs.cache.graph();
  // Until the invariants are hoisted, the output buffer stands for all that changes with the order.
  const auto stand_in = [&](std::size_t i) { return graph.variable(output_buffer, i); };
  std::vector<Convolution> convolutions;
  TaylorCoefficients series(
      [&](Expr variable, std::size_t k) {
        const Address address = variable.node().address();
        if (k == 0) return variable;
        if (address.buffer == state_buffer) return stand_in(address.index);
        return address.buffer == time_buffer ? stand_in(n_ + time_coefficient) : graph.constant(0);
      },
      [&](const Convolution& convolution) {
        convolutions.push_back(convolution);
        return stand_in(n_ + first_inner_sum + convolutions.size() - 1);
      });
  Exprs next_coefficients;
  for (const Expr derivative : with_factors_outermost(rhs.derivatives()))
    next_coefficients.push_back(stand_in(n_ + next_order_factor) * series(derivative, 1));
  // The derivative of a function may bring more convolutions.
  std::vector<std::pair<Expr, Expr>> factors;
  while (factors.size() < convolutions.size()) {
    const Convolution convolution = convolutions[factors.size()];
    const Expr a = series(convolution.a, 1);
    factors.emplace_back(a, series(convolution.b, 1));
  }

  const auto padded_count = [&](SumKind kind) {
    return in_whole_lanes(static_cast<std::size_t>(std::ranges::count(convolutions, kind, sum_kind_of)));
  };
  squares_ = padded_count(square_sum);
  first_weighted_ = squares_ + padded_count(plain_sum);
  slopes_.resize(first_weighted_ + padded_count(weighted_sum), 1);
  intercepts_.resize(slopes_.size());
  Exprs inputs;
  for (std::size_t i = 0; i < n_; ++i) inputs.push_back(graph.variable(coefficient_bank, i));
  for (std::size_t i = 0; i < first_inner_sum; ++i) inputs.push_back(graph.variable(input_bank, i));
  std::vector<Assignment> row;
  const auto assign = [&](std::size_t offset, Expr value) {
    row.push_back({static_cast<std::uint32_t>(offset), value});
  };
  std::array<std::size_t, 3> next_of_kind{0, squares_, first_weighted_};
  for (std::size_t c = 0; c < convolutions.size(); ++c) {
    const std::size_t sum = next_of_kind[sum_kind_of(convolutions[c])]++;
    if (convolutions[c].kind == Convolution::Kind::power) {
      slopes_[sum] = convolutions[c].exponent + 1;
      intercepts_[sum] = -1;
    }
    inputs.push_back(graph.variable(input_bank, first_inner_sum + sum));
    assign(sum, factors[c].first);
    if (sum >= squares_) assign(b_offset(sum), factors[c].second);
  }
  for (std::size_t i = 0; i < n_; ++i) assign(states_offset() + i, next_coefficients[i]);
  invariants_ = std::make_unique<Kernel>(in_order(hoist_invariants(row, inputs)), Backend::paired);
  next_order_ = std::make_unique<Kernel>(row, Backend::paired);
}

std::size_t TaylorLoopCode::cost(std::size_t order) const {
  return order * next_order_->program().code.size() + order * order * slopes_.size() / 8;
}

TaylorLoop::TaylorLoop(const TaylorLoopCode& code, std::size_t order, std::span<const double> parameters)
    : code_(code),
      order_(order),
      row_length_(in_whole_lanes(code.states_offset() + code.n_)),
      invariants_(*code.invariants_, parameters),
      next_order_(*code.next_order_, parameters),
      invariant_values_(invariants_.program().stores.size()),
      inputs_(first_inner_sum + code.slopes_.size()),
      table_(order * row_length_ / lane_count) {}

inline void TaylorLoop::sum_inner_terms(std::size_t k) {
  InnerSums sums{
      k, row_length_, row(1), row(1), code_.slopes_.data(), code_.intercepts_.data(), inputs_.data() + first_inner_sum};
  sums.take_between<square_sum>(0, code_.squares_);
  sums.b += code_.b_offset(code_.squares_) - code_.squares_;
  sums.take_between<plain_sum>(code_.squares_, code_.first_weighted_);
  sums.take_between<weighted_sum>(code_.first_weighted_, code_.slopes_.size());
}

void TaylorLoop::expand(double t, double unit, const double* state, const double* branches, double* coefficients) {
  invariants_(&t, state, branches, invariant_values_.data());
  for (std::size_t k = 1; k < order_; ++k, coefficients += code_.n_) {
    inputs_[time_coefficient] = k == 1 ? unit : 0;
    inputs_[next_order_factor] = unit / static_cast<double>(k + 1);
    with_widest_lanes([&] { sum_inner_terms(k); });
    next_order_(invariant_values_.data(), inputs_.data(), coefficients, row(k));
    std::copy_n(row(k) + code_.states_offset(), code_.n_, coefficients + code_.n_);
  }
}

}  // namespace simrun::ode
