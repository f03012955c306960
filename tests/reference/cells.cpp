#include "cells.hpp"

namespace reference {
namespace {

Event event_in_cell(Event event, int cell, int cells) {
  event.name = element(event.name, cell);
  event.guard = in_cell(event.guard, cell, cells);
  for (auto& map : event.sets)
    for (auto& [name, expr] : map) {
      name = element(name, cell_beside(cell, event.target, cells));
      expr = in_cell(expr, cell, cells);
    }
  return event;
}

}  // namespace

Expr in_cell(Expr root, int cell, int cells) {
  for_each_node(root, [&](Expr& expr) {
    if (expr.op == Op::index) expr = constant(cell);
    if (expr.op == Op::state || expr.op == Op::definition)
      expr = named(expr.op, element(expr.name, cell_beside(cell, expr.offset, cells)));
  });
  return root;
}

Scenario written_out(const Scenario& scenario) {
  const int cells = scenario.cells;
  if (cells == 0) return scenario;
  Scenario all = scenario;
  all.cells = 0;
  all.states.clear();
  all.definitions.clear();
  all.events.clear();
  for (const State& state : scenario.states)
    for (int i = 0; i < cells; ++i)
      all.states.push_back({element(state.name, i), state.initial + state.gradient * i,
                            in_cell(state.derivative, i, cells), state.is_nonnegative});
  for (const auto& [name, expr] : scenario.definitions)
    for (int i = 0; i < cells; ++i) all.definitions.push_back({element(name, i), in_cell(expr, i, cells)});
  for (const Event& event : scenario.events)
    for (int i = 0; i < cells; ++i) all.events.push_back(event_in_cell(event, i, cells));
  for (Measure& measure : all.measures) measure.expr = in_cell(measure.expr, observed_cell(cells), cells);
  return all;
}

}  // namespace reference
