#include "transformations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "late_events.hpp"
#include "spellings.hpp"

namespace reference {
namespace {

void swap_arguments(Expr& expr) {
  switch (expr.op) {
    case Op::less: expr.op = Op::greater; break;
    case Op::greater: expr.op = Op::less; break;
    case Op::less_equal: expr.op = Op::greater_equal; break;
    case Op::greater_equal: expr.op = Op::less_equal; break;
    case Op::choose: expr = {Op::choose, {{Op::negation, {expr.args[0]}}, expr.args[2], expr.args[1]}}; return;
    case Op::add:
    case Op::multiply:
    case Op::min:
    case Op::max:
    case Op::equal:
    case Op::not_equal:
    case Op::both:
    case Op::either: break;
    default: return;
  }
  std::swap(expr.args[0], expr.args[1]);
}

Expr respelled(const Expr& expr, bool with_if) {
  const std::vector<Expr>& a = expr.args;
  const auto minus = [](const Expr& x) { return Expr{Op::negate, {x}}; };
  switch (expr.op) {
    case Op::clamp:
      if (!with_if) return {Op::min, {a[2], {Op::max, {a[1], a[0]}}}};
      return {Op::choose, {{Op::less, {a[0], a[1]}}, a[1], {Op::choose, {{Op::greater, {a[0], a[2]}}, a[2], a[0]}}}};
    case Op::min:
      return with_if ? Expr{Op::choose, {{Op::less, a}, a[0], a[1]}} : minus({Op::max, {minus(a[0]), minus(a[1])}});
    case Op::max:
      return with_if ? Expr{Op::choose, {{Op::greater_equal, a}, a[0], a[1]}}
                     : Expr{Op::clamp, {a[0], a[1], constant(1e30)}};
    case Op::abs:
      return with_if ? Expr{Op::choose, {{Op::less, {a[0], constant(0)}}, minus(a[0]), a[0]}}
                     : Expr{Op::max, {a[0], minus(a[0])}};
    case Op::ceil: return minus({Op::floor, {minus(a[0])}});
    case Op::not_equal: return {Op::negation, {{Op::equal, a}}};
    default: return expr;
  }
}

void shift_times(Scenario& scenario, double shift) {
  for_each_expr(scenario, [&](Expr& root) {
    rewrite_upward(root, [&](Expr& expr) {
      if (expr.op == Op::time) expr = {Op::subtract, {{Op::time}, constant(shift)}};
    });
  });
  const auto move = [&](std::optional<double>& time) {
    if (time) *time += shift;
  };
  scenario.start += shift;
  scenario.stop += shift;
  for (Input& input : scenario.inputs)
    for (auto& point : input.points) point.first += shift;
  for (Event& event : scenario.events) {
    for (double& time : event.times) time += shift;
    move(event.until);
  }
  for (Measure& measure : scenario.measures) {
    move(measure.from);
    move(measure.to);
    move(measure.at);
  }
}

Expr in_new_units(const Expr& expr, double scale);

// The same value as `expr`, in terms of the scaled states.
Expr in_old_units(Expr expr, double scale) {
  if (expr.op == Op::state) return {Op::divide, {expr, constant(scale)}};
  const bool is_scale_free = is_comparison(expr.op) || expr.op == Op::sign;
  for (Expr& arg : expr.args) arg = is_scale_free ? in_new_units(arg, scale) : in_old_units(arg, scale);
  return expr;
}

// `scale` times `expr`, with the factor moved into the constants as a user would write it.
Expr in_new_units(const Expr& expr, double scale) {
  Expr scaled = expr;
  switch (expr.op) {
    case Op::constant: return constant(expr.value * scale);
    case Op::state: return expr;
    case Op::multiply:
    case Op::choose:
      scaled.args[0] = in_old_units(expr.args[0], scale);
      for (std::size_t i = 1; i < expr.args.size(); ++i) scaled.args[i] = in_new_units(expr.args[i], scale);
      return scaled;
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::abs:
    case Op::min:
    case Op::max:
    case Op::clamp:
    case Op::mod:
    case Op::delay:
      for (Expr& arg : scaled.args) arg = in_new_units(arg, scale);
      return scaled;
    default: return {Op::multiply, {constant(scale), in_old_units(expr, scale)}};
  }
}

void change_units(Scenario& scenario, double scale) {
  for (State& state : scenario.states)
    state = {state.name, state.initial * scale, in_new_units(state.derivative, scale), state.is_nonnegative,
             state.gradient * scale};
  for (NamedExpr& definition : scenario.definitions) definition.expr = in_old_units(definition.expr, scale);
  for (Measure& measure : scenario.measures) measure.expr = in_old_units(measure.expr, scale);
  for (Event& event : scenario.events) {
    event.guard =
        event.trigger == Trigger::crosses ? in_new_units(event.guard, scale) : in_old_units(event.guard, scale);
    for (auto& map : event.sets)
      for (NamedExpr& assignment : map) assignment.expr = in_new_units(assignment.expr, scale);
  }
}

}  // namespace

std::string Transformation::name() const {
  switch (kind) {
    case Kind::swap_arguments: return "swapped";
    case Kind::respell: return spelling == 0 ? "respelled" : "respelled(if)";
    case Kind::reorder_states: return "reordered";
    case Kind::shift_time: return fmt::format("shifted({})", shift);
    case Kind::change_units: return fmt::format("scaled({:.3g})", scale);
    case Kind::with_functions: return "functions";
    case Kind::with_tables: return "tables";
    case Kind::as_part: return "part";
    case Kind::as_sweep: return "sweep";
    case Kind::as_loops: return unrolls ? "arrays" : "loops";
    default: return unrolls ? "unrolled" : "plain";
  }
}

bool Transformation::is_exact(const Scenario& scenario) const {
  int exponent = 0;
  const auto has_decimal_period = [](const Event& event) { return std::fmod(event.period, 0.125) != 0; };
  return kind != Kind::with_tables && std::frexp(scale, &exponent) == 0.5 &&
         (shift == 0 || std::ranges::none_of(scenario.events, has_decimal_period));
}

Scenario Transformation::apply(Scenario scenario) const {
  switch (kind) {
    case Kind::swap_arguments: for_each_expr(scenario, [](Expr& root) { rewrite_upward(root, swap_arguments); }); break;
    case Kind::respell:
      for_each_expr(scenario, [&](Expr& root) {
        rewrite_upward(root, [&](Expr& expr) { expr = respelled(expr, spelling == 1); });
      });
      break;
    case Kind::reorder_states:
      std::ranges::reverse(scenario.states);
      std::ranges::reverse(scenario.definitions);
      break;
    case Kind::shift_time: shift_times(scenario, shift); break;
    case Kind::change_units: change_units(scenario, scale); break;
    default: break;
  }
  return scenario;
}

Json Transformation::written(const Scenario& scenario, const Json& integrator) const {
  Json json = written_without_noise(scenario, integrator);
  if (kind == Kind::none || (integrator["method"] != "euler_maruyama" && integrator["method"] != "milstein"))
    return json;
  // The rounding of x + W would choose the time of a level extreme, and lanes take no shared noise.
  const auto is_timed = [](const Measure& measure) {
    return measure.statistic == Statistic::time_of_max || measure.statistic == Statistic::time_of_min;
  };
  return with_noise(json, scale,
                    kind != Kind::as_part && kind != Kind::as_sweep && !scenario.has_nonnegative_state() &&
                        std::ranges::none_of(scenario.measures, is_timed));
}

Json Transformation::written_without_noise(const Scenario& scenario, const Json& integrator) const {
  if (kind == Kind::as_loops || scenario.cells > 0) return written_as_arrays(apply(scenario), integrator, !unrolls);
  switch (kind) {
    case Kind::with_functions: return with_late_events(written_with_functions(scenario, integrator), scenario.start);
    case Kind::with_tables: return written_with_tables(scenario, integrator);
    case Kind::as_part: return written_as_part(scenario, integrator);
    case Kind::as_sweep: return written_as_sweep(scenario, integrator);
    default: return scenario_json(apply(scenario), integrator);
  }
}

Transformation draw_spelling(const Scenario& scenario, bool has_exact_ties, Random& random) {
  using Kind = Transformation::Kind;
  if (scenario.cells > 0) return {.unrolls = true};
  if (random.percent(35)) return {Kind::as_loops};
  if (random.percent(35)) return {Kind::as_sweep};
  return {has_exact_ties || random.percent(40) ? random.pick({Kind::with_functions, Kind::as_part})
                                               : Kind::with_tables};
}

Transformation draw_transformation(const Scenario& scenario, bool has_exact_ties, Random& random) {
  using Kind = Transformation::Kind;
  for (;;) {
    Transformation drawn = {Kind(random.between(int(Kind::swap_arguments), int(Kind::change_units))),
                            random.between(0, 1)};
    if (drawn.kind == Kind::shift_time) drawn.shift = random.pick({1., -2., 7., 64., 1000.});
    if (drawn.kind == Kind::change_units) drawn.scale = random.pick({1e-12, 1e9, 1e-3, 0x1p-40, 0x1p30});
    const bool changes_nothing = drawn.kind == Kind::reorder_states && scenario.states.size() < 2;
    if (!changes_nothing && (!has_exact_ties || drawn.is_exact(scenario))) return drawn;
  }
}

}  // namespace reference
