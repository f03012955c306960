#include "expr/eval/ball_arithmetic.hpp"

#include <gtest/gtest.h>

#include "expr/graph/math.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

Ball ball_of(Expr root, const std::vector<double>& point, const std::vector<double>& radii) {
  const Program program(in_order({&root, 1}));
  BallEvaluator balls(program, root.graph().parameters());
  balls.evaluate({point.data()}, {radii.data()});
  return balls.result();
}

TEST(BallArithmetic, BoundsEveryPerturbationOfAContinuousExpression) {
  const std::vector<Op> ops{Op::negate,   Op::sqrt,   Op::abs,          Op::sin,   Op::cos,   Op::tan,   Op::asin,
                            Op::acos,     Op::atan,   Op::sinh,         Op::cosh,  Op::tanh,  Op::exp,   Op::log,
                            Op::log10,    Op::add,    Op::min,          Op::max,   Op::pow,   Op::hypot, Op::subtract,
                            Op::multiply, Op::divide, Op::multiply_add, Op::asinh, Op::acosh, Op::atanh, Op::expm1,
                            Op::log1p,    Op::log2,   Op::erf,          Op::erfc,  Op::tgamma};
  int checked = 0;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr root = random.grow(ops, 1 + random.below(6));
    const std::vector<double> centre = random.numbers(3);
    const std::vector<double> radii(3, std::pow(10, random.between(-15, 0)));
    const Ball ball = ball_of(root, centre, radii);
    if (!std::isfinite(value_at(root, centre)) || !std::isfinite(ball.radius)) continue;
    const Exprs symbols(3, random.graph.constant(radii[0]));
    EXPECT_FALSE(value_at(radii_of({&root, 1}, {symbols}).front(), centre) > ball.radius * (1 + 1e-9)) << seed;
    for (int sample = 0; sample < 8; ++sample) {
      std::vector<double> point = centre;
      for (double& x : point) x += 0.7 * radii[0] * random.between(-1, 1);
      ASSERT_FALSE(std::abs(value_at(root, point) - ball.value) > 2 * ball.radius) << "seed " << seed;
      ++checked;
    }
  }
  EXPECT_GT(checked, 10000);
}

TEST(BallArithmetic, RoundingDoesNotGrowAcrossAJump) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  for (const Expr jump :
       {select(equals(x, 1), x, 50 + x), floor(x) + x, graph.make(Op::mod, 12 * x, graph.constant(7))})
    EXPECT_LT(ball_of(jump, {1}, {1e-16}).radius, 1e-14);
}

TEST(BallArithmetic, RoundingCoversCancellation) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  const Ball ball = ball_of((x + 1e8) - 1e8, {0.1}, {0});
  EXPECT_GE(ball.radius, std::abs(ball.value - 0.1));
  EXPECT_LT(ball.radius, 1e-7);
}

}  // namespace
}  // namespace simrun::tests
