#include "expr/jit/instruction_pairing.hpp"

#include <gmock/gmock.h>

#include "core/constants.hpp"
#include "expr/graph/math.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

constexpr std::uint32_t inputs = 9;

/// Random operations on short vectors. A few are on one element, or read the elements in another order.
std::vector<Assignment> vector_program(RandomGraph& random, const std::vector<Op>& ops) {
  Graph& graph = random.graph;
  const std::uint32_t table = graph.add_table({-1, 0, 0.5, 2});
  const std::size_t width = random.below(4) == 0 ? 3 : 2;
  std::vector<Exprs> vectors;
  for (int i = 0; i < 6; ++i) {
    const auto buffer = static_cast<std::uint32_t>(random.below(buffer_count));
    const std::size_t first = random.below(inputs - width + 1);
    Exprs& elements = vectors.emplace_back();
    for (std::size_t j = 0; j < width; ++j) elements.push_back(graph.variable(buffer, first + j));
  }
  std::vector<Assignment> assignments{{inputs, random.any()}};
  for (std::size_t count = random.below(150); count > 0; --count) {
    const Op op = ops[random.below(ops.size())];
    std::array<Exprs, 3> operands;
    for (Exprs& operand : operands) {
      operand = vectors[random.below(vectors.size())];
      if (random.below(20) == 0) operand.assign(width, Expr(operand[random.below(width)]));
      if (random.below(20) == 0) operand.assign(width, random.any());
      if (random.below(200) == 0) std::ranges::reverse(operand);
    }
    Exprs& result = vectors.emplace_back();
    for (std::size_t j = 0; j < width; ++j) {
      const bool reads_table = op == Op::search || op == Op::lookup;
      result.push_back(graph.make(op, operands[0][j], operands[1][j], operands[2][j], reads_table ? table : 0));
    }
    if (random.below(100) == 0) result.back() = -result.back();
    for (std::size_t j = 0, stored = random.below(width + 3); j < std::min(stored, width); ++j)
      assignments.push_back({assignments.back().target + 1, result[j]});
  }
  return assignments;
}

TEST(InstructionPairing, GivesTheInterpretersBits) {
  std::vector<Op> ops = every_operation();
  for (int i = 0; i < 60; ++i)
    ops.insert(ops.end(), {Op::add, Op::subtract, Op::multiply, Op::divide, Op::multiply_add, Op::max, Op::select});
  int paired_count = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    RandomGraph random(seed, buffer_count, inputs);
    const std::vector<Assignment> assignments = vector_program(random, ops);
    const Kernel kernel(assignments, Backend::paired);
    paired_count += paired(kernel.program()) ? 1 : 0;
    std::vector<double> read = random.numbers(std::size_t{3} * inputs);
    read[random.below(read.size())] = seed % 2 == 0 ? not_a_number : -0.0;
    std::vector<double> found = random.numbers(assignments.back().target + 2);
    std::vector<double> expected = found;
    const std::vector<double> parameters = random.numbers(3);
    const auto run = [&](const Kernel& code, std::vector<double>& output) {
      Evaluator(code, parameters)(read.data(), &read[inputs], &read[read.size() - inputs], output.data());
    };
    run(kernel, found);
    run(Kernel(assignments, Backend::interpreter), expected);
    ASSERT_TRUE(std::ranges::equal(found, expected, same_bits)) << "seed " << seed;
  }
  EXPECT_GT(paired_count, 200);
}

TEST(InstructionPairing, HalvesAProductOfVectors) {
  Graph graph;
  Exprs products;
  for (std::size_t i = 0; i < 4; ++i) products.push_back(graph.variable(0, i) * graph.variable(1, i));
  const PairedProgram pairs = paired(Program(in_order(products))).value_or(PairedProgram{});
  EXPECT_EQ(std::ranges::count(pairs.program.code, Op::multiply, &Node::op), 2);
  EXPECT_EQ(pairs.stores.size(), 2);
}

TEST(InstructionPairing, LeavesAProgramThatReadsWhatItWrites) {
  Graph graph;
  Exprs products;
  for (std::size_t i = 0; i < 4; ++i) products.push_back(graph.variable(output_buffer, i) * graph.variable(1, i));
  EXPECT_FALSE(paired(Program(in_order(products))));
}

}  // namespace
}  // namespace simrun::tests
