#include "models/nbody/particles/forces/force_field.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::models::particles {
namespace {

using Input = FieldFormula::Input;

/// Like t, they have no units of their own, so that a model without units may say -x - vx.
void add_field_inputs(BuildContext& reader, std::size_t dimension_count, Scope& scope) {
  const auto input = [&](std::size_t index) { return reader.graph().variable(0, index); };
  const auto add = [&](const std::string& name, Expr meaning, const Dimension& dimension) {
    if (!reader.parameters.has(name)) scope.add(name, {meaning, dimension});
  };
  add("t", input(Input::time), dimensions::time);
  Expr speed = abs(input(Input::velocity));
  for (std::size_t k = 0; k < dimension_count; ++k) {
    add(fmt::format("{}", "xyz"[k]), input(Input::position + k), dimensions::length);
    add(fmt::format("v{}", "xyz"[k]), input(Input::velocity + k), dimensions::speed);
    if (k > 0) speed = hypot(k == 1 ? input(Input::velocity) : speed, input(Input::velocity + k));
  }
  add("speed", speed, dimensions::speed);
  add("mass", input(Input::mass), dimensions::mass);
  add("charge", input(Input::charge), dimensions::charge);
  add("radius", input(Input::radius), dimensions::length);
  add("id", input(Input::id), dimensions::none);
}

bool depends_on_velocity(Expr expression) {
  return std::ranges::any_of(variables_read(tape_of(expression), 0),
                             [](std::uint32_t i) { return i >= Input::velocity && i < Input::mass; });
}

}  // namespace

FieldSchema force_field() {
  return field::list("force", field::expression("", ""),
                     "On each body: expressions in t, x, y, z, vx, vy, vz, speed, mass, charge, radius and id.")
      .between(1, 3);
}

std::shared_ptr<const FieldFormula> read_field_formula(BuildContext& reader, const ConfigNode& entry,
                                                       const World& world) {
  if (!entry) return nullptr;
  const std::vector<ConfigNode> items = entry.items();
  if (items.size() != world.dimensions)
    entry.fail(fmt::format("has {} components, but the model's first vector has {}; give them all the same number",
                           items.size(), world.dimensions));
  Scope scope(&reader.parameters);
  add_field_inputs(reader, world.dimensions, scope);
  Exprs force(3, reader.graph().constant(0));
  for (std::size_t k = 0; k < items.size(); ++k) {
    const TypedExpr term = reader.expression_like(items[k], scope, {.dimension = dimensions::force}, "the force");
    if (term.is_condition)
      items[k].fail("is a condition, and not a force; for a force that sets in, use if(x > 1, ..., 0)");
    force[k] = term.expr;
  }

  Exprs all = force;
  for (std::size_t i = 0; i < FieldFormula::variable_count; ++i) {
    for (const Expr component : force)
      all.push_back(finite_or_zero(derivative(component, reader.graph().variable(0, i))));
  }
  std::vector<Switch> switches;
  Exprs arguments;
  std::array<bool, 3> switches_on_axis{};
  with_frozen_branches(force, [&](const SwitchUse& use) {
    const Expr argument = use.identity.argument;
    if (depends_on_velocity(argument)) {
      std::vector<std::uint32_t> read = variables_read(tape_of(argument), 0);
      std::erase_if(read, [](std::uint32_t i) { return i < Input::velocity || i >= Input::mass; });
      if (read.size() == 1) switches_on_axis[read.front() - Input::velocity] = true;
    } else if (!argument.is_run_constant() && std::ranges::count(switches, use.identity) == 0) {
      switches.push_back(use.identity);
      arguments.push_back(argument);
    }
    return Expr{};
  });
  return std::make_shared<const FieldFormula>(
      FieldFormula{Kernel(in_order(force)), Kernel(in_order(all)), std::move(switches),
                   Kernel(in_order(arguments), Backend::interpreter), std::ranges::any_of(force, depends_on_velocity),
                   switches_on_axis});
}

ForceField::ForceField(const FieldFormula& formula, const ForceSetup& setup)
    : formula_(formula),
      world_(setup.world),
      force_(formula.force, setup.parameters),
      with_derivatives_(formula.with_derivatives, setup.parameters),
      arguments_(formula.arguments.program(), setup.parameters) {
  double top_speed = 0;
  for (const BodyState& state : setup.start) top_speed = std::max(top_speed, norm(state.velocity));
  if (formula.reads_velocities) creep_speed_ = 1e-7 * (top_speed > 0 ? top_speed : 1);
}

ForceField::Inputs ForceField::inputs_of(double time, std::size_t id, const BodyState& state) const {
  const Body& body = world_.bodies[id];
  const auto& [x, y, z] = state.position.parts;
  const auto& [vx, vy, vz] = state.velocity.parts;
  return {time, x, y, z, vx, vy, vz, body.mass, body.charge, body.radius, static_cast<double>(id)};
}

ForceField::Values ForceField::evaluate(Inputs inputs, const Vec3& velocity, bool with_derivatives) {
  std::ranges::copy(velocity.parts, &inputs[Input::velocity]);
  std::array<double, 3 * std::tuple_size_v<Values>> outputs{};
  (with_derivatives ? with_derivatives_ : force_)(inputs.data(), nullptr, nullptr, outputs.data());
  return std::bit_cast<Values>(outputs);
}

