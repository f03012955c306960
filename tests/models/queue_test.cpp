#include <map>

#include "core/random/random.hpp"
#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

using Values = std::map<std::string, double>;

const std::string unit_service = R"("service": {"exponential": {"mean": 1}})";

std::string network(const std::string& arrivals, const std::string& stations, double stop,
                    const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "queue", "arrivals": [{}], "stations": {{{}}}, {}}},
                         "time": {{"stop": {}}}}})",
                     arrivals, stations, rest, stop);
}

/// Poisson arrivals at the one station `s`.
std::string single(double rate, const std::string& station, double stop = 10'000) {
  return network(fmt::format(R"({{"to": "s", "rate": {}}})", rate), R"("s": {)" + station + "}", stop,
                 R"("warmup": 200)");
}

/// The mean of 20 runs must be within five standard errors (a chance of 8e-5 to miss), and those must be small.
void expect_theory(const std::string& scenario, const Values& theory) {
  constexpr int runs = 20;
  Values sums;
  Values squares;
  for (int seed = 0; seed < runs; ++seed) {
    const Outcome outcome = run_without_tables(scenario, {setting("seed", seed)});
    ASSERT_TRUE(outcome.complete) << outcome.results.error;
    for (const auto& [name, exact] : theory) {
      sums[name] += outcome[name] - exact;
      squares[name] += std::pow(outcome[name] - exact, 2);
    }
  }
  for (const auto& [name, exact] : theory) {
    const double bias = sums[name] / runs;
    const double error = std::sqrt((squares[name] / runs - bias * bias) / (runs - 1));
    EXPECT_NEAR(exact + bias, exact, 5 * error) << name;
    EXPECT_LT(error, 0.03 * exact) << name;
  }
}

/// M/M/c/K+M with a mean service of 1, from the balance equations of its birth-death chain.
Values markov(double rate, int servers, int capacity, double impatience = 0) {
  double weight = 1;
  double total = 1;
  double present = 0;
  double waiting = 0;
  for (int n = 1; n <= capacity; ++n) {
    weight *= rate / (std::min(n, servers) + impatience * std::max(n - servers, 0));
    total += weight;
    present += n * weight;
    waiting += std::max(n - servers, 0) * weight;
  }
  const double busy = (present - waiting) / total;
  Values values{{"s.mean_in_system", present / total},
                {"s.mean_queue_length", waiting / total},
                {"s.utilization", busy / servers},
                {"s.throughput", busy}};
  if (impatience > 0) values["s.abandoned_fraction"] = impatience * waiting / total / rate;
  if (impatience == 0) values["s.mean_wait"] = waiting / total / busy;
  if (weight > 1e-9) values["s.blocked_fraction"] = weight / total;
  return values;
}

