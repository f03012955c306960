#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>

#include "simrun/error.hpp"

namespace simrun {

/// A formula in the time, the states and the parameters of one `ModelDefinition`, or a plain number. Operators and
/// functions record it, and mean what they do in a scenario's expressions. They throw `Error` if dimensions clash, or
/// if the operands belong to different models.
///
/// A comparison is an expression too, whose truth is known only during a run. So branch with `select`, not with `if`.
class Expression {
 public:
  Expression(double number = 0) : number_(number) {}

  friend Expression operator-(const Expression& a) { return operation("-", {a}); }
  friend Expression operator!(const Expression& a) { return operation("not", {a}); }
  friend Expression operator+(const Expression& a, const Expression& b) { return operation("+", {a, b}); }
  friend Expression operator-(const Expression& a, const Expression& b) { return operation("-", {a, b}); }
  friend Expression operator*(const Expression& a, const Expression& b) { return operation("*", {a, b}); }
  friend Expression operator/(const Expression& a, const Expression& b) { return operation("/", {a, b}); }
  friend Expression operator<(const Expression& a, const Expression& b) { return operation("<", {a, b}); }
  friend Expression operator>(const Expression& a, const Expression& b) { return operation(">", {a, b}); }
  friend Expression operator<=(const Expression& a, const Expression& b) { return operation("<=", {a, b}); }
  friend Expression operator>=(const Expression& a, const Expression& b) { return operation(">=", {a, b}); }
  friend Expression operator&&(const Expression& a, const Expression& b) { return operation("and", {a, b}); }
  friend Expression operator||(const Expression& a, const Expression& b) { return operation("or", {a, b}); }
  friend Expression pow(const Expression& a, const Expression& b) { return operation("^", {a, b}); }

  Expression& operator+=(const Expression& other) { return *this = *this + other; }
  Expression& operator-=(const Expression& other) { return *this = *this - other; }
  Expression& operator*=(const Expression& other) { return *this = *this * other; }
  Expression& operator/=(const Expression& other) { return *this = *this / other; }

  friend Expression sin(const Expression& a) { return call("sin", {a}); }
  friend Expression cos(const Expression& a) { return call("cos", {a}); }
  friend Expression tan(const Expression& a) { return call("tan", {a}); }
  friend Expression asin(const Expression& a) { return call("asin", {a}); }
  friend Expression acos(const Expression& a) { return call("acos", {a}); }
  friend Expression atan(const Expression& a) { return call("atan", {a}); }
  friend Expression sinh(const Expression& a) { return call("sinh", {a}); }
  friend Expression cosh(const Expression& a) { return call("cosh", {a}); }
  friend Expression tanh(const Expression& a) { return call("tanh", {a}); }
  friend Expression exp(const Expression& a) { return call("exp", {a}); }
  friend Expression log(const Expression& a) { return call("log", {a}); }
  friend Expression log10(const Expression& a) { return call("log10", {a}); }
  friend Expression sqrt(const Expression& a) { return call("sqrt", {a}); }
  friend Expression abs(const Expression& a) { return call("abs", {a}); }
  friend Expression sign(const Expression& a) { return call("sign", {a}); }
  friend Expression floor(const Expression& a) { return call("floor", {a}); }
  friend Expression ceil(const Expression& a) { return call("ceil", {a}); }
  friend Expression atan2(const Expression& a, const Expression& b) { return call("atan2", {a, b}); }
  friend Expression hypot(const Expression& a, const Expression& b) { return call("hypot", {a, b}); }
  friend Expression mod(const Expression& a, const Expression& b) { return call("mod", {a, b}); }
  friend Expression min(const Expression& a, const Expression& b) { return call("min", {a, b}); }
  friend Expression max(const Expression& a, const Expression& b) { return call("max", {a, b}); }
  friend Expression clamp(const Expression& a, const Expression& low, const Expression& high) {
    return call("clamp", {a, low, high});
  }
  friend Expression select(const Expression& condition, const Expression& a, const Expression& b) {
    return call("if", {condition, a, b});
  }

 private:
  friend class ModelDefinition;
  struct Recording;

  static Expression operation(const char* word, std::initializer_list<Expression> operands);
  static Expression call(const char* function, std::initializer_list<Expression> operands);

  std::shared_ptr<Recording> recording_;  ///< null for a plain number
  std::size_t index_ = 0;
  double number_ = 0;
};

}  // namespace simrun
