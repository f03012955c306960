#include "models/sbml/operations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "scenario/scope.hpp"

namespace simrun::models::sbml {
namespace {

void require_operands(const std::string& word, const Exprs& x, std::size_t min, std::size_t max) {
  if (x.size() < min || x.size() > max)
    throw TextError(fmt::format("<{}> cannot take {} argument{}", word, x.size(), x.size() == 1 ? "" : "s"), 0);
}

Expr built_in(const char* name, Expr x) {
  Scope no_names;
  return call_function(name, std::array{TypedExpr{x}}, no_names).expr;
}

/// A built-in function, perhaps of the reciprocal or with its own reciprocal taken.
struct ElementaryForm {
  const char* function;
  bool inverts_argument = false;
  bool inverts_value = false;
};

Expr elementary(const std::string& word, const Exprs& x) {
  static const std::map<std::string, ElementaryForm> forms{
      {"abs", {"abs"}},
      {"exp", {"exp"}},
      {"ln", {"log"}},
      {"floor", {"floor"}},
      {"ceiling", {"ceil"}},
      {"sin", {"sin"}},
      {"cos", {"cos"}},
      {"tan", {"tan"}},
      {"sinh", {"sinh"}},
      {"cosh", {"cosh"}},
      {"tanh", {"tanh"}},
      {"csc", {"sin", false, true}},
      {"sec", {"cos", false, true}},
      {"cot", {"tan", false, true}},
      {"csch", {"sinh", false, true}},
      {"sech", {"cosh", false, true}},
      {"coth", {"tanh", false, true}},
      {"arcsin", {"asin"}},
      {"arccos", {"acos"}},
      {"arctan", {"atan"}},
      {"arcsinh", {"asinh"}},
      {"arccosh", {"acosh"}},
      {"arctanh", {"atanh"}},
      {"arccsc", {"asin", true}},
      {"arcsec", {"acos", true}},
      {"arccot", {"atan", true}},
      {"arccsch", {"asinh", true}},
      {"arcsech", {"acosh", true}},
      {"arccoth", {"atanh", true}},
  };
  const auto found = forms.find(word);
  if (found == forms.end()) return {};
  require_operands(word, x, 1, 1);
  const ElementaryForm& form = found->second;
  const Expr value = built_in(form.function, form.inverts_argument ? 1 / x[0] : x[0]);
  return form.inverts_value ? 1 / value : value;
}

/// The degree of a root and the base of a logarithm come first, if they are given.
Expr root_or_logarithm(const std::string& word, const Exprs& x) {
  require_operands(word, x, 1, 2);
  const Expr argument = x.back();
  if (word == "log") return x.size() == 1 || x[0].is(10) ? built_in("log10", argument) : log(argument) / log(x[0]);
  if (x.size() == 1 || x[0].is(2)) return sqrt(argument);
  const bool is_odd = x[0].op() == Op::constant && std::fmod(x[0].declared_value(), 2) == 1;
  return is_odd ? sign(argument) * pow(abs(argument), 1 / x[0]) : pow(argument, 1 / x[0]);
}

Expr of_two_numbers(const std::string& word, const Exprs& x) {
  if (word != "divide" && word != "power" && word != "quotient" && word != "rem") return {};
  require_operands(word, x, 2, 2);
  if (word == "divide") return x[0] / x[1];
  if (word == "power") return pow(x[0], x[1]);
  const Expr quotient = built_in("trunc", x[0] / x[1]);
  return word == "quotient" ? quotient : x[0] - quotient * x[1];
}

}  // namespace

Expr MathOperations::as_condition(Expr value) {
  conditions_.insert(value.id());
  return value;
}

Expr MathOperations::truth(Expr value) {
  return conditions_.contains(value.id()) ? value : as_condition(differs(value, 0));
}

Expr MathOperations::arithmetic(const std::string& word, const Exprs& x) {
  const auto folded = [&](Op op, Expr first) {
    return std::accumulate(x.begin(), x.end(), first, [&](Expr a, Expr b) { return a ? graph_.make(op, a, b) : b; });
  };
  if (word == "plus") return folded(Op::add, graph_.constant(0));
  if (word == "times") return folded(Op::multiply, graph_.constant(1));
  if (word == "max" || word == "min") {
    require_operands(word, x, 1, SIZE_MAX);
    return folded(word == "max" ? Op::max : Op::min, {});
  }
  if (word == "minus") {
    require_operands(word, x, 1, 2);
    return x.size() == 1 ? -x[0] : x[0] - x[1];
  }
  if (word == "factorial") {
    require_operands(word, x, 1, 1);
    return built_in("gamma", x[0] + 1);
  }
  return word == "root" || word == "log" ? root_or_logarithm(word, x) : of_two_numbers(word, x);
}

Expr MathOperations::logic(const std::string& word, const Exprs& x) {
  if (word == "not") {
    require_operands(word, x, 1, 1);
    return as_condition(opposite(truth(x[0])));
  }
  if (word == "implies") {
    require_operands(word, x, 2, 2);
    return as_condition(either(opposite(truth(x[0])), truth(x[1])));
  }
  if (word != "and" && word != "or" && word != "xor") return {};
  Expr all = graph_.constant(word == "and" ? 1 : 0);
  for (const Expr operand : x) {
    const Expr next = truth(operand);
    if (word == "and") all = both(all, next);
    if (word == "or") all = either(all, next);
    if (word == "xor") all = select(all, opposite(next), next);
  }
  return as_condition(all);
}

Expr MathOperations::comparison(const std::string& word, const Exprs& x) {
  static const std::map<std::string, Op> relations{{"eq", Op::equal}, {"neq", Op::not_equal},  {"lt", Op::less},
                                                   {"gt", Op::less},  {"leq", Op::less_equal}, {"geq", Op::less_equal}};
  const auto relation = relations.find(word);
  if (relation == relations.end()) return {};
  require_operands(word, x, 1, word == "neq" ? 2 : SIZE_MAX);
  const std::size_t turn = word.starts_with('g') ? 1 : 0;
  Expr all = graph_.constant(1);
  for (std::size_t k = 1; k < x.size(); ++k)
    all = both(all, graph_.make(relation->second, x[k - 1 + turn], x[k - turn]));
  return as_condition(all);
}

/// Pairs of a value and its condition, and perhaps a value for otherwise.
Expr MathOperations::piecewise(const Exprs& x) {
  Expr value = x.size() % 2 == 1 ? x.back() : graph_.constant(not_a_number);
  for (std::size_t k = x.size() / 2; k-- > 0;) value = select(truth(x[2 * k + 1]), x[2 * k], value);
  return value;
}

Expr MathOperations::apply(const std::string& word, const Exprs& x) {
  if (word == "piecewise") return piecewise(x);
  for (const auto kind : {&MathOperations::arithmetic, &MathOperations::comparison, &MathOperations::logic}) {
    if (const Expr value = (this->*kind)(word, x)) return value;
  }
  if (const Expr value = elementary(word, x)) return value;
  throw TextError("the operation " + quote(word) + " is not in SBML's core", 0);
}

}  // namespace simrun::models::sbml
