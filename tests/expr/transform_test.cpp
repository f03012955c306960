#include <gmock/gmock.h>

#include <array>

#include "core/constants.hpp"
#include "expr/eval/interval.hpp"
#include "expr/graph/math.hpp"
#include "expr/graph/piecewise.hpp"
#include "expr/passes/differentiate.hpp"
#include "expr/passes/optimize.hpp"
#include "expr/passes/switches.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

bool is_finite_throughout(Expr root, const std::vector<double>& point) {
  return std::ranges::all_of(tape_of(root).originals, [&](Expr part) { return std::isfinite(value_at(part, point)); });
}

double central_difference(Expr root, std::vector<double> point, std::size_t index) {
  constexpr double step = 1e-6;
  point[index] += step;
  const double above = value_at(root, point);
  point[index] -= 2 * step;
  return (above - value_at(root, point)) / (2 * step);
}

TEST(Derivative, OfEveryOperationMatchesDifferences) {
  for (const Op op : every_operation()) {
    if (op == Op::stop_gradient) continue;
    Graph graph;
    graph.add_table({-1, 0.5, 2});
    const Expr root = graph.make(op, graph.variable(0, 0), graph.variable(0, 1), graph.variable(0, 2));
    for (const std::vector<double>& point : {std::vector{0.3, 0.7, -1.1}, {0.8, -0.35, 2}, {-0.6, 1.3, 0.4}}) {
      if (std::isnan(value_at(root, point))) continue;
      for (std::size_t i = 0; i < point.size(); ++i) {
        EXPECT_NEAR(value_at(derivative(root, graph.variable(0, i)), point), central_difference(root, point, i), 1e-8)
            << "operation " << static_cast<int>(op) << ", operand " << i;
      }
    }
  }
}

TEST(Derivative, FollowsTheChainRuleThroughRandomExpressions) {
  const std::vector<Op> smooth{Op::add, Op::subtract, Op::multiply, Op::negate,       Op::sin,
                               Op::cos, Op::tanh,     Op::atan,     Op::multiply_add, Op::subtract_product};
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr root = random.grow(smooth, 10);
    const std::vector<double> point = random.numbers(3);
    std::vector<double> slopes(3);
    for (const auto& [index, slope] : gradient(root, 0)) slopes[index] = value_at(slope, point);
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      ASSERT_NEAR(slopes[i], central_difference(root, point, i), 1e-6 * (1 + std::abs(slopes[i]))) << "seed " << seed;
    }
  }
}

TEST(Derivative, OfAPowerIsFiniteAtZeroAndBelow) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  const Expr slope = derivative(pow(x, graph.parameter(3)), x);
  EXPECT_EQ(value_at(slope, {0}), 0);
  EXPECT_EQ(value_at(slope, {-2}), 12);
  EXPECT_EQ(value_at(derivative(pow(x, graph.constant(1.5)), x), {0}), 0);
}

TEST(Derivative, LeavesOutWhatIsDetachedOrUnread) {
  Graph graph;
  const auto slopes = gradient(stop_gradient(graph.variable(0, 0)) * graph.variable(0, 2) + graph.variable(1, 1), 0);
  ASSERT_EQ(slopes.size(), 1U);
  EXPECT_EQ(slopes[0].first, 2U);
  EXPECT_EQ(value_at(slopes[0].second, {5, 6, 7}), 5);
}

IntervalBound enclosure_of(Expr root, const std::vector<Interval>& box) {
  const Program program(in_order({&root, 1}));
  return IntervalEvaluator(program, root.graph().parameters())({box.data(), nullptr, nullptr, nullptr});
}

TEST(IntervalBounds, EncloseSamplesOfRandomExpressions) {
  const std::vector<Op> ops = every_operation();
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr root = random.grow(ops, 1 + random.below(8));
    std::vector<Interval> box;
    for (const double low : random.numbers(3)) box.push_back({low, low + std::pow(10, random.between(-2, 1))});
    const Interval range = enclosure_of(root, box).range;
    for (int sample = 0; sample < 8; ++sample) {
      std::vector<double> point(box.size());
      std::ranges::transform(box, point.begin(), [&](Interval side) { return random.between(side.low, side.high); });
      if (!is_finite_throughout(root, point)) continue;
      const double value = value_at(root, point);
      const double rounding = 1e-12 * (1 + std::abs(value));
      ASSERT_TRUE(range.low - rounding <= value && value <= range.high + rounding)
          << "seed " << seed << ": " << value << " is outside " << range.low << " to " << range.high;
    }
  }
}

