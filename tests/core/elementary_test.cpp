#include "core/math/elementary.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "support/namespaces.hpp"

namespace simrun::tests {
namespace {

double ulps_off(double found, long double exact) {
  const double size = std::abs(static_cast<double>(exact));
  return static_cast<double>(std::abs(found - exact) / (std::nextafter(size, 2.0) - size));
}

double worse_of_sine_and_cosine(double x) {
  const auto wide = static_cast<long double>(x);
  return std::max(ulps_off(elementary().sin(x), std::sin(wide)), ulps_off(elementary().cos(x), std::cos(wide)));
}

TEST(Elementary, SineAndCosineAreWithinAnUlp) {
  std::mt19937_64 random(1);
  for (int exponent = -30; exponent <= 40; ++exponent) {
    for (int k = 0; k < 2000; ++k) {
      const double x = std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), exponent);
      ASSERT_LE(worse_of_sine_and_cosine(x), 1) << std::hexfloat << x;
    }
  }
}

TEST(Elementary, SineAndCosineKeepTheirDigitsNearTheirZeros) {
  for (double turns = 1; turns < 6e8; turns = std::ceil(turns * 1.001)) {
    const double x = turns * std::numbers::pi / 2;
    for (const double near : {std::nextafter(x, 0.0), x, std::nextafter(x, 2 * x)})
      ASSERT_LE(worse_of_sine_and_cosine(near), 1) << std::hexfloat << near;
  }
}

TEST(Elementary, SineAndCosineOfSpecialAngles) {
  EXPECT_EQ(elementary().sin(std::numbers::pi / 2), 1);
  EXPECT_EQ(elementary().cos(0), 1);
  EXPECT_EQ(elementary().cos(std::numbers::pi), -1);
  EXPECT_TRUE(std::signbit(elementary().sin(-0.0)));
  EXPECT_EQ(elementary().sin(1e-310), 1e-310);
  EXPECT_TRUE(std::isnan(elementary().sin(std::numeric_limits<double>::infinity())));
  EXPECT_TRUE(std::isnan(elementary().cos(std::numeric_limits<double>::quiet_NaN())));
}

}  // namespace
}  // namespace simrun::tests
