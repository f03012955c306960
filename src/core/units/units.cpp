#include "core/units/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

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
      unit = {unit.factor * next.factor, unit.dimension * next.dimension, 0, rotation_in(unit, next)};
    }
    return unit;
  }

  static QuantityKind rotation_in(const Unit& a, const Unit& b) {
    const auto is_angular = [](const Unit& unit) { return unit.kind == QuantityKind::angular; };
    return is_angular(a) != is_angular(b) ? QuantityKind::angular : QuantityKind::unknown;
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
    if (!unit) fail("unknown unit " + quote(word) + unit_suggestion(word));
    at_ += word.size();
    return *unit;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

/// The decimal that `value` was written as, with the spare digits of a long double.
long double as_written(double value) {
  if (!std::isfinite(value)) return value;
  // The digits are given without their point, which strtold would read by the locale.
  std::string digits = exact_text(value);
  const std::size_t end = std::min(digits.size(), digits.find('e'));
  const std::size_t point = std::min(end, digits.find('.'));
  const std::size_t decimals = point < end ? end - point - 1 : 0;
  const int exponent = (end < digits.size() ? std::stoi(digits.substr(end + 1)) : 0) - static_cast<int>(decimals);
  digits.resize(end);
  std::erase(digits, '.');
  return std::strtold((digits + "e" + std::to_string(exponent)).c_str(), nullptr);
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

std::optional<double> take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return parse_number(digits);
}

bool take_mark(std::string_view& text, std::string_view marks) {
  if (text.empty() || marks.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

/// "09:00" or "17:30:15.5". The hours may pass 24.
std::optional<Quantity> clock_time(std::string_view text) {
  const auto hours = take_digits(text);
  if (!hours || !take_mark(text, ":") || number_length(text) != 2) return std::nullopt;
  const auto minutes = take_digits(text);
  std::optional<double> seconds = 0;
  if (!text.empty()) {
    const bool has_two_digits =
        take_mark(text, ":") && std::min(text.size(), text.find_first_not_of("0123456789")) == 2;
    seconds = has_two_digits ? parse_number(text) : std::nullopt;
  }
  if (!minutes || !seconds || *minutes >= 60 || *seconds >= 60) return std::nullopt;
  return Quantity{static_cast<double>(3600 * *hours + 60 * *minutes + as_written(*seconds)), {3600, dimensions::time}};
}

/// "4⅜" becomes "4 3/8".
std::string with_fractions_spelt_out(std::string text) {
  constexpr auto fractions = std::to_array<std::pair<std::string_view, std::string_view>>({{"½", "1/2"},
                                                                                           {"¼", "1/4"},
                                                                                           {"¾", "3/4"},
                                                                                           {"⅓", "1/3"},
                                                                                           {"⅔", "2/3"},
                                                                                           {"⅛", "1/8"},
                                                                                           {"⅜", "3/8"},
                                                                                           {"⅝", "5/8"},
                                                                                           {"⅞", "7/8"}});
  for (const auto& [symbol, spelt] : fractions) {
    const std::size_t at = text.find(symbol);
    if (at == std::string::npos) continue;
    const bool follows_digit = at > 0 && number_length(text.substr(at - 1, 1)) > 0;
    text.replace(at, symbol.size(), fmt::format("{}{}", follows_digit ? " " : "", spelt));
  }
  return text;
}

/// Takes "3/4", "4 3/8" or "4-3/8" from the front of `text`, if a word follows.
std::optional<double> take_fraction(std::string_view& text) {
  std::string_view rest = text;
  const bool is_negative = rest.starts_with('-');
  take_mark(rest, "+-");
  std::optional<double> numerator = take_digits(rest);
  std::optional<double> whole;
  if (numerator && take_mark(rest, " -")) whole = std::exchange(numerator, take_digits(rest));
  if (!numerator || !take_mark(rest, "/")) return std::nullopt;
  const double denominator = take_digits(rest).value_or(0);
  if (denominator == 0 || (whole && *numerator >= denominator) || trimmed(rest).starts_with('/')) return std::nullopt;
  text = trimmed(rest);
  return (is_negative ? -1 : 1) * (whole.value_or(0) * denominator + *numerator) / denominator;
}

std::optional<double> take_decimal(std::string_view& text) {
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::string digits(text.substr(0, sign + number_length(text.substr(sign))));
  text = trimmed(text.substr(digits.size()));
  return parse_number(digits + take_power_of_ten(text));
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

QuantityKind Unit::kind_of(double value) const {
  constexpr double largest_usual_difference = 200;
  const bool is_kelvin = kind == QuantityKind::unknown && dimension == dimensions::temperature;
  return is_kelvin && value > largest_usual_difference ? QuantityKind::kelvin_temperature : kind;
}

Unit parse_unit(std::string_view text) { return UnitParser(plain_symbols(text)).parse(); }

std::optional<Quantity> parse_quantity(std::string_view text) {
  const std::string plain = with_fractions_spelt_out(plain_symbols(text));
  std::string_view rest = trimmed(plain);
  if (const auto time = clock_time(rest)) return time;
  std::optional<double> number = take_fraction(rest);
  if (!number) number = take_decimal(rest);
  if (!number || rest.empty() || rest == "1" || rest.starts_with('(') || rest.starts_with('*')) return std::nullopt;
  if (rest.starts_with('[')) return std::nullopt;  // an expression, for which a failed search of the units is slow
  if (rest.find_first_not_of("1/*^() ") == std::string_view::npos) return std::nullopt;
  try {
    const Unit unit = parse_unit(rest);
    return Quantity{unit.to_si(*number), unit};
  } catch (const TextError&) {
    return std::nullopt;
  }
}

}  // namespace simrun::core
