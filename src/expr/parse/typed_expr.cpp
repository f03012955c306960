#include "expr/parse/typed_expr.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <numbers>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

using TypedExprs = std::span<const TypedExpr>;

[[noreturn]] void fail(const std::string& message) { throw TextError(message, 0); }

/// `expr`, with the dimension that all of `terms` must share.
TypedExpr alike(Expr expr, TypedExprs terms, std::string_view verb) {
  TypedExpr result{.expr = expr};
  bool clash = false;
  for (const TypedExpr& term : terms) {
    if (!term.dimension) continue;
    const bool agrees = !result.dimension || *result.dimension == *term.dimension;
    if (!agrees && (result.has_units || term.has_units)) {
      fail(fmt::format("cannot {} {} and {}", verb, describe(*result.dimension), describe(*term.dimension)));
    }
    clash = clash || !agrees;
    result.dimension = term.dimension;
    result.has_units = result.has_units || term.has_units;
  }
  return clash ? TypedExpr{.expr = expr} : result;
}

TypedExpr raised(Expr expr, const TypedExpr& base, double exponent) {
  if (!base.dimension) return {.expr = expr};
  return {expr, base.dimension->to_the(exponent), base.has_units};
}

TypedExpr multiplied(Expr expr, const TypedExpr& a, const TypedExpr& b) {
  if (!a.dimension || !b.dimension) return {.expr = expr};
  return {expr, *a.dimension * *b.dimension, a.has_units || b.has_units};
}

/// The result of a function that needs a pure number.
TypedExpr of_pure_number(Expr expr, const TypedExpr& argument, std::string_view what) {
  if (!argument.dimension || !argument.has_units) return {.expr = expr};
  if (*argument.dimension != dimensions::none) {
    fail(fmt::format("{} must be a pure number, but is {}; divide it by a scale, such as 1[{}]", what,
                     describe(*argument.dimension), si_unit(*argument.dimension)));
  }
  return {expr, dimensions::none, true};
}

/// 10^-5 is 1e-5, which `pow` may miss by a rounding.
std::optional<double> power_of_ten(Expr base, Expr exponent) {
  if (!base.is(10) || exponent.op() != Op::constant) return std::nullopt;
  return parse_number("1e" + exact_text(exponent.declared_value()));
}

TypedExpr power(const TypedExpr& base, const TypedExpr& exponent) {
  const std::optional<double> decimal = power_of_ten(base.expr, exponent.expr);
  const Expr expr = decimal ? literal(*decimal, base.expr) : pow(base.expr, exponent.expr);
  of_pure_number(expr, exponent, "an exponent");
  // Only a dimension depends on the exponent's value.
  const bool is_plain = base.dimension.value_or(dimensions::none) == dimensions::none;
  if (exponent.expr.is_run_constant())
    return raised(expr, base, is_plain ? exponent.expr.declared_value() : exponent.expr.specialize());
  return of_pure_number(expr, base, "the base of a varying power");
}

Expr truth(const TypedExpr& term) { return term.is_condition ? term.expr : differs(term.expr, 0); }
TypedExpr condition(Expr expr) { return {.expr = expr, .is_condition = true}; }

TypedExpr comparison(const std::string& word, TypedExprs x) {
  const Expr a = x[0].expr;
  const Expr b = x[1].expr;
  alike(a, x, "compare");
  if (word == "<" || word == ">") return condition(word == "<" ? a < b : b < a);
  if (word == "<=" || word == ">=") return condition(word == "<=" ? a <= b : b <= a);
  return condition(word == "==" ? equals(a, b) : differs(a, b));
}

template <Op op>
Expr folded(TypedExprs x) {
  Expr result = x[0].expr;
  if (arity(op) == 1) return result.graph().make(op, result);
  for (const TypedExpr& term : x.subspan(1)) result = result.graph().make(op, result, term.expr);
  return result;
}

template <Op op>
TypedExpr transcendental(TypedExprs x) {
  return of_pure_number(folded<op>(x), x[0], "the argument");
}

template <Op op>
TypedExpr keeping_dimension(TypedExprs x) {
  TypedExpr result = alike(folded<op>(x), x, "combine");
  result.non_si = x[0].non_si;
  return result;
}

/// People take the sign or the logarithm of anything, and mean that of its value in SI.
template <Op op>
TypedExpr of_anything(TypedExprs x) {
  alike(x[0].expr, x, "combine");
  return {.expr = folded<op>(x)};
}

TypedExpr choice(TypedExprs x) {
  TypedExpr result = alike(select(truth(x[0]), x[1].expr, x[2].expr), x.subspan(1), "choose between");
  result.is_condition = x[1].is_condition && x[2].is_condition;
  return result;
}

