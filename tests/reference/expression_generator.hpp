#pragma once

#include <vector>

#include "expression.hpp"
#include "random.hpp"

namespace reference {

// Draws expressions in the names that it has been given. None can be NaN.
class ExpressionGenerator {
 public:
  ExpressionGenerator(Random& random, double start) : random_(random), start_(start) {}

  double round_number();
  double coefficient();
  Expr elapsed_time() const;
  Expr variable();
  Expr number(int depth);
  Expr condition(int depth);
  Expr comparison(const Expr& left, const Expr& right);
  // A short smooth pulse with an area of about 1, where `position` passes `centre`.
  Expr pulse(const Expr& position, double centre);

  std::vector<Expr> states;
  std::vector<Expr> modes;    // states that only events change, to small whole numbers
  std::vector<Expr> signals;  // inputs, definitions and delays

 private:
  Expr operand(int depth);
  Expr smooth(int depth);

  Random& random_;
  double start_;
};

}  // namespace reference
