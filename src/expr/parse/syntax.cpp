#include "expr/parse/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/units/unit_table.hpp"
#include "expr/parse/subscripts.hpp"

namespace simrun::expr {
namespace {

using Kind = PostfixOp::Kind;

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_keyword(std::string_view word) { return word == "and" || word == "or" || word == "not"; }

/// The length of the name that `text` starts with. Dots join the parts of a result's name, such as final.x.
std::size_t name_length(std::string_view text) {
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool joins = c == '.' && length + 1 < text.size() && is_letter(text[length + 1]);
    if (!is_letter(c) && (length == 0 || !(joins || (c >= '0' && c <= '9')))) break;
  }
  return length;
}

/// The length of the name of a species' concentration, such as [S1] or final.[S1], that `text` starts with; or 0.
std::size_t concentration_length(std::string_view text) {
  const std::size_t qualifier = name_length(text);
  if (!text.substr(qualifier).starts_with(qualifier > 0 ? ".[" : "[")) return 0;
  const std::size_t first = qualifier > 0 ? qualifier + 2 : 1;
  const std::size_t end = first + name_length(text.substr(first));
  return end > first && text.substr(end).starts_with(']') ? end + 1 : 0;
}

/// Recursive descent, one function for each level of precedence, from the loosest.
class Parser {
 public:
  explicit Parser(std::string_view text) : syntax_{plain_symbols(text), {}} {}

  ParsedExpr parse() {
    if (rest().empty()) fail("the expression is empty");
    disjunction();
    if (!rest().empty()) unexpected();
    return std::move(syntax_);
  }

  ParsedKey parse_key() {
    ParsedKey key;
    key.name = rest().substr(0, name_length(rest()));
    if (key.name.empty()) fail("expected the name of an array, as in T[i=0..9]");
    at_ += key.name.size();
    while (!accept({"["}).empty()) {
      const std::size_t opened_at = at_ - 1;
      if (key.subscripts.size() == Subscripts::max) fail("an array has at most three indices");
      key.subscripts.push_back(key_subscript());
      close_subscript(opened_at);
    }
    if (!rest().empty()) fail("unexpected " + quote(rest()) + "; a key looks like T[3] or T[i=0..9]");
    return key;
  }

 private:
  [[noreturn]] void fail(const std::string& message) const { throw TextError(message, at_); }

  [[noreturn]] void unexpected() {
    const std::string_view text = rest();
    if (text.empty()) fail("the expression ends too soon");
    if (text.starts_with("&") || text.starts_with("|") || text.starts_with("!"))
      fail("write 'and', 'or' and 'not' as words");
    if (text.starts_with("..")) fail("a range goes in a key or in a sum, as in sum(j=0..4, x[j])");
    if (text.starts_with("=")) fail("'=' has no meaning here; compare with '=='");
    if (text.starts_with("%")) fail("'%' is not an operator; write mod(a, b)");
    if (text.starts_with("?")) fail("write a choice as if(condition, a, b)");
    if (text.starts_with(",")) fail("unexpected ','; decimals take a point, as in 1.5");
    if (text.starts_with(")")) fail("unexpected ')'");
    const std::size_t length = std::max({name_length(text), number_length(text), std::size_t{1}});
    const bool is_operand = name_length(text) > 0 || number_length(text) > 0 || text.starts_with("(");
    fail("unexpected " + quote(text.substr(0, length)) + (is_operand ? "; to multiply, write '*'" : ""));
  }

  std::string_view rest() {
    const std::string_view text = syntax_.text;
    at_ = std::min(text.size(), text.find_first_not_of(" \t\r\n", at_));
    return text.substr(at_);
  }

  /// The first of `tokens` that comes next, or an empty view.
  std::string_view accept(std::initializer_list<std::string_view> tokens) {
    for (const std::string_view token : tokens) {
      if (rest().starts_with(token) && (!is_keyword(token) || name_length(rest()) == token.size())) {
        at_ += token.size();
        return token;
      }
    }
    return {};
  }

  void expect(std::string_view closer, std::size_t opened_at) {
    if (!accept({closer}).empty()) return;
    if (!rest().empty()) unexpected();
    throw TextError("this bracket is never closed", opened_at);
  }