TEST(IntervalBounds, OfATableEncloseEveryEntryInReach) {
  Graph graph;
  const Expr entry = graph.make(Op::lookup, graph.variable(0, 0), {}, {}, graph.add_table({10, 20}));
  EXPECT_TRUE(enclosure_of(entry, {{0, 1}}).range.contains(Interval{10, 20}));
}

TEST(IntervalBounds, AreTightForSquaresAndWaves) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  EXPECT_THAT(enclosure_of(x * x, {{-2, 3}}).range, testing::FieldsAre(0, 9));
  EXPECT_THAT(enclosure_of(sin(x), {{0, 3}}).range, testing::FieldsAre(0, 1));
}

TEST(IntervalBounds, AreNotTameOverManyPeriodsOrAPole) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  EXPECT_TRUE(enclosure_of(sin(x) / x, {{1, 2}}).is_resolved);
  EXPECT_FALSE(enclosure_of(sin(x), {{0, 50}}).is_resolved);
  EXPECT_FALSE(enclosure_of(1 / x, {{-1, 1}}).is_resolved);
}

Expr fixed_as_at(Expr root, const std::vector<double>& point) {
  const auto piece_of = [&](const SwitchUse& use) {
    return root.graph().parameter(use.identity.branch_at(value_at(use.argument, point)));
  };
  return with_frozen_branches({&root, 1}, piece_of).front();
}

TEST(FixedPieces, EqualTheFreeExpressionWhereTheyWereFixed) {
  const std::vector<Op> ops{Op::add,   Op::subtract, Op::multiply,  Op::negate, Op::abs,  Op::sign,
                            Op::floor, Op::search,   Op::min,       Op::max,    Op::less, Op::less_equal,
                            Op::equal, Op::select,   Op::not_equal, Op::sqrt,   Op::sin,  Op::stop_gradient};
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr root = random.grow(ops, 12);
    const std::vector<double> point = random.numbers(3);
    if (!is_finite_throughout(root, point)) continue;
    ASSERT_EQ(value_at(fixed_as_at(root, point), point), value_at(root, point)) << "seed " << seed;
  }
}

TEST(FixedPieces, CarryOnPastTheirJoints) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  EXPECT_EQ(value_at(fixed_as_at(abs(x), {1}), {-3}), -3);
  EXPECT_EQ(value_at(fixed_as_at(graph.make(Op::mod, x, graph.constant(2)), {3}), {4.5}), 2.5);
  EXPECT_EQ(value_at(fixed_as_at(sqrt(max(x, 0)), {1}), {-1}), 0);
}

TEST(FixedPieces, SpellingsOfOneSwitchShareItsIdentity) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  std::vector<Switch> found;
  with_frozen_branches(Exprs{1 < x, abs(1 - x), max(x, 1)}, [&](const SwitchUse& use) {
    found.push_back(use.identity);
    return Expr{};
  });
  ASSERT_EQ(found.size(), 3U);
  EXPECT_THAT(found, testing::Each(found.front()));
}

TEST(Streamlining, ChangesOnlyTheRounding) {
  const std::vector<Op> ops{Op::add, Op::subtract, Op::multiply, Op::divide, Op::negate, Op::select, Op::sin};
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr root = random.grow(ops, 10);
    const std::vector<double> point = random.numbers(3);
    if (!is_finite_throughout(root, point)) continue;
    const double value = value_at(root, point);
    ASSERT_NEAR(value_at(optimized({&root, 1}).front(), point), value, 1e-11 * (1 + std::abs(value))) << seed;
  }
}

TEST(Streamlining, KeepsExactCancellations) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  const Expr y = graph.variable(0, 1);
  const Expr r = graph.parameter(0.1);
  for (const Expr root : optimized(Exprs{sqrt(r * r - x * x), x * x - y * y})) {
    EXPECT_EQ(value_at(root, {0.1, 0.1}), 0);
  }
}

