#include "expr/eval/kernel.hpp"

#include <gmock/gmock.h>

#include <array>
#include <numeric>

#include "core/constants.hpp"
#include "expr/eval/batch_kernel.hpp"
#include "expr/graph/math.hpp"
#include "expr/jit/loop_fission.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

using testing::ElementsAre;
using Memory = std::array<std::vector<double>, buffer_count>;

constexpr auto awkward = std::to_array<double>({0.0, -0.0, 1, -1, 0.5, -0.5, 4, 4.5, 5, -2.75, 0x1p31, 0x1p63, 1e308,
                                                -1e308, 5e-324, infinity, -infinity, not_a_number});

std::vector<double> output_of(const Kernel& kernel, std::span<const double> parameters, Memory memory,
                              std::size_t times) {
  Evaluator(kernel, parameters)(memory[0].data(), memory[1].data(), memory[2].data(), memory[3].data(), times);
  return memory[3];
}

// Runs every lane with its own memory and, unless they are shared, its own parameters.
testing::AssertionResult lanes_agree(const Kernel& kernel, RandomGraph& random, std::size_t size, bool shares) {
  constexpr std::size_t groups = 3;
  const BatchKernel wide(kernel, {{size, size, size, size}, shares});
  if (wide.is_native() != kernel.is_native()) return testing::AssertionFailure() << "no machine code for lanes";
  std::vector<double> parameters = random.numbers(3);
  BatchEvaluator evaluator(wide, parameters, shares ? 1 : groups);
  std::array<std::vector<SimdPack>, buffer_count> buffers;
  buffers.fill(std::vector<SimdPack>(groups * size));
  const auto cell = [&](std::size_t buffer, std::size_t lane, std::size_t i) -> double& {
    return buffers[buffer][lane / lane_count * size + i][lane % lane_count];
  };
  std::vector<double> expected;
  for (std::size_t lane = 0; lane < groups * lane_count; ++lane) {
    Memory memory;
    for (std::vector<double>& buffer : memory) buffer = random.numbers(size);
    memory[random.below(buffer_count)][random.below(size)] = awkward[random.below(awkward.size())];
    for (std::size_t k = 0; k < buffer_count * size; ++k) cell(k / size, lane, k % size) = memory[k / size][k % size];
    if (!shares) evaluator.set_parameters(lane, parameters = random.numbers(3));
    std::ranges::copy(output_of(kernel, parameters, memory, 1), std::back_inserter(expected));
  }
  evaluator(buffers[0].data(), buffers[1].data(), buffers[2].data(), buffers[3].data(), groups);
  for (std::size_t k = 0; k < expected.size(); ++k) {
    if (!same_bits(cell(output_buffer, k / size, k % size), expected[k]))
      return testing::AssertionFailure() << "lane " << k / size << " differs in output " << k % size;
  }
  return testing::AssertionSuccess();
}

class BothBackends {
 public:
  explicit BothBackends(const std::vector<Assignment>& assignments)
      : native_(assignments), interpreted_(assignments, Backend::interpreter) {}

  testing::AssertionResult agree(std::span<const double> parameters, const Memory& memory, std::size_t times) const {
    if (!native_.is_native()) return testing::AssertionFailure() << "no machine code was made";
    const std::vector<double> found = output_of(native_, parameters, memory, times);
    const std::vector<double> expected = output_of(interpreted_, parameters, memory, times);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (same_bits(found[i], expected[i])) continue;
      return testing::AssertionFailure() << "output " << i << " is " << found[i] << ", not " << expected[i];
    }
    return testing::AssertionSuccess();
  }

 private:
  Kernel native_;
  Kernel interpreted_;
};

class NativeKernel : public testing::Test {
 protected:
  void SetUp() override {
    Graph graph;
    const Exprs roots{-graph.variable(0, 0)};
    if (!Kernel(in_order(roots)).is_native()) GTEST_SKIP() << "this build or CPU has no machine code";
  }

  static void compare_random_programs(const std::vector<Op>& ops, std::uint64_t programs, std::size_t most_nodes,
                                      std::size_t bank_size) {
    for (std::uint64_t seed = 0; seed < programs; ++seed) {
      RandomGraph random(seed, buffer_count, bank_size);
      random.grow(ops, random.below(most_nodes + 1));
      std::vector<Assignment> assignments{{0, random.pool.back()}};
      for (std::uint32_t target = 1; target < bank_size; ++target) {
        if (random.below(4) == 0) continue;
        const bool moves = random.below(5) == 0;
        assignments.push_back(
            {target, moves ? random.graph.variable(output_buffer, random.below(bank_size)) : random.any()});
        std::swap(assignments.back(), assignments[random.below(assignments.size())]);
      }
      const Kernel kernel(assignments, seed % 8 < 6 ? Backend::fastest : Backend::interpreter);
      ASSERT_TRUE(lanes_agree(kernel, random, bank_size, seed % 2 == 0)) << "seed " << seed;
      const BothBackends backends(assignments);
      for (const std::size_t times : {1, 1, 2, 5}) {
        Memory memory;
        for (std::vector<double>& buffer : memory) buffer = random.numbers(bank_size);
        memory[random.below(buffer_count)][random.below(bank_size)] = awkward[random.below(awkward.size())];
        ASSERT_TRUE(backends.agree(random.numbers(3), memory, times)) << "seed " << seed << ", times " << times;
      }
    }
  }
};

