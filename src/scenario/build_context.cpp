#include "scenario/build_context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/text.hpp"
#include "scenario/definitions.hpp"
#include "scenario/unit_checks.hpp"

namespace simrun::scenario {
namespace {

[[noreturn]] void fail_at(const ConfigNode& entry, const TextError& error) {
  throw InputError(
      Diagnostic{entry.location(), entry.path(), error.what(), plain_symbols(entry.json().text()), error.offset()});
}

/// What follows the number that `plain` starts with.
std::string_view after_number(std::string_view plain) {
  plain = trimmed(plain);
  if (plain.starts_with('-') || plain.starts_with('+')) plain.remove_prefix(1);
  return number_length(plain) > 0 ? trimmed(plain.substr(number_length(plain))) : std::string_view{};
}

std::optional<std::vector<std::string>> names_if_expression(const std::string& text) {
  // The parser would refuse "2 kg", and a process's first exception adds much to its start-up.
  if (starts_with_name(after_number(plain_symbols(text)))) return std::nullopt;
  try {
    std::vector<std::string> names;
    for (const PostfixOp& item : parse_expression(text).items) {
      if (item.kind == PostfixOp::Kind::name || item.kind == PostfixOp::Kind::indexed) names.push_back(item.word);
    }
    return names;
  } catch (const TextError&) {
    return std::nullopt;
  }
}

std::optional<double> bare_number(const Json& json) {
  return json.is(Json::Type::number) ? json.number() : parse_number(trimmed(plain_symbols(json.text())));
}

std::string as_written(const Json& json) {
  return json.is(Json::Type::number) ? exact_text(json.number()) : quote(json.text());
}

/// Of a value, a list or a matrix.
std::vector<std::string> names_in_values(const ConfigNode& entry) {
  if (!entry.is(Json::Type::array)) return names_in(entry);
  std::vector<std::string> names;
  for (const ConfigNode& item : entry.items()) std::ranges::move(names_in_values(item), std::back_inserter(names));
  return names;
}

}  // namespace

std::vector<std::string> names_in(const ConfigNode& entry) {
  return entry.is(Json::Type::string) ? names_if_expression(entry.json().text()).value_or(std::vector<std::string>{})
                                      : std::vector<std::string>{};
}

FieldSchema parameters_field() {
  return field::map("parameters", values_field(), "Named values, lists and matrices, for any value or expression.");
}

Unit read_unit(const ConfigNode& entry) {
  try {
    return parse_unit(entry.text());
  } catch (const TextError& error) {
    fail_at(entry, error);
  }
}

void BuildContext::read_parameters(const ConfigNode& entry) {
  define_in_any_order(*this, entry.items(), parameters, names_in_values,
                      [](ArrayDeclaration& elements, std::size_t k) { return elements.value(k); });
}

void BuildContext::read_definitions(const ConfigNode& map, Scope& scope) {
  define_in_any_order(*this, map.items(), scope, names_in,
                      [&](ArrayDeclaration& elements, std::size_t k) { return elements.expression(k, scope); });
}

std::optional<Quantity> BuildContext::as_quantity(const std::string& text) const {
  const auto quantity = parse_quantity(text);
  if (!quantity) return std::nullopt;
  // "1/m" reads both ways. It is an expression if m is a parameter.
  const auto names = names_if_expression(text);
  const bool is_expression =
      names && std::ranges::all_of(*names, [&](const std::string& name) { return parameters.has(name); });
  return is_expression ? std::nullopt : quantity;
}

TypedExpr BuildContext::unchecked_value(const ConfigNode& entry) {
  if (const auto number = bare_number(entry.json())) return {.expr = graph().parameter(*number)};
  const std::string& text = entry.json().text();
  if (const auto quantity = as_quantity(text))
    return term_in(quantity->unit, graph().parameter(quantity->value), quantity->value);
  // In "5 kgg" the trouble is the unit, not a missing '*'.
  const std::string plain = plain_symbols(text);
  if (plain.find(':') != std::string::npos && plain.find_first_not_of("0123456789:.") == std::string::npos)
    entry.fail(quote(text) +
               R"( is not a clock time, such as "09:00" or "17:30:15"; minutes and seconds are from 00 to 59)");
  const std::string_view rest = after_number(plain);
  const std::string word(rest.substr(0, rest.find_first_of(" */^+-(")));
  if (is_identifier(word) && !parameters.has(word) && word != "pi" && rest.find('(') != word.size()) {
    try {
      parse_unit(rest);
    } catch (const TextError& error) {
      if (rest.find_first_of("*+") == std::string_view::npos) {
        fail_at(entry, TextError(error.what(), static_cast<std::size_t>(rest.data() - plain.data()) + error.offset()));
      }
    }
  }
  return expression(entry, parameters);
}

void BuildContext::check_dimension(const ConfigNode& entry, const TypedExpr& term, const Dimension& wanted,
                                   const std::string& what) {
  if (!term.dimension || *term.dimension == wanted) return;
  std::string message = fmt::format("{} must be {}, but {} is {}", what, describe(wanted), as_written(entry.json()),
                                    describe(*term.dimension));
  const std::string plain(trimmed(plain_symbols(entry.json().text())));
  const std::string word(after_number(plain));
  if (const auto parameter = parameters.find(word); parameter && parameter->dimension.value_or(wanted) == wanted) {
    message += fmt::format("; for the parameter {0}, write {1}*{0}", word,
                           trimmed(plain.substr(0, plain.size() - word.size())));
  }
  entry.fail(message);
}

TypedExpr BuildContext::value(const ConfigNode& entry) {
  const FieldSchema& field = entry.form();
  const std::size_t parameter_count = graph().parameters().size();
  TypedExpr term = unchecked_value(entry);
  const bool is_own = term.expr.op() == Op::parameter && term.expr.node().tag >= parameter_count;
  Expr handle = is_own ? term.expr : Expr{};
  if (!handle && needs_parameter_slot && needs_parameter_slot(entry.path())) {
    handle = graph().parameter(0);
    term.expr = graph().make(Op::add, term.expr, handle);
  }
  // A study makes the checks below again for each member, from `values_read`.
  const double number = term.expr.declared_value();
  const std::string found =
      bare_number(entry.json()) ? exact_text(number) : as_written(entry.json()) + ", which is " + rounded_text(number);
  if (!is_own) check_suits(*this, entry, term, {.dimension = field.dimension});
  if (field.dimension) {
    check_dimension(entry, term, *field.dimension, "this");
    term.dimension = field.dimension;
  }
  if (!std::isfinite(number)) entry.fail("must be a finite number, but is " + found);
  if (field.kind == FieldSchema::Kind::whole && number != std::floor(number))
    entry.fail("must be a whole number, but is " + found);
  if (number < field.min || number > field.max || (field.excludes_min && number == field.min)) {
    const bool in_degrees = field.is_angle && !term.has_units;
    entry.fail(fmt::format("must be {}{}, but is {}{}", field.range_text(), field.is_angle ? " rad" : "", found,
                           in_degrees ? fmt::format("; for degrees, write \"{} deg\"", number) : ""));
  }
  if (field.is_angle && !term.has_units && std::abs(number) > largest_bare_angle) {
    warn("bare_number", entry,
         fmt::format("the bare angle {0} is taken in radians; for degrees, write \"{0} deg\"", number));
  }
  values_read.push_back({entry.path(), term, &field, handle});
  return term;
}

Expr BuildContext::value_or_nan(const ConfigNode& entry) {
  Expr result = graph().constant(not_a_number);
  diagnostics.attempt([&] { result = value(entry).expr; });
  return result;
}

Exprs BuildContext::vector(const ConfigNode& entry) {
  Exprs values;
  for (const ConfigNode& item : entry.items()) values.push_back(value_or_nan(item));
  if (!entry || std::ranges::any_of(values, [](Expr e) { return std::isnan(e.declared_value()); })) throw InputError();
  return values;
}

double BuildContext::bound(const ConfigNode& entry, const TypedExpr& subject, const std::string& subject_name) {
  const TypedExpr term = value(entry);
  if (subject.dimension) check_dimension(entry, term, *subject.dimension, "like " + subject_name + ", this");
  if (subject.dimension) check_suits(*this, entry, term, subject);
  if (subject.non_si && bare_number(entry.json()).value_or(0) != 0) {
    warn("bare_number", entry,
         fmt::format("the bare number {} is taken in SI units, though {} is written in others; give its unit",
                     exact_text(term.expr.specialize()), subject_name));
  }
  return term.expr.specialize();
}

TypedExpr BuildContext::expression(const ConfigNode& entry, Scope& scope) const {
  if (entry.json().is(Json::Type::number)) return {.expr = graph().constant(entry.json().number())};
  scope.reading = entry.path();
  try {
    return build_term(parse_expression(entry.json().text()), graph(), scope);
  } catch (const TextError& error) {
    fail_at(entry, error);
  }
}

TypedExpr BuildContext::expression_like(const ConfigNode& entry, Scope& scope, const TypedExpr& like,
                                        const std::string& what) {
  const TypedExpr term = expression(entry, scope);
  check_like(entry, term, like, what);
  return term;
}

void BuildContext::check_like(const ConfigNode& entry, const TypedExpr& term, const TypedExpr& like,
                              const std::string& what) {
  if (like.dimension && (like.has_units || term.has_units)) check_dimension(entry, term, *like.dimension, what);
  if (like.has_units) check_suits(*this, entry, term, like);
}

Expr BuildContext::condition(const ConfigNode& entry, Scope& scope) const {
  const TypedExpr term = expression(entry, scope);
  if (!term.is_condition) entry.fail("expected a condition, such as 'x > 0', found " + as_written(entry.json()));
  return term.expr;
}

void BuildContext::warn(const std::string& code, const ConfigNode& entry, const std::string& message) {
  warnings.push_back({{code, entry.path() + ": " + message}, entry.path()});
}

}  // namespace simrun::scenario
