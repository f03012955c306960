#include "expr/passes/affine_forms.hpp"

#include <gtest/gtest.h>

#include "expr/random_graph.hpp"

namespace simrun::tests {
namespace {

struct NumericForm {
  double centre;
  double slope;
  double radius;
};

NumericForm form_of(Expr root, const std::vector<NumericForm>& variables) {
  Graph& graph = root.graph();
  std::vector<AffineForm> forms;
  forms.reserve(variables.size());
  // Parameters, since constants would be simplified away.
  for (const auto& [centre, slope, radius] : variables)
    forms.push_back({graph.parameter(centre), graph.parameter(slope), graph.parameter(radius)});
  const AffineForm form = affine_forms_of({&root, 1}, {forms}).front();
  return {value_at(form.centre), value_at(form.slope), value_at(form.radius)};
}

TEST(AffineForms, HoldEveryValueOfAnyExpression) {
  int checked = 0;
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    RandomGraph random(seed, 1, 3);
    const Expr root = random.grow(every_operation(), 1 + random.below(6));
    const double scale = std::pow(10, random.between(-4, 0.3));
    std::vector<NumericForm> variables;
    for (const double centre : random.numbers(3))
      variables.push_back({centre, scale * random.between(-1, 1), scale * random.between(0, 0.3)});
    const NumericForm form = form_of(root, variables);
    if (!std::isfinite(form.centre + form.slope + form.radius)) continue;
    for (int sample = 0; sample < 12; ++sample) {
      const double s = random.between(-1, 1);
      std::vector<double> point;
      point.reserve(variables.size());
      for (const auto& [centre, slope, radius] : variables)
        point.push_back(centre + slope * s + radius * random.between(-1, 1));
      ASSERT_LE(std::abs(value_at(root, point) - (form.centre + form.slope * s)), form.radius * (1 + 1e-9))
          << "seed " << seed;
      ++checked;
    }
  }
  EXPECT_GT(checked, 30'000);
}

TEST(AffineForms, CancelWhatMovesTogether) {
  Graph graph;
  const Expr x = graph.variable(0, 0);
  const Expr y = graph.variable(0, 1);
  const NumericForm form = form_of(2 * x - y, {{1, 0.5, 0.01}, {3, 1, 0.02}});
  EXPECT_EQ(form.centre, -1);
  EXPECT_EQ(form.slope, 0);
  EXPECT_NEAR(form.radius, 0.04, 1e-14);
}

TEST(AffineForms, DecideAConditionOnlyWhereItCannotChange) {
  Graph graph;
  const Expr is_outside = 0.5 < abs(graph.variable(0, 0) - 1);
  EXPECT_EQ(form_of(is_outside, {{2, 0.3, 0.1}}).radius, 0);
  EXPECT_EQ(form_of(is_outside, {{1, 0.05, 0.01}}).radius, 0);
  EXPECT_EQ(form_of(is_outside, {{1.6, 0.05, 0.06}}).radius, 1);
}

}  // namespace
}  // namespace simrun::tests