  void add(Kind kind, std::string_view word, std::uint32_t operand_count, std::size_t offset) {
    syntax_.items.push_back(
        {.kind = kind, .operand_count = operand_count, .offset = offset, .word = std::string(word)});
  }

  /// If one of `operators` comes next, reads it and its right operand.
  bool apply(std::initializer_list<std::string_view> operators, void (Parser::*operand)(), std::uint32_t count = 2) {
    const std::string_view found = accept(operators);
    if (found.empty()) return false;
    const std::size_t offset = at_ - found.size();
    nested(operand);
    add(Kind::operation, found == "**" ? "^" : found, count, offset);
    return true;
  }

  void nested(void (Parser::*part)()) {
    if (++depth_ > limits::expression_depth) {
      fail(fmt::format("this is nested too deep (the limit is {}); name some parts", limits::expression_depth));
    }
    (this->*part)();
    --depth_;
  }

  void chain(std::initializer_list<std::string_view> operators, void (Parser::*operand)()) {
    (this->*operand)();
    while (apply(operators, operand)) {
    }
  }

  void disjunction() { chain({"or"}, &Parser::conjunction); }
  void conjunction() { chain({"and"}, &Parser::negation); }

  void negation() {
    if (!apply({"not"}, &Parser::negation, 1)) comparison();
  }

  void comparison() {
    const std::initializer_list<std::string_view> operators{"<=", ">=", "==", "!=", "<", ">"};
    sum();
    if (apply(operators, &Parser::sum) && !accept(operators).empty()) {
      throw TextError("comparisons do not chain; write 'a < b and b < c'", at_ - 1);
    }
  }

  void sum() { chain({"+", "-"}, &Parser::product); }
  void product() { chain({"*", "/"}, &Parser::signed_power); }

  void signed_power() {
    if (apply({"-", "+"}, &Parser::signed_power, 1)) return;
    primary();
    apply({"^", "**"}, &Parser::signed_power);
  }

  void primary() {
    const std::string_view text = rest();
    const std::size_t start = at_;
    if (number_length(text) > 0) return number();
    if (!accept({"("}).empty()) {
      nested(&Parser::disjunction);
      return expect(")", start);
    }
    if (const std::size_t length = concentration_length(text); length > 0) {
      at_ += length;
      return add(Kind::name, text.substr(0, length), 0, start);
    }
    const std::string_view word = text.substr(0, name_length(text));
    if (word.empty() || is_keyword(word)) {
      if (text.empty()) unexpected();
      fail("expected a number or a name before " + quote(word.empty() ? text.substr(0, 1) : word));
    }
    at_ += word.size();
    if (!accept({"("}).empty()) return word == "sum" ? series(start) : call(word, start);
    std::uint32_t indices = 0;
    for (; !accept({"["}).empty(); ++indices) {
      const std::size_t opened_at = at_ - 1;
      nested(&Parser::disjunction);
      close_subscript(opened_at);
    }
    const std::string_view after = std::string_view(syntax_.text).substr(at_);
    const std::size_t member_length = indices > 0 && after.starts_with('.') ? name_length(after.substr(1)) : 0;
    if (member_length == 0) return add(indices > 0 ? Kind::indexed : Kind::name, word, indices, start);
    add(Kind::indexed, fmt::format("{}[]{}", word, after.substr(0, member_length + 1)), indices, start);
    at_ += member_length + 1;
  }

  void close_subscript(std::size_t opened_at) {
    if (rest().starts_with(",")) fail("each index has brackets of its own, as in C[i][j]");
    if (rest().starts_with(":")) fail("a range is written first..last, with both ends included");
    expect("]", opened_at);
  }

  /// Reads "j=" if that comes next, and returns the name.
  std::string index_variable() {
    const std::string_view word = rest().substr(0, name_length(rest()));
    const std::string_view after = trimmed(rest().substr(word.size()));
    if (!is_identifier(word) || !after.starts_with('=') || after.starts_with("==")) return "";
    at_ += word.size();
    accept({"="});
    return std::string(word);
  }

