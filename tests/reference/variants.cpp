#include "variants.hpp"

#include <algorithm>
#include <cmath>

#include "history.hpp"

namespace reference {
namespace {

// One of the first states that have a derivative.
State& draw_moving_state(Scenario& scenario, Random& random) {
  const auto is_general = [](const State& state) { return state.name.size() == 1; };
  return scenario.states[std::size_t(random.between(0, int(std::ranges::count_if(scenario.states, is_general)) - 1))];
}

void add_term(Expr& sum, double factor, const Expr& term) {
  sum = {Op::add, {sum, {Op::multiply, {constant(factor), term}}}};
}

void make_ring(Scenario& scenario, int cells, Random& random) {
  scenario.cells = cells;
  for_each_expr(scenario, [&](Expr& root) {
    for_each_node(root, [&](Expr& expr) {
      if (expr.op == Op::state && random.percent(20)) expr.offset = random.pick({-1, 1});
    });
  });
  for (Event& event : scenario.events) event.target = random.pick({0, 0, 0, -1, 1});

  State& state = draw_moving_state(scenario, random);
  const Expr own = named(Op::state, state.name);
  for (const int offset : random.pick<std::vector<int>>({{-1}, {1}, {-1, 1}})) {
    Expr neighbour = own;
    neighbour.offset = offset;
    add_term(state.derivative, random.pick({0.5, 1., 2.}), {Op::subtract, {neighbour, own}});
  }
  // Equal cells would hide a wrong index.
  if (random.percent(70)) state.gradient = random.pick({0.25, 0.5, 0.125, 0.375});
  if (state.gradient == 0 || random.percent(30))
    add_term(state.derivative, random.pick({0.25, 0.5, -0.7, 1.}), {Op::index});
}

void make_nonnegative(Scenario& scenario, Random& random) {
  State& state = draw_moving_state(scenario, random);
  state.is_nonnegative = true;
  state.initial = std::abs(state.initial);
  const Expr wave = {Op::sin, {{Op::multiply, {constant(random.pick({2., 3., 5.})), {Op::time}}}}};
  if (random.percent(70)) add_term(state.derivative, random.pick({-0.7, -1., -2.}), random.pick({constant(1), wave}));
  if (!random.percent(30)) return;
  Event& level = scenario.events.emplace_back(Event{"level"});
  level.guard = {random.pick({Op::less_equal, Op::less_equal, Op::equal, Op::less, Op::greater}),
                 {named(Op::state, state.name), constant(0)}};
  if (level.guard.op != Op::greater && random.percent(40))
    level.sets = {{{state.name, constant(random.pick({0.5, 0.7, 1., -1.}))}}};
}

}  // namespace

Scenario draw_variant(Scenario scenario, Random& random) {
  const int cells = std::min(random.between(3, 4), int(max_states / scenario.states.size()));
  const bool is_ring = cells >= 3 && random.percent(10);
  if (is_ring) make_ring(scenario, cells, random);
  if (random.percent(is_ring ? 35 : 12)) make_nonnegative(scenario, random);
  return scenario;
}

}  // namespace reference