/// Halves go away from zero. Adding 0.5 itself would carry the double just below a half up to 1.
Expr nearest_whole(Expr x) {
  const Expr magnitude = floor(abs(x) + std::nextafter(0.5, 0.0));
  return select(x < 0, -magnitude, magnitude);
}

Expr whole_part(Expr x) {
  const Expr magnitude = floor(abs(x));
  return select(x < 0, -magnitude, magnitude);
}

struct Function {
  std::string_view name;
  std::size_t operand_count;
  TypedExpr (*build)(TypedExprs);
  bool takes_more = false;
};

constexpr auto functions = std::to_array<Function>({
    {"sin", 1, transcendental<Op::sin>},
    {"cos", 1, transcendental<Op::cos>},
    {"tan", 1, transcendental<Op::tan>},
    {"asin", 1, transcendental<Op::asin>},
    {"acos", 1, transcendental<Op::acos>},
    {"atan", 1, transcendental<Op::atan>},
    {"sinh", 1, transcendental<Op::sinh>},
    {"cosh", 1, transcendental<Op::cosh>},
    {"tanh", 1, transcendental<Op::tanh>},
    {"asinh", 1, transcendental<Op::asinh>},
    {"acosh", 1, transcendental<Op::acosh>},
    {"atanh", 1, transcendental<Op::atanh>},
    {"expm1", 1, transcendental<Op::expm1>},
    {"log1p", 1, transcendental<Op::log1p>},
    {"erf", 1, transcendental<Op::erf>},
    {"erfc", 1, transcendental<Op::erfc>},
    {"gamma", 1, transcendental<Op::tgamma>},
    {"exp", 1, transcendental<Op::exp>},
    {"log", 1, of_anything<Op::log>},
    {"log10", 1, of_anything<Op::log10>},
    {"log2", 1, of_anything<Op::log2>},
    {"sign", 1, of_anything<Op::sign>},
    {"atan2", 2, of_anything<Op::atan2>},
    {"abs", 1, keeping_dimension<Op::abs>},
    {"floor", 1, keeping_dimension<Op::floor>},
    {"mod", 2, keeping_dimension<Op::mod>},
    {"min", 2, keeping_dimension<Op::min>, true},
    {"max", 2, keeping_dimension<Op::max>, true},
    {"hypot", 2, keeping_dimension<Op::hypot>, true},
    {"sqrt", 1, [](TypedExprs x) { return raised(sqrt(x[0].expr), x[0], 0.5); }},
    {"ceil", 1, [](TypedExprs x) { return alike(-floor(-x[0].expr), x, "round"); }},
    {"round", 1, [](TypedExprs x) { return alike(nearest_whole(x[0].expr), x, "round"); }},
    {"trunc", 1, [](TypedExprs x) { return alike(whole_part(x[0].expr), x, "round"); }},
    {"clamp", 3, [](TypedExprs x) { return alike(min(max(x[0].expr, x[1].expr), x[2].expr), x, "combine"); }},
    {"if", 3, choice},
});

bool is_random_function(const std::string& name) {
  return name == "uniform" || name == "normal" || name == "bernoulli";
}

TypedExpr random_value(const std::string& name, TypedExprs x, NameResolver& names) {
  const std::size_t count = name == "bernoulli" ? 1 : 2;
  if (x.size() != count)
    fail(fmt::format("{} takes {} argument{}, not {}", name, count, count == 1 ? "" : "s", x.size()));
  const Expr a = x.front().expr;
  const Expr b = x.back().expr;
  if (name == "uniform") return alike(a + (b - a) * names.draw(RandomVariateKind::uniform), x, "combine");
  // A value that is out of range only as the run goes on makes the draw NaN, which ends the run.
  const Expr is_valid = name == "normal" ? 0 <= b : both(0 <= a, a <= 1);
  if (is_valid.is_run_constant() && !holds(is_valid))
    fail(name == "normal" ? "the standard deviation must not be negative" : "the probability must be from 0 to 1");
  const auto checked = [&](Expr value) { return select(is_valid, value, literal(std::nan(""), a)); };
  if (name == "normal") return alike(checked(a + b * names.draw(RandomVariateKind::normal)), x, "combine");
  return condition(checked(names.draw(RandomVariateKind::uniform) < a));
}

