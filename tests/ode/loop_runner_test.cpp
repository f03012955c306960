#include "ode/loops/loop_runner.hpp"

#include <gtest/gtest.h>

#include "core/constants.hpp"
#include "expr/graph/math.hpp"
#include "expr/jit/native.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

using ode::Loop;

/// The expression's value for one term, by the interpreter of single values.
class TermEvaluator {
 public:
  explicit TermEvaluator(Expr term)
      : kernel_(in_order({&term, 1}), Backend::interpreter), evaluate_(kernel_, term.graph().parameters()) {}

  double operator()(const std::vector<double>& inputs) {
    double value = 0;
    evaluate_(inputs.data(), nullptr, nullptr, &value);
    return value;
  }

 private:
  Kernel kernel_;
  Evaluator evaluate_;
};

/// The result buffer after each of two calls, which take the tiles in opposite orders.
std::array<std::vector<double>, 2> results_of(const Loop& loop, std::vector<double> state, std::size_t size) {
  const std::deque<ode::CompiledLoop> compiled = ode::compile_loops({loop});
  ode::LoopRunner runner(compiled, true);
  std::array<std::vector<double>, 2> results;
  for (std::vector<double>& result : results) {
    result.assign(size, 1);
    const std::array<double*, ode::first_free_array> buffers{nullptr, state.data(), nullptr, nullptr, result.data()};
    runner(buffers, loop.values.front().graph().parameters());
  }
  return results;
}

std::vector<Op> operations_without_calls() {
  std::vector<Op> ops = every_operation();
  std::erase_if(ops, is_call);
  return ops;
}

/// For each row i, the sum over j of term(W[i][j], x[j], x[i]), where the state is x and then W.
Loop row_sums(std::int64_t rows, std::int64_t length, Expr term) {
  return {.counts = {rows, 1, 1, length, 1, 1},
          .inputs = {{ode::state_array, rows + length, {length, 0, 0, 1}},
                     {ode::state_array, 0, {0, 0, 0, 1}},
                     {ode::state_array, 0, {1}}},
          .outputs = {{ode::result_array, 0, {1}}},
          .values = {term},
          .summed_axis = 3};
}

/// The order of additions that the interpreter follows, and so the machine code must.
double sum_in_lanes(std::span<const double> terms, std::size_t registers) {
  std::array<double, 16> lanes{};
  std::size_t e = 0;
  for (const std::size_t width : {4 * registers, std::size_t{4}}) {
    for (; e + width <= terms.size(); e += width) {
      for (std::size_t k = 0; k < width; ++k) lanes[k] += terms[e + k];
    }
  }
  for (; e < terms.size(); ++e) lanes[e + 4 - terms.size()] += terms[e];
  const auto lane = [&](std::size_t k) { return (lanes[k] + lanes[k + 4]) + (lanes[k + 8] + lanes[k + 12]); };
  return (lane(0) + lane(2)) + (lane(1) + lane(3));
}

TEST(LoopRunner, RandomSumsOfEveryLengthHaveTheBitsOfTheStatedOrder) {
  constexpr std::size_t rows = 3;
  const std::vector<Op> plain{Op::add, Op::multiply, Op::subtract, Op::min, Op::max, Op::abs, Op::less, Op::select};
  std::size_t unrolled = 0;
  for (std::size_t seed = 0; seed < 400; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr term = random.grow(seed % 3 == 0 ? every_operation() : plain, 1 + random.below(seed % 2 == 0 ? 8 : 90));
    const std::size_t length = 4 + random.below(50);
    std::vector<double> state = random.numbers(rows + length + rows * length);
    if (seed % 5 == 0) state[random.below(state.size())] = seed % 2 == 0 ? not_a_number : infinity;
    const Loop loop = row_sums(rows, static_cast<std::int64_t>(length), term);
    const std::vector<double> found = results_of(loop, state, rows).front();

    LoopLayout layout;
    layout.row_sum = LoopLayout::Operand{};
    const std::size_t registers = partial_sum_count(Program(in_order({&term, 1})), layout);
    unrolled += registers > 1 ? 1 : 0;
    TermEvaluator value(term);
    for (std::size_t i = 0; i < rows; ++i) {
      std::vector<double> terms(length);
      for (std::size_t j = 0; j < length; ++j)
        terms[j] = value({state[rows + length + i * length + j], state[j], state[i]});
      ASSERT_TRUE(same_bits(found[i], 1 + sum_in_lanes(terms, registers))) << "seed " << seed << ", row " << i;
    }
  }
  EXPECT_GT(unrolled, 50);
  EXPECT_LT(unrolled, 350);
}