TEST_F(NativeKernel, LanesAgreeWhereALongChainIsCutIntoLoops) {
  constexpr std::size_t size = 6;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    RandomGraph random(seed, buffer_count, size);
    Expr chain = random.graph.variable(output_buffer, 0);
    Exprs results(size, chain);
    for (int link = 0; link < 80; ++link) {
      const Expr sum = multiply_add(random.between(-0.5, 0.5), chain, 0.3 * random.any());
      const Expr bounded = random.below(8) == 0 ? sin(sum) : min(max(sum, -3), 3 + abs(random.any()));
      results[random.below(size)] = chain = bounded;
      random.pool.push_back(chain);
    }
    const Kernel kernel(in_order(results));
    ASSERT_GE(fission_points(kernel.program()).size(), 3) << "seed " << seed;
    ASSERT_TRUE(lanes_agree(kernel, random, size, false)) << "seed " << seed;
  }
}

TEST_F(NativeKernel, EveryOperationMatchesTheInterpreterOnAwkwardNumbers) {
  for (const Op op : every_operation()) {
    Graph graph;
    graph.add_table({-1, 0, 0.5, 4, 7});
    const BothBackends backends(
        {{0, graph.make(op, graph.variable(0, 0), graph.variable(1, 0), graph.variable(2, 0))}});
    const auto values_of = [&](int operand) {
      return std::span(awkward).first(operand < arity(op) ? awkward.size() : 1);
    };
    for (const double a : values_of(0)) {
      for (const double b : values_of(1)) {
        for (const double c : values_of(2)) {
          ASSERT_TRUE(backends.agree({}, {{{a}, {b}, {c}, {0}}}, 1))
              << "operation " << static_cast<int>(op) << " of " << a << ", " << b << ", " << c;
        }
      }
    }
  }
}

TEST_F(NativeKernel, SmallProgramsMatchTheInterpreter) { compare_random_programs(every_operation(), 2000, 25, 4); }

TEST_F(NativeKernel, ProgramsThatSpillRegistersMatchTheInterpreter) {
  compare_random_programs(every_operation(), 100, 600, 60);
}

// With no calls, values stay in registers from one pass to the next; with few NaNs, no mistake is hidden.
TEST_F(NativeKernel, PlainArithmeticMatchesTheInterpreter) {
  const std::vector<Op> ops{Op::add,    Op::subtract,     Op::multiply,          Op::negate,          Op::min, Op::less,
                            Op::select, Op::multiply_add, Op::multiply_subtract, Op::subtract_product};
  for (const std::size_t bank_size : {2, 6, 13, 16, 40}) compare_random_programs(ops, 150, 10 * bank_size, bank_size);
}

TEST_F(NativeKernel, CallsAmongManyLiveValuesMatchTheInterpreter) {
  compare_random_programs({Op::add, Op::subtract, Op::multiply_add, Op::sin, Op::atan2, Op::hypot, Op::search}, 150,
                          200, 20);
}

TEST(TieredKernel, KeepsItsParametersWhenItIsCompiledBetweenTwoCalls) {
  Graph graph;
  const Expr stride = 2 * graph.parameter(1);
  const Kernel kernel(in_order(Exprs{graph.variable(output_buffer, 0) + stride}), Backend::tiered);
  Evaluator first(kernel, std::array{3.0});
  Evaluator second(kernel, std::array{-0.5});
  double sum = 0;
  for (int i = 0; i < 5000; ++i) {
    first(nullptr, nullptr, nullptr, &sum);
    second(nullptr, nullptr, nullptr, &sum);
  }
  EXPECT_EQ(sum, 5000 * (6 - 1));
}

class AnyKernel : public testing::TestWithParam<Backend> {
 protected:
  std::vector<double> after(const Exprs& values, std::vector<double> buffer, std::size_t times) {
    return output_of(Kernel(in_order(values), GetParam()), graph.parameters(), {{{}, {}, {}, std::move(buffer)}},
                     times);
  }

  Graph graph;
  Expr a = graph.variable(output_buffer, 0);
  Expr b = graph.variable(output_buffer, 1);
};

TEST_P(AnyKernel, AssignmentsAllReadTheValuesFromBefore) {
  EXPECT_THAT(after({b, a}, {1, 2, 3}, 1), ElementsAre(2, 1, 3));
  EXPECT_THAT(after({b, a}, {1, 2, 3}, 2), ElementsAre(1, 2, 3));
  EXPECT_THAT(after({graph.constant(7), a, b}, {1, 2, 3}, 2), ElementsAre(7, 7, 1));
}

TEST_P(AnyKernel, RepeatsInPlace) { EXPECT_THAT(after({b, a + b}, {0, 1}, 50), ElementsAre(12586269025, 20365011074)); }

TEST_P(AnyKernel, RotatesMoreValuesThanThereAreRegisters) {
  constexpr std::size_t size = 40;
  Exprs next;
  for (std::size_t i = 0; i < size; ++i) next.push_back(graph.variable(output_buffer, (i + 1) % size));
  std::vector<double> values(size);
  std::iota(values.begin(), values.end(), 0);
  const std::vector<double> found = after(next, values, 7);
  std::ranges::rotate(values, values.begin() + 7);
  EXPECT_EQ(found, values);
}

TEST_P(AnyKernel, ParametersChangeWithoutRecompiling) {
  const Expr one = graph.parameter(1);
  const Expr zero = graph.parameter(0);
  const Exprs values{one * a + zero, sqrt(zero)};
  const Kernel kernel(in_order(values), GetParam());
  const Memory memory{{{}, {}, {}, {5, 0}}};
  EXPECT_THAT(output_of(kernel, graph.parameters(), memory, 1), ElementsAre(5, 0));
  EXPECT_THAT(output_of(kernel, std::vector<double>{3, 16}, memory, 1), ElementsAre(31, 4));
}

INSTANTIATE_TEST_SUITE_P(, AnyKernel, testing::Values(Backend::fastest, Backend::interpreter),
                         [](const auto& each) { return each.param == Backend::fastest ? "fastest" : "interpreter"; });

}  // namespace
}  // namespace simrun::tests
