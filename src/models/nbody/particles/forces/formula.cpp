#include "models/nbody/particles/forces/formula.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "expr/passes/switches.hpp"

namespace simrun::models::particles {
namespace {

using Inputs = ForceFormula::Inputs;
constexpr std::size_t property_count = ForceFormula::properties.size();
constexpr std::array<const char*, std::tuple_size_v<Inputs>> input_names{"r",      "a.mass",   "a.charge", "a.radius",
                                                                         "b.mass", "b.charge", "b.radius"};

Expr read_radial_force(BuildContext& reader, const ConfigNode& entry) {
  constexpr std::array<Dimension, property_count> of_property{dimensions::mass, dimensions::charge, dimensions::length};
  Scope scope(&reader.parameters);
  for (std::size_t i = 0; i < input_names.size(); ++i) {
    // Like t, they have no units of their own, so that a model without units may say 1/r^2 - r.
    const Dimension dimension = i == 0 ? dimensions::length : of_property[(i - 1) % property_count];
    scope.add(input_names[i], {reader.graph().variable(0, i), dimension});
  }
  const TypedExpr term = reader.expression_like(entry, scope, {.dimension = dimensions::force}, "the force");
  if (term.is_condition) entry.fail("is a condition, and not a force; for a force that sets in, use if(r < 1, ..., 0)");
  return term.expr;
}

/// The graph turns only small powers into products, and potentials are fond of r^12.
Expr with_powers_as_products(Expr radial_force) {
  constexpr int piece = 8;
  const Tape tape = tape_of(radial_force);
  const auto rule = [&](std::size_t i, const Operands& operands) {
    const bool is_power = tape.nodes[i].op == Op::pow && operands[1].op() == Op::constant;
    const double exponent = is_power ? operands[1].declared_value() : 0;
    if (std::abs(exponent) <= piece || std::abs(exponent) > 8 * piece || exponent != std::floor(exponent))
      return rebuilt(tape.originals[i], operands);
    const auto power = [](Expr base, int n) { return pow(base, literal(n, base)); };
    const auto count = static_cast<int>(std::abs(exponent));
    const Expr product = power(power(operands[0], piece), count / piece) * power(operands[0], count % piece);
    return exponent < 0 ? 1 / product : product;
  };
  return rewrite(tape, rule).front();
}

Exprs breakpoints_of(Expr radial_force) {
  const Expr r = radial_force.graph().variable(0, 0);
  Exprs breakpoints;
  with_frozen_branches({&radial_force, 1}, [&](const SwitchUse& use) {
    const Expr argument = use.identity.argument;
    const Tape tape = tape_of(argument);
    const Expr by_r = derivative(argument, r);
    if (use.identity.kind == Switch::Kind::sign && variables_read(tape, 0) == std::vector<std::uint32_t>{0} &&
        by_r.is_run_constant()) {
      const Exprs zero{literal(0, r)};
      breakpoints.push_back(-substitute(tape, {zero}).front() / by_r);
    }
    return Expr{};
  });
  return breakpoints;
}

/// Looks for inputs at which the formula is lopsided: the scenario's own bodies, and made-up ones of every size.
class SwapTest {
 public:
  SwapTest(const ForceFormula& formula, std::span<const double> parameters, const World& world)
      : formula_(formula),
        radial_force_(formula.radial_force, parameters),
        bodies_(world.bodies),
        stream_({}, "swap_test") {}

  void run(const ConfigNode& entry) {
    constexpr int rounds = 600;
    for (int round = 0; round < rounds; ++round) {
      const Body& a = any_body();
      const Body& b = any_body();
      const double octaves = round % 3 == 0 ? 100 : 3;
      const double near = round % 3 == 1 && a.radius + b.radius > 0 ? a.radius + b.radius : 1;
      const double r = round == 0 ? 1 : near * any_size(octaves);
      check(entry, formula_.inputs(r, a, b));
      check(entry, formula_.inputs(r, made_up(a, 3), made_up(b, 3)));
      check(entry, formula_.inputs(r, made_up({}, octaves), made_up({}, octaves)));
    }
  }

