#include "expr/parse/typed_expr.hpp"

#include <gmock/gmock.h>

#include <map>
#include <numbers>

#include "core/diagnostic.hpp"
#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

using testing::HasSubstr;
using Values = std::initializer_list<std::pair<const char*, double>>;

class Expression : public testing::Test, public NameResolver {
 protected:
  std::optional<TypedExpr> find(const std::string& name) override {
    return terms_.contains(name) ? std::optional(terms_.at(name)) : std::nullopt;
  }
  std::vector<std::string> known() const override { return {"x", "length", "speed", "t"}; }

  TypedExpr term(const std::string& text) { return build_term(parse_expression(text), graph_, *this); }
  double value(const std::string& text) { return value_at(term(text).expr, {3}); }

  void expect_values(Values cases) {
    for (const auto& [text, expected] : cases) EXPECT_DOUBLE_EQ(value(text), expected) << text;
  }

  TextError diagnostic(const std::string& text) {
    try {
      term(text);
      return {"accepted", std::string::npos};
    } catch (const TextError& error) {
      return error;
    }
  }

  void define(const std::string& name, double number) { terms_[name] = {graph_.parameter(number)}; }

 private:
  Graph graph_;
  std::map<std::string, TypedExpr> terms_{{"x", {graph_.variable(0, 0)}},
                                          {"length", {graph_.parameter(2), dimensions::length, true}},
                                          {"speed", {graph_.parameter(4), dimensions::speed, true}},
                                          {"t", {graph_.parameter(1), dimensions::time}}};
};

TEST_F(Expression, ArithmeticHasTheUsualPrecedence) {
  expect_values({{"-x^2", -9},
                 {"2^3^2", 512},
                 {"2**3**2", 512},
                 {"1/2", 0.5},
                 {"2^-1", 0.5},
                 {"(-x)^2", 9},
                 {"1 + 2*x", 7},
                 {"12/x/2", 2},
                 {"10 - x - 2", 5},
                 {"12/x*2", 8},
                 {"x - -x", 6},
                 {"2*x^2", 18},
                 {"x^-2*9", 1},
                 {".5e1 + 1.", 6},
                 {"x^0", 1},
                 {"(x + 1)^1.5", 8}});
}

TEST_F(Expression, LogicBindsLooserThanComparison) {
  expect_values({{"1 + 1 < x", 1},
                 {"x >= 3 and x <= 3", 1},
                 {"x > 3 or x != 3", 0},
                 {"not x == 4", 1},
                 {"1 or 0 and 0", 1},
                 {"not 0 and 0", 0},
                 {"x and 2", 1},
                 {"if(x < 0, log(-x), 5)", 5}});
}

TEST_F(Expression, FunctionsHaveTheirKnownValues) {
  constexpr double pi = std::numbers::pi;
  expect_values({{"sin(pi/6)", 0.5},
                 {"cos(pi/3)", 0.5},
                 {"tan(pi/4)", 1},
                 {"asin(1)", pi / 2},
                 {"acos(-1)", pi},
                 {"atan(1)", pi / 4},
                 {"atan2(1, -1)", 3 * pi / 4},
                 {"sinh(log(2))", 0.75},
                 {"cosh(log(2))", 1.25},
                 {"tanh(log(2))", 0.6},
                 {"exp(1)", std::numbers::e},
                 {"log10(1000)", 3},
                 {"sqrt(x + 1)", 2},
                 {"abs(-x)", 3},
                 {"sign(-x)", -1},
                 {"sign(0)", 0},
                 {"min(4, x, 5)", 3},
                 {"max(x, 7)", 7},
                 {"clamp(x, 0, 2)", 2},
                 {"floor(-x/2)", -2},
                 {"ceil(x/2)", 2},
                 {"hypot(x, 4)", 5},
                 {"mod(-1, x)", 2},
                 {"mod(1, -x)", -2},
                 {"mod(6, x)", 0}});
}

