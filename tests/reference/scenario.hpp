#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "expression.hpp"

namespace reference {

using Json = nlohmann::ordered_json;

// Every time that a scenario names is a multiple of 1/40, so the reference's steps land on it.
constexpr int grid_per_second = 40;

struct State {
  std::string name;
  double initial = 0;
  Expr derivative = {};  // the constant 0 for a mode
  bool is_nonnegative = false;
  double gradient = 0;  // in a ring, what the initial value gains from each cell to the next
};

struct Input {
  std::string name;
  bool holds = false;
  std::vector<std::pair<double, double>> points = {};
};

struct NamedExpr {
  std::string name;
  Expr expr;
};

enum class Trigger : std::uint8_t { when, crosses, at, every };

struct Event {
  std::string name;
  Trigger trigger = Trigger::when;
  Expr guard = {};
  std::vector<double> times = {};
  double period = 0;
  double offset = 0;
  std::optional<int> count = {};
  std::optional<double> until = {};
  std::vector<std::vector<NamedExpr>> sets = {};
  bool stops = false;
  int target = 0;  // in a ring, how many cells further on the sets act

  bool has_guard() const { return trigger == Trigger::when || trigger == Trigger::crosses; }
};

// `final` is the result that every definition has, and is not written as a measure.
enum class Statistic : std::uint8_t {
  max,
  min,
  time_of_max,
  time_of_min,
  integral,
  mean,
  rms,
  first_time,
  last_time,
  value,
  final
};

struct Measure {
  std::string name;
  Statistic statistic = Statistic::max;
  Expr expr = {};
  std::optional<double> from = {};
  std::optional<double> to = {};
  std::optional<double> at = {};
  bool before = false;
};

// An `equations` scenario, without its integrator.
struct Scenario {
  double start = 0;
  double stop = 0;
  std::vector<State> states;
  std::vector<Input> inputs;
  std::vector<NamedExpr> definitions;
  std::vector<Event> events;
  std::vector<Measure> measures;
  bool is_stiff = false;
  int cells = 0;  // if it is not 0, the states, definitions and events are those of each cell of a ring

  std::size_t state_index(const std::string& name) const;
  bool has_nonnegative_state() const;
  bool contains(bool (*test)(Op)) const;
};

// Calls `visit` on each whole expression.
template <class AnyScenario, class Visitor>
void for_each_expr(AnyScenario& scenario, const Visitor& visit) {
  for (auto& state : scenario.states) visit(state.derivative);
  for (auto& definition : scenario.definitions) visit(definition.expr);
  for (auto& event : scenario.events) {
    if (event.has_guard()) visit(event.guard);
    for (auto& map : event.sets)
      for (auto& assignment : map) visit(assignment.expr);
  }
  for (auto& measure : scenario.measures) visit(measure.expr);
}

Json scenario_json(const Scenario& scenario, const Json& integrator);

}  // namespace reference
