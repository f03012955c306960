#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::HasSubstr;

Outcome solve(const std::string& equation, const std::string& start, const std::vector<std::string>& settings = {}) {
  return run(
      R"({"model": {"type": "root", "unknowns": {"x": ")" + start + R"("}, "equations": [")" + equation + R"("]}})",
      settings);
}

TEST(FalseRoots, APoleIsNotARoot) { EXPECT_FALSE(solve("tan(x) - 1", "pi/2").complete); }

TEST(FalseRoots, ASlopeThatIsZeroToRoundingIsReported) {
  EXPECT_THAT(solve("sin(x) - 0.5", "90 deg").results.error, HasSubstr("derivative is zero"));
  EXPECT_THAT(solve("cos(x) + 2", "pi").results.error, HasSubstr("derivative is zero"));
}

TEST(FalseRoots, AJumpInABracketIsNotARootAtAnyTolerance) {
  EXPECT_THAT(solve("sign(x - 0.3)", "1", {"bracket=[0, 2]"}).results.error, HasSubstr("jump"));
  EXPECT_THAT(solve("sign(x - 0.3)", "1", {"bracket=[0, 2]", "tolerance.x=1e-3"}).results.error, HasSubstr("jump"));
}

TEST(FalseRoots, ATinyRootIsNotTakenForZero) { EXPECT_DOUBLE_EQ(solve("x^2 - 1e-40", "1")["final.x"], 1e-20); }

TEST(AwkwardRoots, AMultipleRootIsFound) {
  for (const char* equation : {"x^2", "x^10", "exp(x) - 1 - x"}) {
    const Outcome outcome = solve(equation, "1");
    EXPECT_TRUE(outcome.complete) << equation;
    EXPECT_NEAR(outcome["final.x"], 0, 1e-7) << equation;
  }
}

TEST(AwkwardRoots, ABracketMayEndAtASingularity) {
  EXPECT_DOUBLE_EQ(solve("log(x) + 1", "1", {"bracket=[0, 2]"})["final.x"], std::exp(-1));
  EXPECT_DOUBLE_EQ(solve("tan(x) - 1", "pi/2", {R"(bracket=[0, "pi/2"])"})["final.x"], std::numbers::pi / 4);
}

}  // namespace
}  // namespace simrun::tests
