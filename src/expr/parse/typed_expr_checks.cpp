#include "expr/parse/typed_expr_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <numbers>

#include "core/diagnostic.hpp"

namespace simrun::expr {
namespace {

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool has_known_dimension(const TypedExpr& term) { return term.dimension && term.has_units; }
bool rests_on_units(const TypedExpr& term) { return has_known_dimension(term) || term.presumed_dimension; }

/// A bare parameter is not one: it may well stand for a value in SI units.
bool is_bare_literal(const TypedExpr& term) {
  return term.expr.op() == Op::constant && !term.dimension && !term.presumed_dimension && !term.expr.is(0);
}

std::optional<Dimension> dimension_as_factor(const TypedExpr& term) {
  if (is_bare_literal(term)) return dimensions::none;
  return term.dimension ? term.dimension : term.presumed_dimension;
}

void pass_on(const std::optional<Warning>& warning, NameResolver& names) {
  if (warning) names.warn(warning->code, warning->message);
}

bool is_point(QuantityKind kind) {
  return kind == QuantityKind::scale_temperature || kind == QuantityKind::kelvin_temperature;
}

bool is_rotation(QuantityKind kind) { return kind == QuantityKind::angular || kind == QuantityKind::cyclic; }

QuantityKind kind_of_sum(QuantityKind a, QuantityKind b) {
  using enum QuantityKind;
  if (a == scale_temperature && b == scale_temperature) return temperature_sum;
  if (a == temperature_sum || b == temperature_sum) return temperature_sum;
  if (is_point(a) != is_point(b)) return is_point(a) ? a : b;
  return a == b && !is_point(a) ? a : unknown;
}

QuantityKind kind_of_difference(const TypedExpr& a, const TypedExpr& b) {
  using enum QuantityKind;
  if (b.kind == scale_temperature && (is_point(a.kind) || (a.kind == unknown && has_known_dimension(a))))
    return temperature_difference;
  if (b.kind == kelvin_temperature && is_point(a.kind)) return likely_difference;
  if (is_point(a.kind) && b.kind == temperature_difference) return a.kind;
  return a.kind == b.kind && a.kind != temperature_sum ? a.kind : unknown;
}

/// Of `term` times or over `factor`.
QuantityKind kind_when_scaled(const TypedExpr& term, const TypedExpr& factor) {
  using enum QuantityKind;
  if (is_rotation(term.kind)) return factor.dimension == dimensions::time ? term.kind : unknown;
  if (dimension_as_factor(factor) != dimensions::none) return unknown;
  if (term.kind == temperature_sum) return scale_temperature;  // a mean
  return term.kind == temperature_difference ? term.kind : unknown;
}

void check_product(TypedExpr& result, bool divides, const TypedExpr& a, const TypedExpr& b, NameResolver& names) {
  const std::optional<Dimension> first = dimension_as_factor(a);
  const std::optional<Dimension> second = dimension_as_factor(b);
  if (!result.dimension && first && second && (rests_on_units(a) || rests_on_units(b)))
    result.presumed_dimension = divides ? *first / *second : *first * *second;
  result.resembles_fraction = divides && is_bare_literal(a) && b.expr.op() == Op::constant && has_known_dimension(b);
  result.kind = kind_when_scaled(a, b);
  if (divides) return;
  if (result.kind == QuantityKind::unknown) result.kind = kind_when_scaled(b, a);
  if (a.expr.is(2 * std::numbers::pi) && b.kind == QuantityKind::angular && b.dimension == dimensions::frequency)
    names.warn("turns_and_radians", "a speed in rpm or rad/s already counts radians, so it needs no factor of 2*pi");
}

/// Of terms that must share a dimension.
void check_alike(TypedExpr& result, std::span<const TypedExpr> terms, NameResolver& names) {
  const auto says_more_than_a_number = [](const TypedExpr& term) {
    return term.presumed_dimension.value_or(dimensions::none) != dimensions::none;
  };
  auto reference = std::ranges::find_if(terms, has_known_dimension);
  if (reference == terms.end()) reference = std::ranges::find_if(terms, says_more_than_a_number);
  if (reference == terms.end()) return;
  const Dimension dimension = dimension_as_factor(*reference).value_or(dimensions::none);
  const auto has_bare_rate = [&](const TypedExpr& term) { return lacks_only_a_rate(term, dimension); };
  if (!reference->dimension && std::ranges::any_of(terms, has_bare_rate)) return;
  for (const TypedExpr& term : terms) pass_on(check_presumed_dimension(term, dimension), names);
  if (!result.dimension && !result.is_condition) result.presumed_dimension = dimension;
}

void check_sum(TypedExpr& result, bool subtracts, std::span<const TypedExpr> x, NameResolver& names) {
  check_alike(result, x, names);
  const bool has_spare_zero = subtracts && (x[0].kind == QuantityKind::temperature_sum
                                                ? is_point(x[1].kind)
                                                : is_point(x[0].kind) && x[1].kind == QuantityKind::temperature_sum);
  if (has_spare_zero || (is_rotation(x[0].kind) && is_rotation(x[1].kind)))
    pass_on(check_kinds_agree(x[0].kind, x[1].kind), names);
  result.kind = subtracts ? kind_of_difference(x[0], x[1]) : kind_of_sum(x[0].kind, x[1].kind);
}

/// Of a comparison, or of a function whose value is one of `terms`.
void check_choice(TypedExpr& result, std::span<const TypedExpr> terms, NameResolver& names) {
  check_alike(result, terms, names);
  QuantityKind kind = QuantityKind::unknown;
  for (const TypedExpr& term : terms) {
    pass_on(check_kinds_agree(kind, term.kind), names);
    if (kind == QuantityKind::unknown) kind = term.kind;
  }
  if (!result.is_condition) result.kind = kind;
}

void check_power(TypedExpr& result, const TypedExpr& base, double exponent) {
  if (base.presumed_dimension && !result.dimension)
    result.presumed_dimension = base.presumed_dimension->to_the(exponent);
}

void check_sign_change(TypedExpr& result, const TypedExpr& term) {
  // -5[degC] is a point on the scale, and the -T0 of -T0 + T is not.
  if (!is_point(term.kind) || term.expr.op() == Op::constant) result.kind = term.kind;
  result.presumed_dimension = term.presumed_dimension;
  result.resembles_fraction = term.resembles_fraction;
}

void check_call(TypedExpr& result, const std::string& name, std::span<const TypedExpr> x, NameResolver& names) {
  if (name == "if" && x.size() == 3) return check_choice(result, x.subspan(1), names);
  if (is_among(name, {"min", "max", "clamp", "abs"})) return check_choice(result, x, names);
  if (is_among(name, {"mod", "hypot"})) return check_alike(result, x, names);
  if (name == "sqrt") return check_power(result, x[0], 0.5);
  const bool takes_angle = is_among(name, {"sin", "cos", "tan"});
  if (takes_angle || is_among(name, {"exp", "sinh", "cosh", "tanh"}))
    pass_on(check_presumed_dimension(x[0], dimensions::none), names);
  if (takes_angle) pass_on(check_kinds_agree(x[0].kind, QuantityKind::angular), names);
}

}  // namespace

TypedExpr with_kind_checked(TypedExpr result, const PostfixOp& item, std::span<const TypedExpr> operands,
                            NameResolver& names) {
  if (std::ranges::none_of(operands, rests_on_units)) return result;
  const std::string& word = item.word;
  if (item.kind == PostfixOp::Kind::call) {
    check_call(result, word, operands, names);
  } else if (word == "+" || word == "-") {
    operands.size() == 1 ? check_sign_change(result, operands[0]) : check_sum(result, word == "-", operands, names);
  } else if (word == "*" || word == "/") {
    check_product(result, word == "/", operands[0], operands[1], names);
  } else if (word == "^") {
    if (operands[1].expr.op() == Op::constant) check_power(result, operands[0], operands[1].expr.declared_value());
  } else if (!is_among(word, {"and", "or", "not"})) {
    check_choice(result, operands, names);
  }
  return result;
}

std::optional<Warning> check_presumed_dimension(const TypedExpr& term, const Dimension& wanted) {
  if (term.dimension || !term.presumed_dimension) return std::nullopt;
  const Dimension& presumed = *term.presumed_dimension;
  // A product that is a pure number fits any dimension, as a bare number does.
  if (presumed == wanted || presumed == dimensions::none) return std::nullopt;
  if (term.resembles_fraction && presumed * wanted == dimensions::none) {
    throw TextError(fmt::format("this divides by a quantity, and so is {}, not {}; write a fraction of a unit as "
                                "\"3/4 in\", or in an expression as 3/4*1[in]",
                                describe(presumed), describe(wanted)),
                    0);
  }
  return Warning{"bare_factor",
                 fmt::format("a product is {} where {} is needed, unless a bare number in it has the unit {}; if it "
                             "has, write that in brackets after the number",
                             describe(presumed), describe(wanted), si_unit(wanted / presumed))};
}

bool lacks_only_a_rate(const TypedExpr& term, const Dimension& wanted) {
  if (!term.presumed_dimension || *term.presumed_dimension == wanted || term.resembles_fraction) return false;
  Dimension missing = wanted / *term.presumed_dimension;
  missing.powers[2] = 0;  // of seconds
  return missing == dimensions::none;
}

std::optional<Warning> check_kinds_agree(QuantityKind a, QuantityKind b) {
  using enum QuantityKind;
  const auto either_is = [&](QuantityKind kind) { return a == kind || b == kind; };
  constexpr std::string_view advice = "; write a temperature difference in K, delta_degC or delta_degF";
  if (either_is(temperature_sum))
    return Warning{
        "temperature_difference",
        fmt::format("two temperatures in degC or degF are added, and each counts from absolute zero{}", advice)};
  if (either_is(scale_temperature) && either_is(temperature_difference))
    return Warning{
        "temperature_difference",
        fmt::format("a difference meets a temperature in degC or degF, which counts from absolute zero{}", advice)};
  if (either_is(angular) && either_is(cyclic))
    return Warning{"turns_and_radians",
                   "Hz counts turns, but is taken here as rad/s; multiply by 2*pi, or use the unit rev/s"};
  return std::nullopt;
}

}  // namespace simrun::expr
