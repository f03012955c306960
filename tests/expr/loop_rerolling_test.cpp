#include "expr/jit/loop_rerolling.hpp"

#include <gmock/gmock.h>

#include "core/constants.hpp"
#include "expr/graph/math.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

constexpr std::size_t elements = 120;
constexpr std::size_t buffer_size = 8 * elements;

/// The same random formulas at each element, whose leaves move by various strides. A few elements are irregular.
void add_repeats(RandomGraph& random, const std::vector<Op>& ops, std::vector<Assignment>& assignments) {
  Graph& graph = random.graph;
  const std::uint64_t shape = random.below(SIZE_MAX);
  const std::size_t period = 1 + random.below(3);
  const Expr shared = graph.parameter(0);
  for (std::int64_t e = 0; e < std::int64_t{elements}; ++e) {
    std::mt19937_64 choose(shape);
    Exprs values{shared, graph.parameter(0), graph.constant(2.5)};
    for (int leaf = 0; leaf < 8; ++leaf) {
      const std::int64_t stride = leaf < 4 ? 1 : static_cast<std::int64_t>(choose() % 6) - 2;
      const auto index = static_cast<std::size_t>(std::int64_t{2 * elements} + stride * e) + choose() % 8;
      values.push_back(graph.variable(static_cast<std::uint32_t>(choose() % 3), index));
    }
    if (random.below(60) == 0) values.back() = -values.back();
    for (int i = 0; i < 60; ++i) {
      const Op op = ops[choose() % ops.size()];
      Operands operands{values.back()};
      for (int k = 1; k < arity(op); ++k) operands[k] = values[choose() % values.size()];
      values.push_back(graph.make(op, operands[0], operands[1], operands[2]));
    }
    for (std::size_t k = 0; k < period; ++k) {
      const Expr value = k == 0 ? values.back() : values[choose() % values.size()];
      assignments.push_back({static_cast<std::uint32_t>(assignments.size()), value});
    }
  }
}

TEST(LoopRerolling, GivesTheInterpretersBits) {
  std::vector<Op> ops{Op::negate, Op::abs, Op::sin, Op::atan2, Op::less, Op::select, Op::nan_fallback, Op::sqrt};
  for (int i = 0; i < 6; ++i)
    ops.insert(ops.end(), {Op::add, Op::subtract, Op::multiply, Op::divide, Op::multiply_add, Op::max});
  int rerolled_count = 0;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    RandomGraph random(seed, 3, 4);
    std::vector<Assignment> assignments{{0, random.grow(every_operation(), 30)}};
    for (int part = 0; part < 2; ++part) add_repeats(random, ops, assignments);
    const Kernel kernel(assignments);
    rerolled_count += rerolled(kernel.program()) ? 1 : 0;
    std::vector<double> read = random.numbers(3 * buffer_size);
    read[2 * elements + random.below(elements)] = not_a_number;
    std::vector<double> found = random.numbers(assignments.size() + 1);
    std::vector<double> expected = found;
    const std::vector<double> parameters = random.numbers(random.graph.parameters().size());
    const auto run = [&](const Kernel& code, std::vector<double>& output) {
      Evaluator evaluate(code, parameters);
      for (int time = 0; time < 2; ++time)
        evaluate(read.data(), &read[buffer_size], &read[2 * buffer_size], output.data());
    };
    run(kernel, found);
    run(Kernel(assignments, Backend::interpreter), expected);
    ASSERT_TRUE(std::ranges::equal(found, expected, same_bits)) << "seed " << seed;
  }
  EXPECT_GT(rerolled_count, 20);
}

/// Second differences, times a factor that all of them share.
Program chain(Graph& graph, Expr factor, std::uint32_t buffer = 1) {
  Exprs x{graph.constant(3)};
  for (std::size_t i = 1; i <= 2001; ++i) x.push_back(graph.variable(buffer, i));
  Exprs rates;
  for (std::size_t i = 1; i <= 2000; ++i) rates.push_back(factor * (x[i - 1] - 2 * x[i] + x[i + 1]));
  return Program(in_order(rates));
}

TEST(LoopRerolling, MakesOneLoopOfAChain) {
  Graph graph;
  const RerolledProgram parts = rerolled(chain(graph, graph.parameter(2))).value_or(RerolledProgram{});
  ASSERT_EQ(parts.loops.size(), 1);
  EXPECT_EQ(parts.loops.front().count, 1999);
  EXPECT_EQ(parts.rest.stores.size(), 1);
}

TEST(LoopRerolling, DoesNotRepeatCostlyWorkThatPassesShare) {
  Graph graph;
  EXPECT_FALSE(rerolled(chain(graph, exp(graph.variable(0, 0)))));
}

TEST(LoopRerolling, LeavesAProgramThatReadsWhatItWrites) {
  Graph graph;
  EXPECT_FALSE(rerolled(chain(graph, graph.parameter(2), output_buffer)));
}

}  // namespace
}  // namespace simrun::tests