TEST(Streamlining, EqualAndOppositeTermsCancel) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  const Expr y = graph.variable(0, 1);
  const Expr k = graph.parameter(0.3);
  const Expr f = k * x * y;
  const Expr b = y / k;
  // Each is streamlined alone, so that no other root makes its products shared.
  for (const Expr root : {-f + f - b + b, f - f + b - b, b - b - f + f, x - x + -k * x * y + f, (f - b) + (b - f),
                          x - x + f * graph.parameter(1) - f}) {
    EXPECT_EQ(value_at(optimized({&root, 1}).front(), {0.7, 1e12 / 7}), 0);
  }
}

TEST(PiecewiseFunction, SplineReproducesPolynomialsOnUnevenPoints) {
  const std::vector<double> all{-1, -0.3, 0.1, 1.5, 1.6, 4};
  for (std::ptrdiff_t count = 2; count <= std::ssize(all); ++count) {
    const double degree = std::min(3.0, static_cast<double>(count - 1));
    const std::vector<double> x(all.begin(), all.begin() + count);
    std::vector<double> y(x.size());
    std::ranges::transform(x, y.begin(), [&](double at) { return std::pow(at - 0.5, degree) + at; });
    const Piecewise spline = spline_between(x, y);
    for (const double share : {0.05, 0.3, 0.55, 0.95}) {
      const double at = std::lerp(x.front(), x.back(), share);
      EXPECT_NEAR(spline(at), std::pow(at - 0.5, degree) + at, 1e-12) << count << " points";
      EXPECT_NEAR(spline.derivative()(at), degree * std::pow(at - 0.5, degree - 1) + 1, 1e-12) << count << " points";
    }
  }
}

TEST(PiecewiseFunction, PchipAgreesWithSciPy) {
  const Piecewise pchip = pchip_between({0, 1, 1.5, 4, 5, 9, 9.5}, {0, 0.1, 3, 3, -1, -7, -6.9});
  const std::vector<std::pair<double, double>> from_scipy{
      {0.3, 0.007724050632911392}, {1.2, 1.1366582278481008}, {2, 3.0}, {4.4, 1.8223999999999982}, {6, -3.2875},
      {9.4, -6.9352888888888895}};
  for (const auto& [x, y] : from_scipy) EXPECT_NEAR(pchip(x), y, 1e-14) << x;
  EXPECT_NEAR(pchip_between({0, 1, 1.1}, {0, 1, 0})(0.5), 0.875, 1e-14);
}

TEST(PiecewiseFunction, RangeOfACubicHasItsTurningPoints) {
  const Interval range = cubic_range({0, {0, 9, -6, 1}}, 3.5);  // x*(x - 3)^2
  EXPECT_NEAR(range.low, 0, 1e-14);
  EXPECT_NEAR(range.high, 4, 1e-14);
  EXPECT_EQ(cubic_range({0, {0, -2, 1, 0}}, 3).low, -1);
}

TEST(PiecewiseFunction, PassesThroughItsPointsAndHoldsItsEnds) {
  const std::vector<double> x{0, 1, 3, 4, 6};
  const std::vector<double> y{2, -1, 5, 0, 3};
  for (const auto join : {held_between, linear_between, spline_between, pchip_between}) {
    const Piecewise function = join(x, y);
    for (std::size_t i = 0; i < x.size(); ++i) EXPECT_EQ(function(x[i]), y[i]);
    EXPECT_EQ(function(-100), 2);
    EXPECT_EQ(function(100), 3);
    EXPECT_EQ(join({1}, {7})(5), 7);
    Graph graph;
    const Expr stored = TableFunction(graph, function)(graph.variable(0, 0));
    for (const double at : {-1.0, 0.0, 0.4, 3.0, 5.5, 9.0}) EXPECT_NEAR(value_at(stored, {at}), function(at), 1e-14);
  }
  EXPECT_EQ(held_between(x, y)(2.9), -1);
  EXPECT_EQ(linear_between(x, y)(2), 2);
}

}  // namespace
}  // namespace simrun::tests