  ParsedKey::Subscript key_subscript() {
    const auto bound = [&] {
      disjunction();
      return ParsedExpr{syntax_.text, std::exchange(syntax_.items, {})};
    };
    ParsedKey::Subscript subscript{index_variable(), bound(), std::nullopt};
    if (!accept({".."}).empty()) subscript.last = bound();
    return subscript;
  }

  void series(std::size_t start) {
    const std::size_t opened_at = at_ - 1;
    const auto require = [&](bool found) {
      if (!found) fail("a sum is written sum(j=first..last, term), as in sum(j=0..4, x[j])");
    };
    const std::string variable = index_variable();
    require(!variable.empty());
    for (const std::string_view separator : {"..", ","}) {
      nested(&Parser::disjunction);
      require(!accept({separator}).empty());
    }
    const std::size_t position = syntax_.items.size();
    add(Kind::sum, variable, 2, start);
    nested(&Parser::disjunction);
    syntax_.items[position].term_length = syntax_.items.size() - position - 1;
    require(!rest().starts_with(","));
    expect(")", opened_at);
  }

  void call(std::string_view function, std::size_t start) {
    const std::size_t opened_at = at_ - 1;
    std::uint32_t count = 0;
    for (bool more = !rest().starts_with(")"); more; more = !accept({","}).empty()) {
      nested(&Parser::disjunction);
      ++count;
    }
    expect(")", opened_at);
    add(Kind::call, function, count, start);
  }

  void number() {
    // The first point of 0..9 is not the number's.
    const std::string_view longest = rest().substr(0, number_length(rest()) + 1);
    const std::string_view digits = longest.substr(0, std::min(number_length(longest), longest.find("..")));
    const auto value = parse_number(digits);
    if (!value) fail(quote(digits) + " is outside the range of a double");
    PostfixOp item{.offset = at_, .number = *value};
    at_ += digits.size();
    if (rest().starts_with("[")) {
      const Unit unit = bracketed_unit();
      item.number = unit.offset != 0 && negates_number(item.offset) ? -unit.to_si(-*value) : unit.to_si(*value);
      item.dimension = unit.dimension;
      item.quantity_kind = unit.kind_of(item.number);
    }
    const std::string_view word = rest().substr(0, name_length(rest()));
    if (!word.empty() && !is_keyword(word) && !item.dimension) {
      const bool is_denominator = std::string_view(syntax_.text).substr(0, item.offset).ends_with('/') &&
                                  syntax_.items.back().kind == Kind::number;
      const std::string as_unit =
          find_unit(word) ? fmt::format(", or {}{}[{}] for the unit", digits, is_denominator ? "*1" : "", word) : "";
      fail(fmt::format("a number cannot stand next to {}; write {}*{} to multiply{}", quote(word), digits, word,
                       as_unit));
    }
    syntax_.items.push_back(item);
  }

  /// True if the number at `offset` has a minus sign of its own: -5[degC] is 268.15 K, not -278.15 K.
  bool negates_number(std::size_t offset) const {
    const std::string_view before = trimmed(std::string_view(syntax_.text).substr(0, offset));
    if (!before.ends_with('-')) return false;
    const std::string_view earlier = trimmed(before.substr(0, before.size() - 1));
    return earlier.empty() || std::string_view("(,<>=+-*/").find(earlier.back()) != std::string_view::npos;
  }

  Unit bracketed_unit() {
    const std::size_t close = rest().find(']');
    if (close == std::string_view::npos) fail("this bracket is never closed");
    try {
      const Unit unit = parse_unit(rest().substr(1, close - 1));
      at_ += close + 1;
      return unit;
    } catch (const TextError& error) {
      throw TextError(error.what(), at_ + 1 + error.offset());
    }
  }

  ParsedExpr syntax_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

ParsedExpr parse_expression(std::string_view text) { return Parser(text).parse(); }

ParsedKey parse_key(std::string_view text) { return Parser(text).parse_key(); }

bool is_identifier(std::string_view text) {
  const std::string plain = plain_symbols(text);
  return !plain.empty() && name_length(plain) == plain.size() && plain.find('.') == std::string::npos &&
         !is_keyword(plain);
}

bool starts_with_name(std::string_view text) {
  const std::string_view word = text.substr(0, name_length(text));
  return !word.empty() && !is_keyword(word);
}

}  // namespace simrun::expr