TypedExpr delay(TypedExprs x, NameResolver& names) {
  if (x.size() != 2) fail(fmt::format("delay takes 2 arguments, as in delay(x, 0.5), not {}", x.size()));
  const TypedExpr& lag = x[1];
  if (!lag.expr.is_run_constant())
    fail("the time of a delay must be fixed: it can use parameters, but not t or a state");
  if (lag.has_units && lag.dimension.value_or(dimensions::time) != dimensions::time)
    fail("the second argument of delay must be a time, but is " + describe(lag.dimension.value_or(Dimension{})));
  const double length = lag.expr.specialize();
  if (!(length >= 0) || std::isinf(length))
    fail("the time of a delay must be finite and not negative, but is " + rounded_text(length));
  TypedExpr result = x[0];
  result.expr = names.delayed(result.expr, length);
  return result;
}

}  // namespace

TypedExpr term_in(const Unit& unit, Expr expr, double value) {
  return {.expr = expr,
          .dimension = unit.dimension,
          .has_units = true,
          .non_si = !unit.is_si(),
          .kind = unit.kind_of(value)};
}

TypedExpr apply_operator(const std::string& word, TypedExprs x) {
  const Expr a = x[0].expr;
  if (word == "not") return condition(opposite(truth(x[0])));
  if (x.size() == 1) return {word == "-" ? -a : a, x[0].dimension, x[0].has_units, false, x[0].non_si};
  const Expr b = x[1].expr;
  if (word == "+") return alike(a + b, x, "add");
  if (word == "-") return alike(a - b, x, "subtract");
  if (word == "*") return multiplied(a * b, x[0], x[1]);
  if (word == "/") return multiplied(a / b, x[0], raised(b, x[1], -1));
  if (word == "^") return power(x[0], x[1]);
  if (word == "and") return condition(both(truth(x[0]), truth(x[1])));
  if (word == "or") return condition(either(truth(x[0]), truth(x[1])));
  return comparison(word, x);
}

TypedExpr call_function(const std::string& name, TypedExprs x, NameResolver& names) {
  if (const auto own = names.call(name, x)) return *own;
  if (is_random_function(name)) return random_value(name, x, names);
  if (name == "delay") return delay(x, names);
  const auto* function = std::ranges::find(functions, name, &Function::name);
  // Beside a rate called gamma, gamma(1 - x) is far more likely to be a product that lacks its '*'.
  if (function == functions.end() || (name == "gamma" && names.find(name))) {
    if (name == "ln") fail("unknown function 'ln'; the natural logarithm is 'log'");
    if (name == "pow") fail("unknown function 'pow'; write a^b");
    if (std::ranges::count(names.known(), name) > 0) {
      fail(fmt::format("{} is not a function; write {} alone, or {}*(...) to multiply", quote(name), name, name));
    }
    std::vector<std::string> known = names.known_functions();
    std::ranges::move(names_of(functions), std::back_inserter(known));
    const auto nearest = nearest_name(name, known);
    fail("unknown function " + quote(name) +
         (nearest ? "; did you mean " + quote(*nearest) + "?" : "; docs/expressions.md lists the functions"));
  }
  if (x.size() < function->operand_count || (x.size() > function->operand_count && !function->takes_more)) {
    fail(fmt::format("{} takes {}{} argument{}, not {}", name, function->takes_more ? "at least " : "",
                     function->operand_count, function->operand_count == 1 ? "" : "s", x.size()));
  }
  return function->build(x);
}

bool is_built_in_function(const std::string& name) {
  return is_random_function(name) || name == "delay" || std::ranges::count(functions, name, &Function::name) > 0;
}

TypedExpr look_up_name(const std::string& name, Graph& graph, NameResolver& names) {
  if (const auto term = names.find(name)) return *term;
  if (name == "pi" || name == "π") return {.expr = graph.constant(std::numbers::pi)};
  if (name == "e") fail("unknown name 'e'; for e^x write exp(x)");
  if (std::ranges::count(functions, name, &Function::name) > 0 || std::ranges::count(names.known_functions(), name) > 0)
    fail(fmt::format("{0} is a function; write {0}(...)", name));
  fail("unknown name " + quote(name) + suggestion(name, names.known()));
}

TypedExpr NameResolver::element(const std::string& name, std::span<const TypedExpr> /*indices*/) {
  fail(quote(name) +
       " is not an array, so it takes no index here; a unit in brackets must follow a number, as in 2[m]");
}

Expr NameResolver::draw(RandomVariateKind /*kind*/) {
  fail(
      "random numbers can be drawn only in a recurrence, and in an event's 'set'; for a continuous disturbance, use "
      "'noise'");
}

Expr NameResolver::delayed(Expr /*subject*/, double /*lag*/) {
  fail("delay can be used only in the expressions of an 'equations' model; in a recurrence, write x[n-1]");
}

}  // namespace simrun::expr
