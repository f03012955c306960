#include "expression_generator.hpp"

namespace reference {

double ExpressionGenerator::round_number() {
  if (random_.percent(12)) return random_.pick({0.1, 0.3, 0.7, 1.1, -0.4, 1.3, -0.9});
  return random_.pick({0., 0., 0., 1., 1., 1., -1., 0.5, 0.5, -0.5, 2., 1.5, 0.25, -2., 3.});
}

double ExpressionGenerator::coefficient() { return random_.pick({0.5, 2., -1., -0.5, 0.25, 1.5, -2., 3., 0.7, -1.3}); }

Expr ExpressionGenerator::elapsed_time() const {
  if (start_ == 0) return {Op::time};
  return {Op::subtract, {{Op::time}, constant(start_)}};
}

Expr ExpressionGenerator::variable() {
  if (!signals.empty() && random_.percent(30)) return random_.pick(signals);
  if (!modes.empty() && random_.percent(12)) return random_.pick(modes);
  return states.empty() || random_.percent(25) ? elapsed_time() : random_.pick(states);
}

Expr ExpressionGenerator::operand(int depth) { return random_.percent(55) ? constant(round_number()) : number(depth); }

Expr ExpressionGenerator::smooth(int depth) {
  switch (random_.between(0, 7)) {
    case 0:
    case 1: return {Op::add, {number(depth), operand(depth)}};
    case 2: return {Op::subtract, {number(depth), operand(depth)}};
    case 3: return {Op::subtract, {constant(round_number()), number(depth)}};
    case 4: return {Op::multiply, {constant(coefficient()), number(depth)}};
    case 5: return {Op::multiply, {number(depth), number(0)}};
    case 6: return {Op::divide, {operand(depth), {Op::add, {constant(1), {Op::power, {number(0), constant(2)}}}}}};
    default:
      return {random_.pick({Op::sin, Op::cos, Op::sin, Op::tanh}),
              {{Op::multiply, {constant(random_.pick({2., 3., 5.})), number(depth)}}}};
  }
}

Expr ExpressionGenerator::number(int depth) {
  if (depth <= 0 || random_.percent(10)) return variable();
  --depth;
  if (random_.percent(40)) return smooth(depth);
  switch (random_.between(0, 11)) {
    case 0:
    case 1:
    case 2: return {random_.pick({Op::min, Op::max}), {number(depth), operand(depth)}};
    case 3: {
      const double low = round_number();
      return {Op::clamp, {number(depth), constant(low), constant(low + random_.pick({0.5, 1., 2.}))}};
    }
    case 4: return {Op::abs, {number(depth)}};
    case 5: return {Op::sign, {number(depth)}};
    case 6: return {random_.pick({Op::floor, Op::ceil}), {number(depth)}};
    case 7: return {Op::mod, {number(depth), constant(random_.pick({1., 1., 0.5, 2., 0.75, -1.}))}};
    case 8: return {Op::multiply, {constant(coefficient()), condition(depth)}};
    case 9: return {random_.pick({Op::min, Op::max}), {constant(round_number()), number(depth)}};
    default: return {Op::choose, {condition(depth), operand(depth), operand(depth)}};
  }
}

Expr ExpressionGenerator::comparison(const Expr& left, const Expr& right) {
  if (random_.percent(12)) return {random_.pick({Op::equal, Op::equal, Op::not_equal}), {left, right}};
  return {random_.pick({Op::less, Op::less_equal, Op::greater, Op::greater_equal}), {left, right}};
}

Expr ExpressionGenerator::condition(int depth) {
  if (depth > 0 && random_.percent(25)) {
    if (random_.percent(20)) return {Op::negation, {condition(depth - 1)}};
    return {random_.pick({Op::both, Op::either}), {condition(depth - 1), condition(depth - 1)}};
  }
  if (!modes.empty() && random_.percent(30))
    return {random_.pick({Op::equal, Op::equal, Op::not_equal, Op::greater_equal}),
            {random_.pick(modes), constant(random_.between(0, 2))}};
  if (random_.percent(10)) return comparison({Op::time}, constant(start_ + random_.between(0, 8) * 0.25));
  const Expr left = number(depth);
  Expr right = operand(depth);
  if (to_text(left) == to_text(right)) right = constant(round_number());
  return comparison(left, right);
}

Expr ExpressionGenerator::pulse(const Expr& position, double centre) {
  const double width = random_.pick({0.02, 0.01, 0.003, 0.001});
  const Expr u = {Op::peak, {{Op::divide, {{Op::subtract, {position, constant(centre)}}, constant(width)}}}};
  const Expr square = random_.percent(70) ? Expr{Op::power, {u, constant(2)}} : Expr{Op::multiply, {u, u}};
  const Expr raised = {Op::add, {constant(1), square}};
  const Expr shape =
      random_.pick<Expr>({{Op::exp, {{Op::negate, {square}}}},
                          {Op::power, {constant(2), {Op::negate, {square}}}},
                          {Op::divide, {constant(1), raised}},
                          {Op::power, {raised, constant(-3)}},
                          {Op::divide, {constant(1), {Op::add, {constant(1), {Op::power, {u, constant(8)}}}}}}});
  return {Op::divide, {shape, constant(2 * width)}};
}

}  // namespace reference
