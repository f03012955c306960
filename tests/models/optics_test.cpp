#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

std::string bench(const std::string& source, const std::string& elements) {
  return fmt::format(R"({{"model": {{"type": "optics", "source": {}, "rays": [-0.1, 0, 0.1], "elements": [{}]}}}})",
                     source, elements);
}

std::string lens(double x, double focal_length) {
  return fmt::format(R"({{"type": "thin_lens", "point": [{}, 0], "normal": [1, 0], "focal_length": {}}},)", x,
                     focal_length);
}

std::string mirror(double radius) {
  return fmt::format(R"({{"type": "spherical_mirror", "point": [0, 0], "normal": [-1, 0], "radius": {}}})", radius);
}

void expect_image(const Outcome& outcome, double x, double y, bool is_virtual, double tolerance = 1e-12) {
  EXPECT_NEAR(outcome["image.x"], x, tolerance);
  EXPECT_NEAR(outcome["image.y"], y, tolerance);
  EXPECT_EQ(outcome["image.virtual"], is_virtual ? 1 : 0);
  EXPECT_LT(outcome["image.spread"], tolerance);
}

TEST(Optics, LensObeysTheLensEquation) {
  expect_image(solved(bench("[-3, 0.2]", lens(0, 1))), 1.5, -0.1, false);
  expect_image(solved(bench("[-0.5, 0.2]", lens(0, 1))), -1, 0.4, true);
  expect_image(solved(bench("[-3, 0.2]", lens(0, -1))), -0.75, 0.05, true);
}

TEST(Optics, SecondLensImagesTheFirstImage) {
  expect_image(solved(bench("[-3, 0.2]", lens(0, 1) + lens(3.5, 1))), 5.5, 0.1, false);
}

TEST(Optics, LensWorksInAnyOrientation) {
  for (const double turn : {0.7, half_turn / 2, half_turn, -2.0}) {
    const double c = std::cos(turn);
    const double s = std::sin(turn);
    const Outcome outcome = solved(bench(fmt::format("[{}, {}]", -3 * c, -3 * s), lens(0, 1)),
                                   {fmt::format("rays=[{}, {}]", turn - 0.1, turn + 0.2),
                                    fmt::format("elements[0].normal=[{}, {}]", -2 * c, -2 * s)});
    expect_image(outcome, 1.5 * c, 1.5 * s, false);
  }
}

TEST(Optics, PlaneMirrorReflectsTheSource) {
  expect_image(solved(bench("[-2, 0.5]", R"({"type": "plane_mirror", "point": [0, 0], "normal": [-1, 1]})")), 0.5, -2,
               true);
}

TEST(Optics, SphericalMirrorObeysTheMirrorEquationNearItsAxis) {
  const Settings paraxial{"rays=[-1e-4, 0, 1e-4]"};
  expect_image(solved(bench("[-3, 0]", mirror(2)), paraxial), -1.5, 0, false, 1e-6);
  expect_image(solved(bench("[-0.5, 0]", mirror(2)), paraxial), 1, 0, true, 1e-6);
  expect_image(solved(bench("[-3, 0]", mirror(-2)), paraxial), 0.75, 0, true, 1e-6);
}

TEST(Optics, SphericalMirrorIsPerfectOnlyAtItsCentre) {
  expect_image(solved(bench("[-2, 0]", mirror(2))), -2, 0, false);
  EXPECT_GT(solved(bench("[-3, 0]", mirror(2)), {"rays=[-0.3, -0.1, 0.1, 0.3]"})["image.spread"], 1e-3);
}

TEST(Optics, TableIsTheRaySegments) {
  const Outcome outcome = solved(bench("[-3, 0]", lens(0, 1)));
  const double height = 3 * std::tan(0.1);
  EXPECT_THAT(outcome.table.column("ray"), ElementsAre(0, 0, 1, 1, 2, 2));
  EXPECT_THAT(outcome.table.column("x1"), all_near({0, 1.5, 0, 1.5, 0, 1.5}, 1e-12));
  EXPECT_THAT(outcome.table.column("y0"), all_near({0, -height, 0, 0, 0, height}, 1e-12));
}

TEST(Optics, ParallelOrMissingRaysGiveAWarningAndNoImage) {
  const auto expect_none = [](const Outcome& outcome, const std::string& code) {
    EXPECT_THAT(outcome.warning_codes(), ElementsAre(code));
    EXPECT_EQ(outcome.results.at("image.x"), std::nullopt);
  };
  expect_none(solved(bench("[-1, 0.1]", lens(0, 1))), "no_image");
  expect_none(solved(bench("[3, 0]", lens(0, 1))), "ray_missed");
  expect_none(solved(bench("[-3, 0]", lens(0, 1)), {"elements[0].aperture=0.5"}), "ray_missed");
}

TEST(Optics, RefusesAnElementThatCannotExist) {
  EXPECT_THAT(refusal(bench("[-3, 0]", lens(0, 0))), HasSubstr("focal_length"));
  EXPECT_THAT(refusal(bench("[-3, 0]", lens(0, 1)), {"elements[0].normal=[0, 0]"}), HasSubstr("normal"));
}

}  // namespace
}  // namespace simrun::tests