TEST(LoopRunner, SumsOfManyTilesAreTheSameInBothDirections) {
  for (const auto& [rows, length] : {std::pair<std::size_t, std::size_t>{301, 203}, {3, 30'001}, {5000, 3}}) {
    RandomGraph random(rows, 1, 3);
    const std::vector<double> state = random.numbers(rows + length + rows * length);
    const Expr term = random.graph.variable(0, 0) * random.graph.variable(0, 1);
    const auto [forward, backward] =
        results_of(row_sums(static_cast<std::int64_t>(rows), static_cast<std::int64_t>(length), term), state, rows);
    EXPECT_EQ(forward, backward);
    for (std::size_t i = 0; i < rows; ++i) {
      double sum = 1;
      for (std::size_t j = 0; j < length; ++j) sum += state[rows + length + i * length + j] * state[j];
      ASSERT_NEAR(forward[i], sum, 1e-10) << rows << " rows";
    }
  }
}

TEST(LoopRunner, ExtremesPassOnNaNFromEitherSideInBothDirections) {
  constexpr std::size_t size = 40'003;
  RandomGraph random(1, 1, 2);
  const Expr a = random.graph.variable(0, 0);
  const Expr b = random.graph.variable(0, 1);
  const Loop loop{.counts = {size, 1, 1, 1, 1, 1},
                  .inputs = {{ode::state_array, 0, {1}}, {ode::state_array, 1, {1}}},
                  .outputs = {{ode::result_array, 0, {1}}, {ode::result_array, size, {1}}},
                  .values = {min(a, b), max(a, b)}};
  std::vector<double> state = random.numbers(size + 1);
  for (std::size_t i = size / 2; i < size; i += 37) state[i] = not_a_number;  // the first tiles have none
  for (const std::vector<double>& found : results_of(loop, state, 2 * size)) {
    for (std::size_t i = 0; i < size; ++i) {
      const bool is_nan = std::isnan(state[i] + state[i + 1]);
      ASSERT_TRUE(same_bits(found[i], is_nan ? not_a_number : std::min(state[i], state[i + 1]))) << i;
      ASSERT_TRUE(same_bits(found[size + i], is_nan ? not_a_number : std::max(state[i], state[i + 1]))) << i;
    }
  }
}

TEST(LoopRunner, RandomBodiesOnRowsHaveTheInterpretersBitsWithAndWithoutNaN) {
  constexpr std::size_t rows = 3;
  const std::vector<Op> few{Op::add, Op::multiply, Op::min, Op::max, Op::less, Op::select, Op::multiply_add};
  for (std::size_t seed = 0; seed < 900; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr body = random.grow(seed % 3 == 0 ? few : operations_without_calls(), 1 + random.below(80));
    const std::size_t length = 4 + random.below(60);  // either side of where AVX-512 starts
    const auto stride = static_cast<std::int64_t>(length);
    const Loop loop{
        .counts = {rows, stride, 1, 1, 1, 1},
        .inputs = {{ode::state_array, 0, {stride, 1}}, {ode::state_array, 1, {stride, 1}}, {ode::state_array, 0, {1}}},
        .outputs = {{ode::result_array, 0, {stride, 1}}},
        .values = {body}};
    std::vector<double> state = random.numbers(rows * length + 1);
    if (seed % 2 == 0) state[random.below(state.size())] = not_a_number;
    TermEvaluator value(body);
    for (const std::vector<double>& found : results_of(loop, state, rows * length)) {
      for (std::size_t k = 0; k < found.size(); ++k)
        ASSERT_TRUE(same_bits(found[k], value({state[k], state[k + 1], state[k / length]}))) << "seed " << seed;
    }
  }
}

TEST(LoopRunner, AnInfinityInAnyLaneReachesTheCheckedTotal) {
  for (const std::int64_t length : {11, 43}) {
    RandomGraph random(1, 1, 1);
    const Expr twice = 2 * random.graph.variable(0, 0);
    const std::deque<ode::CompiledLoop> compiled = ode::compile_loops({{.counts = {length, 1, 1, 1, 1, 1},
                                                                        .inputs = {{ode::state_array, 0, {1}}},
                                                                        .outputs = {{ode::result_array, 0, {1}}},
                                                                        .values = {twice},
                                                                        .checked = twice}});
    ode::LoopRunner runner(compiled, true);
    std::vector<double> state(static_cast<std::size_t>(length), 1);
    std::vector<double> result = state;
    const std::array<double*, ode::first_free_array> buffers{nullptr, state.data(), nullptr, nullptr, result.data()};
    for (double& element : state) {
      EXPECT_TRUE(std::isfinite(runner(buffers, random.graph.parameters())));
      element = infinity;
      EXPECT_EQ(runner(buffers, random.graph.parameters()), infinity) << "element " << &element - state.data();
      element = 1;
    }
  }
}

/// An instruction that cannot be assembled would leave the loop to the interpreter, with the same results.
TEST(LoopRunner, EveryOperationIsAssembledForShortAndLongRows) {
  for (std::size_t seed = 0; seed < 100; ++seed) {
    RandomGraph random(seed, 1, 2);
    const Expr body = random.grow(operations_without_calls(), 60);
    const Program program(in_order({&body, 1}));
    LoopLayout layout;
    layout.inputs = {{}, {.is_shared = true}};
    layout.outputs = {{}};
    layout.pointer_count = 1;
    layout.is_wide = true;
    const bool has_machine_code = compile_native(program, nullptr).entry != nullptr;
    for (const std::size_t length : {4U, 1000U}) {
      layout.usual_length = length;
      EXPECT_EQ(compile_native_loop(program, layout, NanOperands::passed_on).entry != nullptr, has_machine_code);
    }
  }
}

}  // namespace
}  // namespace simrun::tests
