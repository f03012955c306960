#include "api/registry.hpp"
#include "ode/checks.hpp"
#include "ode/methods.hpp"
#include "ode/methods/steppers.hpp"
#include "support/allocation.hpp"

namespace simrun::tests {
namespace {

/// A registered method with one choice of its own options.
struct Variant {
  std::string label;
  Settings options;
  int order;
  bool adaptive;

  Settings with_step(double step, const Settings& more = {}) const {
    Settings all = options;
    all.push_back(setting(adaptive ? "integrator.max_step" : "integrator.step", step));
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }

  /// With tolerances that reject nothing, so that every step is as long as it may be.
  Settings with_forced_step(double step, const Settings& more = {}) const {
    Settings all = with_step(step, more);
    if (adaptive) all.insert(all.end(), {"integrator.rtol=0.01", "integrator.atol=0.01"});
    return all;
  }

  /// Short enough for the leading error term to rule, and long enough for it to be well above rounding.
  double asymptotic_step() const {
    if (order > 5) return 0.5;
    if (order == 5) return 0.0625;
    return order > 2 ? 0.03125 : 0.0078125;
  }

  Settings ordinary(const Settings& more = {}) const { return with_step(adaptive ? 1 : 0.001, more); }
  /// The error to expect from `ordinary` on a problem whose scales are all near 1.
  double accuracy() const { return adaptive ? 1e-6 : 10 * std::pow(0.001, std::min(order, 3)); }
};

std::ostream& operator<<(std::ostream& out, const Variant& variant) { return out << variant.label; }

std::vector<Variant> variants() {
  std::vector<Variant> all;
  for (const Method& method : methods()) {
    if (method.kind == Method::Kind::stepless || (method.name == "bdf" && !has_bdf())) continue;
    const std::string choice = setting("integrator.method", method.name);
    all.push_back({method.name, {choice}, method.order, method.kind == Method::Kind::adaptive});
    if (method.name == "adams_bashforth") {
      for (const int order : {2, 3})
        all.push_back(
            {method.name + std::to_string(order), {choice, setting("integrator.order", order)}, order, false});
    }
    if (method.name == "backward_euler") {
      for (const char* solve : {"linearized", "predictor"})
        all.push_back({method.name + "_" + solve, {choice, setting("integrator.solve", solve)}, 1, false});
    }
  }
  return all;
}

std::vector<Variant> variants_of_one_order() {
  std::vector<Variant> all = variants();
  std::erase_if(all, [](const Variant& variant) { return variant.order == 0; });
  return all;
}

/// Copies of an oscillator x0, v0; x1, v1; ... whose force gives x = sin(t). In it, {0} is the copy's number.
std::string oscillators(const std::string& force, int copies = 1) {
  std::string states;
  std::string derivatives;
  for (int i = 0; i < copies; ++i) {
    states += fmt::format(R"("x{0}": 0, "v{0}": 1,)", i);
    derivatives += fmt::format(R"("x{0}": "v{0}", "v{0}": "{1}",)", i, fmt::format(fmt::runtime(force), i));
  }
  return equations(R"("states": {)" + states + R"(}, "derivatives": {)" + derivatives + "}", 8);
}

constexpr const char* spring_force = "-x{0}";
constexpr const char* forced_cubic = "-x{0} - 0.1*(x{0}^3 - sin(t)^3)";
constexpr const char* forced_damper = "-x{0} - 0.3*(v{0} - cos(t)) - 0.02*(v{0}^3 - cos(t)^3)";
constexpr int too_many_to_trace = 600;

double final_error(const Outcome& outcome) {
  return std::hypot(outcome["final.x0"] - std::sin(outcome["final.t"]),
                    outcome["final.v0"] - std::cos(outcome["final.t"]));
}

double row_error(const Outcome& outcome) {
  return std::max(worst_error(outcome, "x0", [](double t) { return std::sin(t); }),
                  worst_error(outcome, "v0", [](double t) { return std::cos(t); }));
}

class Order : public testing::TestWithParam<Variant> {
 protected:
  static void expect_order(const std::string& scenario, double (*error)(const Outcome&), const Settings& more,
                           int order = GetParam().order) {
    const Variant& method = GetParam();
    const double coarse = error(solved(scenario, method.with_forced_step(method.asymptotic_step(), more)));
    const double fine = error(solved(scenario, method.with_forced_step(method.asymptotic_step() / 2, more)));
    EXPECT_NEAR(std::log2(coarse / fine), order, 0.1 * order) << coarse << " then " << fine;
  }
};

TEST_P(Order, HoldsOnASpring) { expect_order(oscillators(spring_force), final_error, {"output.every=8"}); }
TEST_P(Order, HoldsWithANonlinearForce) { expect_order(oscillators(forced_cubic), final_error, {"output.every=8"}); }
TEST_P(Order, HoldsWithAForceOfVelocity) { expect_order(oscillators(forced_damper), final_error, {"output.every=8"}); }

TEST_P(Order, HoldsBetweenSteps) {
  // Radau IIA's interpolant is its collocation cubic, whose error is of order 4.
  const int order = GetParam().label == "radau5" ? 4 : GetParam().order;
  expect_order(oscillators(spring_force), row_error, {"output.every=0.0137"}, order);
}

TEST_P(Order, HoldsBackwardInTime) {
  expect_order(oscillators(forced_cubic), final_error, {"output.every=8", "time.stop=-8"});
}

TEST_P(Order, HoldsInALargeSystem) {
  expect_order(oscillators(forced_damper, too_many_to_trace), final_error, {"output.every=2", "time.stop=2"});
}

INSTANTIATE_TEST_SUITE_P(Registry, Order, testing::ValuesIn(variants_of_one_order()),
                         testing::PrintToStringParamName());

using Integrator = testing::TestWithParam<Variant>;

std::string spring_with(const std::string& events) {
  return equations(R"("states": {"x": 0, "v": 1}, "derivatives": {"x": "v", "v": "-x"}, "events": )" + events, 7);
}

TEST_P(Integrator, GivesAccurateRowsInBothDirections) {
  for (const double stop : {3, -3}) {
    const Outcome outcome =
        solved(oscillators(forced_cubic), GetParam().ordinary({setting("time.stop", stop), "output.every=0.0137"}));
    EXPECT_EQ(outcome["final.t"], stop);
    EXPECT_LT(row_error(outcome), GetParam().accuracy());
  }
}

TEST_P(Integrator, LargeSystemHasTheRowsOfItsParts) {
  const Settings settings = GetParam().with_step(0.05, {"time.stop=1", "output.every=0.13"});
  const Outcome one = solved(oscillators(forced_damper), settings);
  const Outcome many = solved(oscillators(forced_damper, too_many_to_trace), settings);
  EXPECT_THAT(many.table.column("x317"), all_near(one.table.column("x0"), GetParam().adaptive ? 1e-7 : 1e-12));
}

TEST_P(Integrator, RestartAfterAnEventEqualsAFreshStart) {
  const Outcome kicked =
      solved(spring_with(R"([{"name": "kick", "at": 2, "set": {"x": 0.5, "v": -2}}])"), GetParam().with_step(0.125));
  const Outcome fresh =
      solved(spring_with("[]"), GetParam().with_step(0.125, {"time.start=2", "states.x=0.5", "states.v=-2"}));
  // An adaptive method may carry its step length over, so it agrees only to its tolerance.
  const double tolerance = GetParam().adaptive ? 1e-6 : 1e-13;
  EXPECT_NEAR(kicked["final.x"], fresh["final.x"], tolerance);
  EXPECT_NEAR(kicked["final.v"], fresh["final.v"], tolerance);
}

TEST_P(Integrator, RowsAndMeasuresNeverChangeTheSolution) {
  const std::string scenario = oscillators(forced_damper);
  const Outcome bare = run_without_tables(scenario, GetParam().with_step(0.07));
  for (const char* request : {"title=natural", "output.every=0.013", "output.every=3", "output.at=[0.5, 4.2]",
                              R"(measure={"a": {"max": "x0"}, "b": {"rms": "v0", "from": 1.01, "to": 2.02}})",
                              R"(measure={"a": {"first_time": "x0 < -0.5"}, "b": {"value": "x0", "at": 1.234}})"}) {
    const Outcome watched = solved(scenario, GetParam().with_step(0.07, {request}));
    EXPECT_EQ(watched["final.x0"], bare["final.x0"]) << request;
    EXPECT_EQ(watched["final.v0"], bare["final.v0"]) << request;
    EXPECT_EQ(watched.stats.steps, bare.stats.steps) << request;
    EXPECT_EQ(watched.stats.evaluations, bare.stats.evaluations) << request;
  }
}

TEST_P(Integrator, LocatesCrossingsInBothDirectionsOfTime) {
  const std::string scenario = spring_with(R"([{"name": "half", "crosses": "x^2 - 0.25"}])");
  for (const double way : {1, -1}) {
    const Outcome outcome = solved(scenario, GetParam().ordinary({setting("time.stop", 4 * way)}));
    const double sixth = way * half_turn / 6;
    EXPECT_THAT(outcome.events.column("t"), all_near({sixth, 5 * sixth, 7 * sixth}, GetParam().accuracy()));
  }
}

TEST_P(Integrator, StopsOnTheGuardToRounding) {
  const Outcome outcome =
      solved(spring_with(R"([{"name": "there", "when": "x > 0.6", "stop": true}])"), GetParam().with_step(0.1));
  EXPECT_EQ(outcome.results.stop_reason, "there");
  EXPECT_NEAR(outcome["final.x"], 0.6, 1e-14);
}

TEST_P(Integrator, BouncesOffAWall) {
  const Outcome outcome =
      solved(spring_with(R"([{"name": "wall", "when": "x < 0", "set": {"v": "-v"}}])"), GetParam().ordinary());
  EXPECT_THAT(outcome.events.column("t"), all_near({half_turn, 2 * half_turn}, GetParam().accuracy()));
  EXPECT_NEAR(outcome["final.x"], std::sin(7), GetParam().accuracy());
}

TEST_P(Integrator, SticksUnderDryFriction) {
  // Each half swing loses 0.3 of amplitude: 1, -0.7, 0.4, -0.1, where friction holds it.
  const Outcome outcome =
      solved(equations(R"j("states": {"x": 1, "v": 0}, "derivatives": {"x": "v", "v": "-x - 0.15*sign(v)"})j", 12),
             GetParam().ordinary());
  EXPECT_NEAR(outcome["final.x"], -0.1, GetParam().accuracy());
  EXPECT_NEAR(outcome["final.v"], 0, 1e-9);
}

struct Discard final : Sink {
  void begin(const std::vector<ColumnInfo>& /*headings*/) override {}
  void row(std::span<const double> /*cells*/) override {}
  void end() override {}
};

std::size_t allocations_after_warm_up(const std::string& scenario, const Settings& settings, std::size_t steps) {
  Document document = Document::parse(scenario, "test.json", registry().schema);
  for (const std::string& each : settings)
    document.set(each.substr(0, each.find('=')), each.substr(each.find('=') + 1));
  const CompiledScenario compiled(document, registry());
  Discard table;
  Execution execution(compiled, {.table = &table});
  execution.advance(steps);
  const std::size_t before = allocation_count();
  const bool still_running = execution.advance(steps);
  const std::size_t count = allocation_count() - before;
  EXPECT_TRUE(still_running);
  return count;
}

TEST_P(Integrator, AllocatesNothingWhileStepping) {
  const Settings settings = GetParam().with_step(0.05, {"time.stop=1000", "output.every=0.03"});
  EXPECT_EQ(allocations_after_warm_up(oscillators(forced_damper), settings, 300), 0);
  EXPECT_EQ(allocations_after_warm_up(oscillators(forced_damper, too_many_to_trace), settings, 20), 0);
}

TEST_P(Integrator, AllocatesNothingWhileWatchingAGuard) {
  const Settings settings = GetParam().with_step(0.01, {"time.stop=1000", R"(measure={"size": {"rms": "x"}})"});
  EXPECT_EQ(allocations_after_warm_up(spring_with(R"([{"name": "far", "when": "x > 5"}])"), settings, 700), 0);
}

INSTANTIATE_TEST_SUITE_P(Registry, Integrator, testing::ValuesIn(variants()), testing::PrintToStringParamName());

TEST(AllocationCount, SeesAnAllocation) {
  const std::size_t before = allocation_count();
  const std::vector<double> values(100);
  EXPECT_EQ(allocation_count(), before + 1);
}

TEST(FixedSteps, EachHasARowUntilTheStateOverflows) {
  const Outcome outcome =
      run(equations(R"("states": {"x": 1}, "derivatives": {"x": "10*x"})", 200), fixed("euler", 0.1));
  EXPECT_THAT(outcome.results.error, HasSubstr("t = 102.1"));
  const std::vector<double> times = outcome.table.column("t");
  const std::vector<double> values = outcome.table.column("x");
  ASSERT_EQ(times.size(), 1022);  // ten times 2^1021 is not finite
  for (int k = 0; k < 1022; ++k) {
    ASSERT_EQ(times[k], k / 10.0);
    ASSERT_NEAR(std::ldexp(values[k], -k), 1, 1e-12) << k;
  }
}

}  // namespace
}  // namespace simrun::tests