TEST(QueueTheory, MM1) {
  Values theory = markov(0.6, 1, 500);
  theory.insert({{"s.mean_sojourn", 2.5},
                 {"s.p90_wait", std::log(6) / 0.4},
                 {"s.p99_wait", std::log(60) / 0.4},
                 {"s.service_level", 1 - 0.6 * std::exp(-0.8)}});
  expect_theory(single(0.6, unit_service + R"(, "wait_target": 2)", 100'000), theory);
}

TEST(QueueTheory, ErlangC) {
  Values theory = markov(2, 3, 500);
  theory["s.service_level"] = 1 - 4.0 / 9 * std::exp(-0.5);
  expect_theory(single(2, unit_service + R"(, "servers": 3, "wait_target": 0.5)"), theory);
}

TEST(QueueTheory, FiniteCapacity) {
  expect_theory(single(2.5, unit_service + R"(, "servers": 2, "capacity": 5)"), markov(2.5, 2, 5));
}

TEST(QueueTheory, ErlangA) {
  expect_theory(single(2.5, unit_service + R"(, "servers": 2, "patience": {"exponential": {"rate": 0.5}})"),
                markov(2.5, 2, 500, 0.5));
}

TEST(QueueTheory, PollaczekKhinchineForEveryFamilyOfService) {
  const Values second_moments{{"1", 1},
                              {R"({"uniform": {"min": 0, "max": 2}})", 4.0 / 3},
                              {R"({"erlang": {"stages": 4, "mean": 1}})", 1.25},
                              {R"({"gamma": {"shape": 0.5, "scale": 2}})", 3},
                              {R"({"weibull": {"shape": 1, "scale": 1}})", 2},
                              {R"({"lognormal": {"mean": 1, "sd": 0.5}})", 1.25},
                              {R"({"normal": {"mean": 1, "sd": 0.1}})", 1.01},
                              {R"({"triangular": {"min": 0, "mode": 0, "max": 3}})", 1.5},
                              {R"({"empirical": {"values": [0.5, 2, 7], "weights": [2, 1, 5]}, "max": 3})", 1.5}};
  for (const auto& [service, moment] : second_moments) {
    SCOPED_TRACE(service);
    expect_theory(single(0.5, R"("service": )" + service), {{"s.mean_wait", moment / 2}, {"s.utilization", 0.5}});
  }
}

TEST(QueueTheory, CobhamsPriorities) {
  expect_theory(network(R"({"to": "s", "rate": 0.4, "class": "low", "priority": 7},
                           {"to": "s", "rate": 0.2, "class": "high", "priority": -1})",
                        R"("s": {"discipline": "priority", )" + unit_service + "}", 20'000, R"("warmup": 200)"),
                {{"s.high.mean_wait", 0.75},
                 {"s.low.mean_wait", 1.875},
                 {"s.mean_wait", 1.5},
                 {"s.high.utilization", 0.2},
                 {"s.low.mean_queue_length", 0.75}});
}

TEST(QueueTheory, BatchArrivals) {
  // L = rho/(1 - rho) * (E[B^2] + E[B])/(2 E[B]).
  expect_theory(network(R"({"to": "s", "rate": 0.25, "batch": {"empirical": {"values": [1, 3]}}})",
                        R"("s": {)" + unit_service + "}", 20'000, R"("warmup": 200)"),
                {{"s.mean_in_system", 1.75}, {"s.throughput", 0.5}});
}

TEST(QueueTheory, JacksonNetwork) {
  // The traffic equations give a = 0.5 + 0.5*b and b = 0.4*a.
  expect_theory(network(R"({"to": "a", "rate": 0.5})",
                        fmt::format(R"("a": {{{0}, "routes": {{"b": 0.4}}}}, "b": {{{0}, "routes": {{"a": 0.5}}}})",
                                    unit_service),
                        20'000, R"("warmup": 200)"),
                {{"a.throughput", 0.625}, {"a.mean_in_system", 5.0 / 3}, {"b.mean_in_system", 1.0 / 3}});
}

TEST(QueueTheory, ArrivalsInWindowsFollowAVaryingRate) {
  for (const bool held : {false, true}) {
    expect_theory(network(fmt::format(R"({{"to": "s", "rate": {{"points": [[0, 2], [100, 10], [200, 0]],
                                                               "interpolate": "{}"}}}})",
                                      held ? "hold" : "linear"),
                          R"("s": {"service": 0.01})", 300,
                          R"("windows": {"early": {"from": 0, "to": 50}, "late": {"from": 150, "to": 300}})"),
                  {{"s.arrived", held ? 1200 : 1100},
                   {"s.early.arrived", held ? 100 : 200},
                   {"s.late.arrived", held ? 500 : 125}});
  }
}