 private:
  const Body& any_body() {
    return bodies_[static_cast<std::size_t>(stream_.uniform() * static_cast<double>(bodies_.size())) % bodies_.size()];
  }

  double any_size(double octaves) {
    const auto exponent = static_cast<int>(std::floor(octaves * (2 * stream_.uniform() - 1)));
    return std::ldexp(1 + stream_.uniform(), exponent);
  }

  Body made_up(Body body, double octaves) {
    for (double Body::* property : ForceFormula::properties)
      body.*property = (body.*property != 0 ? body.*property : 1) * any_size(octaves);
    if (stream_.uniform() < 0.5) body.charge = -body.charge;
    return body;
  }

  double radial_force_at(const Inputs& inputs) {
    double radial_force = 0;
    radial_force_(inputs.data(), nullptr, nullptr, &radial_force);
    return radial_force;
  }

  /// How much of the value may be owed to the order of the operations.
  double rounding_at(const Inputs& inputs) {
    const double radial_force = radial_force_at(inputs);
    double rounding = 1e-12 * std::abs(radial_force);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      for (const double factor : {1 - 1e-12, 1 + 1e-12}) {
        Inputs nudged = inputs;
        nudged[i] *= factor;
        rounding += std::abs(radial_force_at(nudged) - radial_force);
      }
    }
    return rounding;
  }

  void check(const ConfigNode& entry, const Inputs& inputs) {
    Inputs swapped = inputs;
    std::rotate(swapped.begin() + 1, swapped.begin() + 1 + property_count, swapped.end());
    const double radial_force = radial_force_at(inputs);
    const double other = radial_force_at(swapped);
    // Near the ends of the range of numbers, the order of a product decides whether it overflows.
    const auto is_extreme = [](double x) { return !(std::abs(x) < 1e200); };
    if (is_extreme(radial_force) || is_extreme(other) || std::abs(radial_force - other) < 1e-200) return;
    if (!(std::abs(radial_force - other) > rounding_at(inputs) + rounding_at(swapped))) return;
    std::vector<std::string> values;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (i == 0 || formula_.reads[(i - 1) % property_count])
        values.push_back(fmt::format("{} = {}", input_names[i], rounded_text(inputs[i], 4)));
    }
    entry.fail(fmt::format(
        "forces must be equal and opposite, but this changes when a and b are swapped: with {} it is {}, and the other "
        "way round it is {}; treat the two alike, as a.mass*b.mass does",
        listed(values), rounded_text(radial_force), rounded_text(other)));
  }

  const ForceFormula& formula_;
  Evaluator radial_force_;
  const std::vector<Body>& bodies_;
  RandomStream stream_;
};

}  // namespace

ForceFormula ForceFormula::read(BuildContext& reader, const ConfigNode& entry, const World& world) {
  const Expr radial_force = with_powers_as_products(read_radial_force(reader, entry));
  const Expr by_r = finite_or_zero(derivative(radial_force, reader.graph().variable(0, 0)));
  ForceFormula formula{Kernel(in_order({&radial_force, 1})), Kernel(in_order({&by_r, 1})),
                       Kernel(in_order(breakpoints_of(radial_force)), Backend::interpreter)};
  for (const std::uint32_t i : variables_read(tape_of(radial_force), 0)) {
    if (i > 0) formula.reads[(i - 1) % property_count] = true;
  }
  if (formula.reads == decltype(formula.reads){}) return formula;
  // The verdict rests on the parameters, so a study that changes them must ask again.
  for (const Expr part : tape_of(radial_force).originals) {
    if (part.op() == Op::parameter) reader.graph().assume(part.id());
  }
  SwapTest(formula, reader.graph().parameters(), world).run(entry);
  return formula;
}

Inputs ForceFormula::inputs(double r, const Body& a, const Body& b) const {
  Inputs values{r};
  for (std::size_t p = 0; p < property_count; ++p) {
    if (!reads[p]) continue;
    values[1 + p] = a.*properties[p];
    values[1 + property_count + p] = b.*properties[p];
  }
  return values;
}

}  // namespace simrun::models::particles