TEST_F(Expression, NamesUseAnyScriptAndHideConstants) {
  define("θ", 2);
  define("ω0", 5);
  define("pi", 3);
  define("order", 7);
  expect_values({{"θ*ω0", 10}, {"pi", 3}, {"order", 7}, {"2 × x² − 1", 17}});
}

TEST_F(Expression, UnitsFollowNumbersInBrackets) {
  expect_values({{"2.6[g]", 0.0026}, {"2[cm]^2", 4e-4}, {"36[km/h]", 10}, {"-5[degC]", 268.15}});
}

TEST_F(Expression, FaultsPointAtTheirPlace) {
  struct Case {
    const char* text;
    std::size_t offset;
    const char* words;
  };
  for (const Case& each : std::initializer_list<Case>{{"", 0, "empty"},
                                                      {"x + ", 4, "ends too soon"},
                                                      {"2*(x + 1", 2, "never closed"},
                                                      {"x + 1)", 5, "')'"},
                                                      {"x + * 2", 4, "'*'"},
                                                      {"1 + lenght", 4, "did you mean 'length'"},
                                                      {"1 + X", 4, "did you mean 'x'"},
                                                      {"1 + sqr(x)", 4, "did you mean 'sqrt'"},
                                                      {"1 + atan2(x)", 4, "2 arguments"},
                                                      {"2 m", 2, "2*m"},
                                                      {"2 m", 2, "2[m]"},
                                                      {"2(x)", 1, "'*'"},
                                                      {"0 < x < 1", 6, "and"},
                                                      {"x = 1", 2, "=="},
                                                      {"x % 2", 2, "mod"},
                                                      {"2[m/secnd]", 4, "second"},
                                                      {"1e999", 0, "range"},
                                                      {"length + speed", 7, "a length (m) and a speed (m/s)"}}) {
    EXPECT_THAT(diagnostic(each.text).what(), HasSubstr(each.words)) << each.text;
    EXPECT_EQ(diagnostic(each.text).offset(), each.offset) << each.text;
  }
}

TEST_F(Expression, LongSumsAreReadAndDeepNestingIsRefused) {
  std::string sum = "x";
  for (int i = 1; i < 50'000; ++i) sum += "+x";
  EXPECT_EQ(value(sum), 150'000);
  for (const char opener : {'(', '-'}) {
    EXPECT_THAT(diagnostic(std::string(50'000, opener) + "x").what(), HasSubstr("nested too deep"));
  }
}

TEST_F(Expression, DimensionsFollowTheArithmetic) {
  EXPECT_EQ(term("length/speed").dimension, dimensions::time);
  EXPECT_EQ(term("speed^2/length").dimension, dimensions::acceleration);
  EXPECT_EQ(term("sqrt(length*length)").dimension, dimensions::length);
  EXPECT_EQ(term("(length^3)^(1/3)").dimension, dimensions::length);
  EXPECT_EQ(term("max(0, speed*t) + 1").dimension, dimensions::length);
}

TEST_F(Expression, KnownDimensionsMustAgree) {
  for (const char* text : {"length - speed", "length < speed", "min(length, speed)", "if(x > 0, length, speed)",
                           "clamp(length, 0, 1[s])", "length + t", "atan2(length, speed)"}) {
    EXPECT_THAT(diagnostic(text).what(), HasSubstr("cannot")) << text;
  }
  for (const char* text : {"sin(length)", "exp(speed*t)", "2^length"}) {
    EXPECT_THAT(diagnostic(text).what(), HasSubstr("pure number")) << text;
  }
}

TEST_F(Expression, BareNumbersAndPlainTimeFitAnyDimension) {
  for (const char* text : {"length + 1", "length + 2*speed", "t + t^2", "cos(t)", "sin(speed*t/length)"}) {
    EXPECT_STREQ(diagnostic(text).what(), "accepted") << text;
  }
}

}  // namespace
}  // namespace simrun::tests
