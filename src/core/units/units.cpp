#include "core/units/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/units/unit_table.hpp"

namespace simrun::core {
namespace {

class UnitParser {
 public:
  explicit UnitParser(std::string_view text) : text_(text) {}

  Unit parse() {
    const Unit unit = product(0);
    if (!rest().empty()) fail("unexpected " + quote(rest()) + " in a unit");
    if (!std::isnormal(static_cast<double>(unit.factor))) fail("this unit is too large or too small for a number");
    if (!std::ranges::all_of(unit.dimension.powers, [](float power) { return std::isfinite(power); }))
      fail("a power in this unit is too large, or divides by zero");
    return unit;
  }

 private:
  [[noreturn]] void fail(const std::string& message) const { throw TextError(message, at_); }

  std::string_view rest() {
    while (at_ < text_.size() && text_[at_] == ' ') ++at_;
    return text_.substr(at_);
  }

  bool accept(std::string_view token) {
    if (!rest().starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  bool accept_division() { return accept("/") || accept("per "); }

  Unit product(std::size_t depth) {
    if (depth > limits::expression_depth) fail("this unit is nested too deep");
    bool divided = accept_division();
    Unit unit = raised(power(depth), divided ? -1 : 1);
    while (!rest().empty() && !rest().starts_with(')')) {
      const bool divides = accept_division();
      if (!divides && !accept("*") && divided) fail("this unit can be read in two ways; use brackets, as in J/(kg K)");
      divided = divides;
      const Unit next = raised(power(depth), divides ? -1 : 1);
      unit = {unit.factor * next.factor, unit.dimension * next.dimension};
    }
    return unit;
  }

  static Unit raised(const Unit& unit, double exponent) {
    if (exponent == 1) return unit;
    return {std::pow(unit.factor, static_cast<long double>(exponent)), unit.dimension.to_the(exponent)};
  }

  Unit power(std::size_t depth) {
    const Unit base = atom(depth);
    if (!accept("^") && !accept("**")) return base;
    const bool bracketed = accept("(");
    double exponent = accept("-") ? -number() : number();
    if (bracketed && accept("/")) exponent /= number();
    if (bracketed && !accept(")")) fail("expected ')'");
    return raised(base, exponent);
  }

  double number() {
    const std::size_t length = number_length(rest());
    const auto value = parse_number(rest().substr(0, length));
    if (!value) fail("expected a power, as in m^2");
    at_ += length;
    return *value;
  }

  Unit atom(std::size_t depth) {
    if (accept("(")) {
      const Unit unit = product(depth + 1);
      if (!accept(")")) fail("expected ')'");
      return unit;
    }
    const std::string_view word = rest().substr(0, rest().find_first_of(" */^()"));
    if (word.empty()) fail("expected a unit");
    const auto unit = word == "1" ? Unit{} : find_unit(word);
    if (!unit) {
      const auto nearest = nearest_name(word, unit_names());
      fail("unknown unit " + quote(word) + (nearest ? "; did you mean " + quote(*nearest) + "?" : ""));
    }
    at_ += word.size();
    return *unit;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

/// The decimal that `value` was written as, with the spare digits of a long double.
long double as_written(double value) {
  const std::string text = exact_text(value);
  long double wide = value;
  std::from_chars(text.data(), text.data() + text.size(), wide);
  return wide;
}

/// Takes "* 10^-3" from the front of `text` and gives "e-3", if a blank and a word follow. Otherwise gives nothing.
std::string take_power_of_ten(std::string_view& text) {
  if (!text.starts_with('*') || !trimmed(text.substr(1)).starts_with("10^")) return "";
  const std::string_view power = trimmed(text.substr(1)).substr(3);
  const std::size_t end = power.find_first_not_of("+-0123456789");
  if (end == std::string_view::npos || power[end] != ' ' || trimmed(power.substr(end)).starts_with('/')) return "";
  text = trimmed(power.substr(end));
  return "e" + std::string(power.substr(0, end));
}

}  // namespace

bool Unit::is_si() const { return std::abs(factor - 1) < 1e-15L && offset == 0; }

double Unit::to_si(double value) const {
  return is_si() ? value : static_cast<double>(as_written(value) * factor + offset);
}

double Unit::from_si(double value) const {
  // Prefers a short decimal that means the same double, so that 7 in comes back as 7 and not 7.000000000000001.
  const long double exact = (value - offset) / factor;
  constexpr long double digits = 1e9L;
  const long double tidy = std::rint(exact * digits) / digits;
  return static_cast<double>(static_cast<double>(tidy * factor + offset) == value ? tidy : exact);
}

Unit parse_unit(std::string_view text) { return UnitParser(plain_symbols(text)).parse(); }

std::optional<Quantity> parse_quantity(std::string_view text) {
  const std::string plain = plain_symbols(text);
  const std::string_view whole = trimmed(plain);
  const std::size_t sign = whole.starts_with('-') || whole.starts_with('+') ? 1 : 0;
  const std::size_t length = sign + number_length(whole.substr(sign));
  std::string_view rest = trimmed(whole.substr(length));
  const auto number = parse_number(std::string(whole.substr(0, length)) + take_power_of_ten(rest));
  if (!number || rest.empty() || rest == "1" || rest.starts_with('(') || rest.starts_with('*')) return std::nullopt;
  if (rest.find_first_not_of("1/*^() ") == std::string_view::npos) return std::nullopt;
  try {
    const Unit unit = parse_unit(rest);
    return Quantity{unit.to_si(*number), unit};
  } catch (const TextError&) {
    return std::nullopt;
  }
}

}  // namespace simrun::core
