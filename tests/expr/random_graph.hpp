#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "expr/eval/kernel.hpp"
#include "support/namespaces.hpp"

namespace simrun::tests {

inline bool same_bits(double a, double b) {
  return (std::isnan(a) && std::isnan(b)) || std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

inline std::vector<Op> every_operation() {
  std::vector<Op> ops;
  for (int op = static_cast<int>(Op::negate); op <= static_cast<int>(Op::select); ++op) {
    // That one takes an address, which no random number is.
    if (static_cast<Op>(op) != Op::delay_lookup) ops.push_back(static_cast<Op>(op));
  }
  return ops;
}

/// The interpreter's value of an expression whose variables are in bank 0.
inline double value_at(Expr root, const std::vector<double>& variables = {}) {
  const Kernel kernel(in_order({&root, 1}), Backend::interpreter);
  double value = 0;
  Evaluator(kernel, root.graph().parameters())(variables.data(), nullptr, nullptr, &value);
  return value;
}

/// A pool of expressions, each new one made of earlier ones. A seed gives the same pool with any standard library.
class RandomGraph {
 public:
  RandomGraph(std::uint64_t seed, std::uint32_t buffers, std::size_t bank_size) : random_(seed) {
    for (const double constant : {0.0, 1.0, -1.0, 2.5}) pool.push_back(graph.constant(constant));
    for (int i = 0; i < 3; ++i) pool.push_back(graph.parameter(between(-2, 2)));
    for (std::uint32_t buffer = 0; buffer < buffers; ++buffer) {
      for (std::size_t i = 0; i < bank_size; ++i) pool.push_back(graph.variable(buffer, i));
    }
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() >> 11U) / 0x1p53;
  }
  Expr any() { return pool[below(pool.size())]; }

  std::vector<double> numbers(std::size_t count) {
    std::vector<double> values(count);
    for (double& value : values) value = between(-2, 2);
    return values;
  }

  Expr grow(const std::vector<Op>& ops, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const Op op = ops[below(ops.size())];
      Operands operands;
      for (int k = 0; k < arity(op); ++k) operands[k] = below(2) == 0 ? any() : pool[pool.size() - 1 - below(4)];
      pool.push_back(graph.make(op, operands[0], operands[1], operands[2], is_on_table(op) ? table_ : 0));
    }
    return pool.back();
  }

  Graph graph;
  Exprs pool;

 private:
  static bool is_on_table(Op op) { return op == Op::search || op == Op::lookup; }

  std::mt19937_64 random_;
  std::uint32_t table_ = graph.add_table({-1.5, -0.25, 0, 1, 1.75});
};

}  // namespace simrun::tests
