#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "simrun/model.hpp"
#include "simrun/simulation.hpp"
#include "support/namespaces.hpp"

namespace simrun::tests {
namespace {

/// Each name can be registered once, and a test may be repeated.
std::string unused_model_name() {
  static int count = 0;
  return "user_" + std::to_string(++count);
}

Results results_of_user_model(const std::string& name, const std::string& keys, double stop) {
  const std::string text = R"({"model": {"type": ")" + name + "\"" + keys + R"(}, "time": {"stop": 1}})";
  Simulation simulation(Scenario::parse(text));
  simulation.set("time.stop", stop);
  return simulation.run();
}

TEST(UserModels, GiveEachStatisticOfAnOscillator) {
  const std::string name = unused_model_name();
  ModelDefinition model(name, "");
  const Expression omega = model.parameter("omega", "1 rad/s", "");
  const Expression x = model.state("x", model.constant("0 m"));
  const Expression v = model.state("v", model.constant("200 cm/s"));
  model.derivative(x, v);
  model.derivative(v, -pow(omega, sqrt(Expression(4))) * x);
  const double pi = std::numbers::pi;
  const std::vector<std::tuple<const char*, Statistic, double, const char*>> cases{
      {"last", Statistic::final_value, -std::sqrt(0.5), "m"},
      {"top", Statistic::max, 1, "m"},
      {"bottom", Statistic::min, -1, "m"},
      {"top_at", Statistic::time_of_max, pi / 4, "s"},
      {"bottom_at", Statistic::time_of_min, 3 * pi / 4, "s"},
      {"area", Statistic::integral, (1 - std::sqrt(0.5)) / 2, "m*s"},
      {"level", Statistic::mean, (1 - std::sqrt(0.5)) * 4 / (7 * pi), "m"},
      {"spread", Statistic::rms, std::sqrt(0.5 + 1 / (7 * pi)), "m"}};
  for (const auto& [result, statistic, value, unit] : cases) model.result(result, statistic, x);
  register_model(model);
  const Results results = results_of_user_model(name, R"(, "omega": 2)", 7 * pi / 8);
  for (const auto& [result, statistic, value, unit] : cases) {
    EXPECT_NEAR(results.at(result).value_or(9), value, 1e-6) << result;
    EXPECT_EQ(std::ranges::find(results.values, result, &Result::name)->unit, unit);
  }
}

TEST(UserModels, HaveEachKindOfEvent) {
  const std::string name = unused_model_name();
  ModelDefinition model(name, "");
  const Expression t = model.time();
  const Expression period = model.parameter("period", "1 s", "");
  const Expression y = model.state("y", 1);
  const Expression v = model.state("v", 0);
  const Expression gravity = model.state("gravity", 2);
  const Expression ticks = model.state("ticks", 0);
  model.derivative(y, v);
  model.derivative(v, -gravity);
  model.when("bounce", y < 0, {.set = {{v, -v / 2}}, .on_zeno = {{y, 0}, {v, 0}, {gravity, 0}}});
  model.crosses("half", y - 0.75, {});
  model.every("tick", period, {.set = {{ticks, ticks + select(t > 1.5 && !(t >= 3.5), 10, 1)}}});
  model.at("end", 4.5, {.stop = true});
  register_model(model);
  const Results results = results_of_user_model(name, "", 10);
  EXPECT_EQ(results.stop_reason, "end");
  EXPECT_NEAR(results.at("bounce.first").value_or(0), 1, 1e-9);
  EXPECT_NEAR(results.at("half.first").value_or(0), 0.5, 1e-9);
  EXPECT_EQ(results.at("final.gravity"), 0);
  EXPECT_EQ(results.at("final.ticks"), 23);
  EXPECT_THAT([&] { results_of_user_model(name, R"(, "period": 0)", 10); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("period of the event 'tick'")));
}

TEST(UserModels, RefuseMisuse) {
  ModelDefinition model(unused_model_name(), "");
  const Expression mass = model.parameter("mass", "2 kg", "");
  const Expression x = model.state("x", model.constant("1 m"));
  ModelDefinition other("equations", "");
  other.column("one", 1);
  const std::vector<std::pair<std::function<void()>, const char*>> cases{
      {[] { ModelDefinition("My model", ""); }, "lower-case"},
      {[] { register_model(ModelDefinition("empty", "")); }, "needs a state"},
      {[&] { register_model(other); }, "already a model"},
      {[&] { register_model(model); }, "nothing changes 'x'"},
      {[&] { model.parameter("mass", 1, ""); }, "already"},
      {[&] { model.parameter("type", 1, ""); }, "already"},
      {[&] { model.parameter("k", "1 furlongg", ""); }, "known unit"},
      {[&] { model.parameter("k", 0, "", ParameterRange::positive()); }, "outside its range"},
      {[&] { model.state("x", 0); }, "already the name"},
      {[&] { model.state("t", 0); }, "reserved"},
      {[&] { model.state("y", x); }, "not the time or a state"},
      {[&] { model.column("a b", x); }, "cannot be a name"},
      {[&] { model.column("y", x + mass); }, "cannot add"},
      {[&] { model.column("y", x * std::nan("")); }, "NaN"},
      {[&] { model.column("y", x * other.time()); }, "another model"},
      {[&] { model.derivative(2 * x, 0); }, "needs a state"},
      {[&] { model.derivative(x, x); }, "must be a speed"},
      {[&] { model.when("e", x, {}); }, "needs a condition"},
      {[&] { model.crosses("e", x < 0, {}); }, "needs a value"},
      {[&] { model.when("e", x < 0, {.set = {{mass, 1}}}); }, "needs a state"},
      {[&] { model.when("e", x < 0, {.set = {{x, 1}, {x, 2}}}); }, "twice"},
      {[&] { model.when("e", x < 0, {.set = {{x, mass}}}); }, "must be a length"},
      {[&] { model.at("e", mass, {}); }, "must be a time"},
      {[&] { model.every("e", model.time(), {}); }, "not the time or a state"},
      {[&] {
         for (int twice = 0; twice < 2; ++twice) model.derivative(x, 0);
       },
       "has a derivative already"}};
  for (const auto& [action, words] : cases) {
    EXPECT_THAT(action,
                testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, Error::Kind::misuse),
                                                      testing::Property(&Error::what, testing::HasSubstr(words)))));
  }
}

}  // namespace
}  // namespace simrun::tests