std::optional<ForceField::Values> ForceField::across_jump(const Inputs& inputs, const Vec3& velocity,
                                                          const Vec3& direction, std::size_t next_axis,
                                                          bool with_derivatives) {
  const double along = dot(velocity, direction);
  const auto at = [&](double speed, bool all) {
    return across_axes(inputs, (velocity - along * direction) + speed * direction, next_axis, all);
  };
  const Values ahead = at(creep_speed_, with_derivatives);
  const Values behind = at(-creep_speed_, with_derivatives);
  const Vec3 jump = ahead.front() - behind.front();
  // The change of a smooth force shrinks with the interval.
  const bool is_smooth =
      2 * norm(at(creep_speed_ / 8, false).front() - at(-creep_speed_ / 8, false).front()) <= norm(jump);
  if (is_smooth && std::isfinite(norm(at(along, false).front()))) return std::nullopt;
  Values blend;
  for (std::size_t i = 0; i < blend.size(); ++i)
    blend[i] = 0.5 * (ahead[i] + behind[i]) + (along / (2 * creep_speed_)) * (ahead[i] - behind[i]);
  Vec3 slope;
  for (std::size_t k = 0; k < 3; ++k) slope += direction[k] * blend[1 + Input::velocity + k];
  for (std::size_t k = 0; k < 3; ++k)
    blend[1 + Input::velocity + k] += direction[k] * ((0.5 / creep_speed_) * jump - slope);
  return blend;
}

ForceField::Values ForceField::across_axes(const Inputs& inputs, const Vec3& velocity, std::size_t first_axis,
                                           bool with_derivatives) {
  for (std::size_t k = first_axis; k < world_.dimensions; ++k) {
    if (!formula_.switches_on_axis[k] || !(std::abs(velocity[k]) < creep_speed_)) continue;
    Vec3 axis;
    axis[k] = 1;
    if (const auto blend = across_jump(inputs, velocity, axis, k + 1, with_derivatives)) return *blend;
  }
  return evaluate(inputs, velocity, with_derivatives);
}

ForceField::Values ForceField::values(double time, std::size_t id, const Configuration& at, bool with_derivatives) {
  const Vec3 velocity = at.velocity(id);
  const Inputs inputs = inputs_of(time, id, {world_.box.wrapped(at.position(id)), velocity});
  const double speed = norm(velocity);
  if (speed < creep_speed_ && std::ranges::count(formula_.switches_on_axis, true) == 0) {
    const Vec3 direction = speed > 1e-100 ? (1 / speed) * velocity : Vec3{{1, 0, 0}};
    if (const auto blend = across_jump(inputs, velocity, direction, 0, with_derivatives)) return *blend;
  }
  return across_axes(inputs, velocity, 0, with_derivatives);
}

ForceField::Branches ForceField::branches(const Interpolant& step, const ReflectingWalls& walls, std::size_t id,
                                          double from, double to) {
  std::array<Interval, FieldFormula::input_count> ranges;
  std::ranges::transform(inputs_of(0, id, {}), ranges.begin(), [](double value) { return Interval{value, value}; });
  const auto between = [](double a, double b) { return Interval{std::min(a, b), std::max(a, b)}; };
  ranges[Input::time] = between(step.time_at(from), step.time_at(to));
  const Box& box = world_.box;
  for (std::size_t k = 0; k < world_.dimensions; ++k) {
    const std::size_t i = id * world_.dimensions + k;
    const auto [low, high] = from == to ? Interval{step.at(i, from), step.at(i, from)} : step.bounds(i, from, to);
    const auto image = [&](double x) {
      return box.periodic[k] ? std::floor((x - box.min[k]) / box.length(k)) : walls.image_at(x, k);
    };
    const auto inside = [&](double x) { return box.wrapped(walls.fold(x, k).position, k); };
    ranges[Input::position + k] =
        image(low) == image(high) ? between(inside(low), inside(high)) : Interval{box.min[k], box.max[k]};
  }
  arguments_({ranges.data()});
  Branches found;
  for (std::size_t s = 0; s < formula_.switches.size(); ++s) {
    const Switch& each = formula_.switches[s];
    // The one point at which a sign is 0 is no branch of its own.
    const auto piece = [&](double value) {
      return each.branch_at(value == 0 && each.kind == Switch::Kind::sign ? 1 : value);
    };
    const Interval range = arguments_.result(s).range;
    found.emplace_back(std::isnan(range.width()) ? std::pair{0.0, 0.0}
                                                 : std::pair{piece(range.low), piece(range.high)});
  }
  return found;
}

double ForceField::safe_fraction(const Interpolant& step, const ReflectingWalls& walls) {
  constexpr int max_looks = 200;
  const double narrowest = std::max(1e-12, 256 * epsilon * std::abs(step.end_time / step.length()));
  const auto is_decided = [](const auto& range) { return range.first == range.second; };
  double fraction = 1;
  for (std::size_t id = 0; !formula_.switches.empty() && id < world_.bodies.size(); ++id) {
    if (world_.bodies[id].fixed || std::ranges::all_of(branches(step, walls, id, 0, 1), is_decided)) continue;
    const Branches first = branches(step, walls, id, 0, 0);
    const Branches last = branches(step, walls, id, 1, 1);
    std::deque<Interval> undecided{{0, 1}};
    for (int look = 0; look < max_looks && !undecided.empty(); ++look, undecided.pop_front()) {
      const auto [from, to] = undecided.front();
      const double middle = (from + to) / 2;
      if (const Branches there = branches(step, walls, id, middle, middle); there != first && there != last) {
        fraction = std::min(fraction, middle);
        break;
      }
      if (to - from > narrowest && !std::ranges::all_of(branches(step, walls, id, from, to), is_decided))
        undecided.insert(undecided.end(), {{from, middle}, {middle, to}});
    }
  }
  return fraction;
}

}  // namespace simrun::models::particles
