#include <gmock/gmock.h>

#include <bit>
#include <cstdlib>
#include <numbers>

#include "core/diagnostic.hpp"
#include "core/math/root_finding.hpp"
#include "core/statistics/compensated_sum.hpp"
#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "support/namespaces.hpp"

namespace simrun::tests {
namespace {

double decimal(std::int64_t digits, int exponent) {
  return std::strtod((std::to_string(digits) + "e" + std::to_string(exponent)).c_str(), nullptr);
}

TEST(DecimalClock, TicksAreTheDoublesNearestTheirDecimals) {
  for (const int exponent : {0, -1, -3, -9}) {
    for (const std::int64_t start : {0, 7, -123, 1'000'001}) {
      for (const std::int64_t step : {1, 3, 25, -7}) {
        const TimeGrid clock(decimal(start, exponent), decimal(step, exponent));
        for (std::int64_t count = 0; count < 1'000'000'000; count += 1 + count / 4) {
          const double time = decimal(start + count * step, exponent);
          const auto tick = static_cast<double>(count);
          ASSERT_EQ(clock.at(tick), time);
          ASSERT_EQ(clock.tick_at_or_before(time), tick);
          ASSERT_EQ(clock.tick_at_or_before(time + 0.9 * clock.step()), tick);
        }
      }
    }
  }
}

TEST(DecimalClock, AStepWithNoShortDecimalIsMultiplied) { EXPECT_EQ(TimeGrid(0, 1.0 / 3).at(300), 100); }

TEST(DecimalClock, ATickOneRoundingLateStillCounts) {
  EXPECT_EQ(TimeGrid(0, 0.1).tick_at_or_before(std::nextafter(0.3, 0)), 3);
}

TEST(NumberText, ReadsBackToTheSameDouble) {
  for (std::uint64_t i = 1; i <= 20'000; ++i) {
    const auto value = std::bit_cast<double>(i * 0x9E3779B97F4A7C15U);
    if (!std::isfinite(value)) continue;
    ASSERT_EQ(std::strtod(exact_text(value).c_str(), nullptr), value);
    ASSERT_EQ(parse_number(exact_text(value)), value);
  }
}

TEST(NumberText, IsShortAndCountsReadAsCounts) {
  EXPECT_EQ(exact_text(0.3), "0.3");
  EXPECT_EQ(exact_text(0.1 + 0.2), "0.30000000000000004");
  EXPECT_EQ(exact_text(100000), "100000");
  EXPECT_EQ(exact_text(5e-324), "5e-324");
  EXPECT_EQ(rounded_text(std::numbers::pi, 4), "3.142");
}

TEST(NumberText, OnlyAWholeFiniteNumberParses) {
  EXPECT_EQ(parse_number("+1.5E2"), 150);
  for (const char* text : {"", "+", "+-1", "1x", "1,5", "nan", "inf", "1e999", "0x10"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST(NearestName, FindsSlipsAndNothingElse) {
  const std::vector<std::string> names{"states", "derivatives", "stop", "start", "x"};
  EXPECT_EQ(nearest_name("derivitives", names), "derivatives");
  EXPECT_EQ(nearest_name("sotp", names), "stop");
  EXPECT_EQ(nearest_name("STATES", names), "states");
  EXPECT_EQ(nearest_name("X", names), "x");
  EXPECT_EQ(nearest_name("y", names), std::nullopt);
  EXPECT_EQ(nearest_name("gravity", names), std::nullopt);
  EXPECT_EQ(suggestion("gravity", {"a", "b", "c"}), "; use a, b or c");
}

TEST(FaultText, TheCaretCountsCharactersNotBytes) {
  const Diagnostic diagnostic{{std::make_shared<const std::string>("a.json"), 3}, "model.x", "bad", "θ + q", 5};
  EXPECT_EQ(to_string(diagnostic), "a.json:3: model.x: bad\n    θ + q\n        ^");
}

TEST(FaultText, HoldsNoControlCharactersFromTheInput) {
  EXPECT_THAT(to_string(Diagnostic{{}, "\x1B[2J", "\x1B[2J", "\x1B[2J", 0}), testing::Not(testing::HasSubstr("\x1B")));
}

TEST(CompensatedSum, KeepsSmallTermsBesideLargeOnes) {
  CompensatedSum sum;
  for (const double term : {1.0, 1e100, 1.0, -1e100}) sum.add(term);
  EXPECT_EQ(sum.value(), 2);
}

TEST(SignChange, IsFoundToARoundingOnItsFarSide) {
  const auto parabola = [](double x) { return 2 - x * x; };
  const double root = find_sign_change(parabola, 0, 2, 2, -2);
  EXPECT_DOUBLE_EQ(root, std::numbers::sqrt2);
  EXPECT_LE(parabola(root), 0);
  EXPECT_DOUBLE_EQ(find_sign_change([](double x) { return x > 0.3 ? 1 : -1e9; }, 1, 1, 0, -1e9), 0.3);
}

}  // namespace
}  // namespace simrun::tests
