#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace reference {

// The conditions come last. `peak` is the identity: it marks a number that passes 0 at the centre of a pulse.
enum class Op : std::uint8_t {
  constant,
  index,
  time,
  state,
  input,
  definition,
  delay,
  peak,
  add,
  subtract,
  multiply,
  divide,
  power,
  negate,
  sin,
  cos,
  tanh,
  exp,
  abs,
  sign,
  min,
  max,
  clamp,
  floor,
  ceil,
  mod,
  choose,
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  both,
  either,
  negation
};

// An expression tree.
struct Expr {
  Op op = Op::constant;
  std::vector<Expr> args = {};
  double value = 0;       // a constant, or the lag of a delay
  std::string name = {};  // of a state, an input or a definition
  int offset = 0;         // in a ring, how many cells further on that state is
};

inline Expr constant(double value) { return {Op::constant, {}, value}; }
inline Expr named(Op op, const std::string& name) { return {op, {}, 0, name}; }
inline bool is_condition(Op op) { return op >= Op::less; }
inline bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }
inline bool is_switch(Op op) { return op >= Op::abs; }

// In simrun's syntax.
std::string to_text(const Expr& expr);

// Calls `visit` on each node, parents first.
template <class Tree, class Visitor>
void for_each_node(Tree& expr, const Visitor& visit) {
  visit(expr);
  for (auto& arg : expr.args) for_each_node(arg, visit);
}

// Calls `rule` on each node, parents last, so that it may replace the node.
template <class Rule>
void rewrite_upward(Expr& expr, const Rule& rule) {
  for (Expr& arg : expr.args) rewrite_upward(arg, rule);
  rule(expr);
}

}  // namespace reference