TEST(Queue, IntervalsCoverTheTruthAboutNineteenTimesInTwenty) {
  constexpr int runs = 400;
  const Values theory = markov(0.5, 1, 500);
  Values covered;
  for (int seed = 0; seed < runs; ++seed) {
    const Outcome outcome = run_without_tables(single(0.5, unit_service, 20'000), {setting("seed", seed)});
    for (const auto& [name, exact] : theory)
      covered[name] += outcome[name + ".batch_ci_low"] <= exact && exact <= outcome[name + ".batch_ci_high"] ? 1 : 0;
  }
  for (const auto& [name, count] : covered) EXPECT_NEAR(count / runs, 0.95, 4 * std::sqrt(0.95 * 0.05 / runs)) << name;
}

/// The times, or another column, of one kind of event in the log.
std::vector<double> logged(const Outcome& outcome, const std::string& event, std::size_t column = 0) {
  std::vector<double> values;
  for (const std::vector<double>& row : outcome.events.rows) {
    if (outcome.events.headings[1].labels[static_cast<std::size_t>(row[1])] == event) values.push_back(row[column]);
  }
  return values;
}

TEST(Queue, LogsEachCustomerInTheOrderOfTheDiscipline) {
  const std::string scenario = network(R"({"to": "s", "interval": 1, "until": 4})", R"("s": {"service": 2.5})", 20);
  const Outcome fifo = solved(scenario);
  EXPECT_THAT(fifo.events.header(), ElementsAre("t", "event", "customer", "station", "class"));
  EXPECT_THAT(logged(fifo, "arrival"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(logged(fifo, "start"), ElementsAre(1, 3.5, 6, 8.5));
  EXPECT_THAT(logged(fifo, "departure"), ElementsAre(3.5, 6, 8.5, 11));
  EXPECT_THAT(logged(fifo, "start", 2), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(fifo["s.max_queue_length"], 2);
  const Outcome lifo = solved(scenario, {"stations.s.discipline=lifo"});
  EXPECT_THAT(logged(lifo, "start", 2), ElementsAre(1, 3, 4, 2));
  EXPECT_DOUBLE_EQ(lifo["s.mean_wait"], 2.25);
  EXPECT_THAT(logged(solved(scenario, {"stations.s.capacity=2"}), "blocked"), ElementsAre(3));
  EXPECT_THAT(logged(solved(scenario, {"stations.s.patience=2"}), "abandoned"), ElementsAre(5));
}

TEST(Queue, AServerWhoseShiftEndsFinishesTheCustomerInHand) {
  const Outcome outcome =
      solved(network(R"({"to": "s", "interval": 1, "until": 1, "batch": 4})",
                     R"("s": {"service": 3, "wait_target": 5, "servers": {"points": [[0, 0], [5, 2], [6, 1]]}})", 20));
  EXPECT_THAT(logged(outcome, "start"), ElementsAre(5, 5, 8, 11));
  EXPECT_DOUBLE_EQ(outcome["s.service_level"], 0.5);
  EXPECT_NEAR(outcome["s.utilization"], 12.0 / 18, 1e-12);
}

TEST(Queue, ADepartureFreesItsPlaceForAnArrivalAtTheSameInstant) {
  const Outcome outcome =
      solved(network(R"({"to": "s", "interval": 0.1})", R"("s": {"service": 0.1, "capacity": 1})", 100));
  EXPECT_EQ(outcome["s.arrived"], 1000);
  EXPECT_EQ(outcome["s.blocked"], 0);
}

TEST(Queue, ChangingAServiceLeavesTheArrivalsAsTheyWere) {
  const std::vector<double> arrivals = logged(solved(single(0.5, unit_service, 500)), "arrival");
  ASSERT_GT(arrivals.size(), 150);
  const std::string other = single(0.5, R"("service": {"gamma": {"shape": 3, "scale": 1}}, "servers": 2)", 500);
  EXPECT_EQ(logged(solved(other), "arrival"), arrivals);
  EXPECT_NE(logged(solved(other, {"seed=1"}), "arrival"), arrivals);
}

TEST(Queue, RandomNetworksAccountForEveryoneAndKeepLittlesLaw) {
  RandomStream stream({3, 0}, "networks");
  for (std::size_t trial = 0; trial < 30; ++trial) {
    std::string stations;
    for (const char* name : {"a", "b", "c"}) {
      stations += fmt::format(R"("{}": {{{}, "servers": {}, "capacity": {}, "discipline": "{}", )", name, unit_service,
                              1 + trial % 2, std::floor(1 + 8 * stream.uniform()),
                              std::array{"fifo", "lifo", "priority"}[trial % 3]);
      if (trial >= 15) stations += R"("patience": {"uniform": {"min": 0, "max": 3}}, )";
      stations += fmt::format(R"("routes": {{"a": 0.1, "b": {}, "c": 0.3}}}},)", 0.1 + 0.4 * stream.uniform());
    }
    const std::string scenario = network(R"({"to": "a", "rate": 1, "class": "x", "batch": 2, "until": 300},
                                            {"to": "b", "rate": 1, "class": "y", "priority": 1, "until": 300})",
                                         stations, 2000, R"("windows": {"w": {"from": 50, "to": 249}})");
    SCOPED_TRACE(scenario);
    const Outcome cut = solved(scenario, {"time.stop=250", "warmup=20", setting("seed", trial)});
    const Outcome drained = solved(scenario, {setting("seed", trial)});
    for (const std::string p : {"a.", "b.", "c.", "a.x.", "b.y.", "c.w."}) {
      EXPECT_GT(cut[p + "arrived"], 0);
      EXPECT_EQ(cut[p + "arrived"],
                cut[p + "served"] + cut[p + "remaining"] + cut[p + "blocked"] + cut[p + "abandoned"]);
      EXPECT_EQ(drained[p + "remaining"], 0);
      if (trial >= 15 || p == "c.w.") continue;
      // From empty to empty, with nobody abandoning, the law is exact.
      EXPECT_NEAR(drained[p + "mean_in_system"], drained[p + "throughput"] * drained[p + "mean_sojourn"], 1e-10);
      EXPECT_NEAR(drained[p + "mean_queue_length"], drained[p + "throughput"] * drained[p + "mean_wait"], 1e-10);
    }
    EXPECT_EQ(cut["b.arrived"], cut["b.x.arrived"] + cut["b.y.arrived"]);
  }
}

TEST(Queue, IsUnstableAtFullLoadUnlessSomethingBoundsIt) {
  const std::string full = single(1, unit_service, 1000);
  EXPECT_THAT(solved(full).warning_codes(), ElementsAre("unstable"));
  for (const char* relief : {"stations.s.capacity=9", "stations.s.patience=9", "stations.s.servers=2"})
    EXPECT_THAT(solved(full, {relief}).warning_codes(), IsEmpty()) << relief;
  EXPECT_THAT(solved(single(0.6, unit_service + R"(, "routes": {"s": 0.5})", 1000)).warning_codes(),
              ElementsAre("unstable"));
}

TEST(Queue, AutomaticWarmupDropsABacklog) {
  // A backlog of 500 clears at 0.5 a second: in 1000 s, with a standard deviation of 77 s.
  const std::string scenario =
      network(R"({"to": "s", "rate": 0.5}, {"to": "s", "interval": 1, "until": 1, "batch": 500})",
              R"("s": {)" + unit_service + "}", 20'000, R"("warmup": "auto")");
  const Outcome automatic = solved(scenario);
  EXPECT_NEAR(automatic["warmup"], 1000, 5 * 77);
  EXPECT_EQ(automatic["s.mean_wait"], solved(scenario, {setting("warmup", automatic["warmup"])})["s.mean_wait"]);
}

TEST(Queue, RefusesWhatCannotBeMeant) {
  const std::map<std::string, std::string> diagnostics{
      {R"("service": -1)", "must not be negative"},
      {R"("service": {"normal": {"mean": 1, "sd": 1}})", "would be negative in 16%"},
      {R"("service": {"exponential": {"mean": 1, "rate": 1}})", "either 'rate' or 'mean'"},
      {R"("service": {"uniform": {"min": 0, "max": 1}, "min": 2})", "has no values"},
      {R"("service": {"empirical": {"values": [1, 2], "weights": [1]}})", "for 2 values"},
      {R"("service": 1, "routes": {"z": 0.5})", "there is no station"},
      {R"("service": 1, "servers": {"points": [[0, 1], [5, 1.5]]})", "whole number"}};
  for (const auto& [station, message] : diagnostics) EXPECT_THAT(refusal(single(0.5, station)), HasSubstr(message));
  EXPECT_THAT(refusal(single(0.5, unit_service, 100)), HasSubstr("lasts the whole run"));
  EXPECT_THAT(refusal(network(R"({"to": "s", "interval": 0})", R"("s": {"service": 1})", 9)), HasSubstr("above 0"));
}

TEST(QueueTies, ACustomerWhoMovesOnFindsThePlaceThatComesFreeAtThatInstant) {
  const Outcome outcome = run(R"({"model": {"type": "queue", "arrivals": [{"to": "a", "interval": 1}], "stations": {
      "a": {"service": 2, "servers": 3, "routes": {"b": 1}}, "b": {"service": 1, "capacity": 1}}}, "time": {"stop": 100}})");
  EXPECT_EQ(outcome["b.arrived"], 98);
  EXPECT_EQ(outcome["b.blocked"], 0);
}

}  // namespace
}  // namespace simrun::tests
