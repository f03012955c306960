#include "expression.hpp"

#include <fmt/format.h>

#include <map>

namespace reference {
namespace {

const std::map<Op, std::string> infix_operators = {
    {Op::add, " + "},         {Op::subtract, " - "},   {Op::multiply, "*"},
    {Op::divide, "/"},        {Op::power, "^"},        {Op::less, " < "},
    {Op::less_equal, " <= "}, {Op::greater, " > "},    {Op::greater_equal, " >= "},
    {Op::equal, " == "},      {Op::not_equal, " != "}, {Op::both, " and "},
    {Op::either, " or "}};

const std::map<Op, std::string> function_names = {
    {Op::sin, "sin"},   {Op::cos, "cos"}, {Op::tanh, "tanh"}, {Op::exp, "exp"},     {Op::abs, "abs"},
    {Op::sign, "sign"}, {Op::min, "min"}, {Op::max, "max"},   {Op::clamp, "clamp"}, {Op::floor, "floor"},
    {Op::ceil, "ceil"}, {Op::mod, "mod"}, {Op::choose, "if"}};

std::string operand_text(const Expr& expr) {
  const bool is_atom = function_names.contains(expr.op) || (expr.op <= Op::delay && expr.value >= 0);
  return is_atom ? to_text(expr) : "(" + to_text(expr) + ")";
}

}  // namespace

std::string to_text(const Expr& expr) {
  switch (expr.op) {
    case Op::constant: return fmt::format("{}", expr.value);
    case Op::index: return "i";
    case Op::time: return "t";
    case Op::state:
    case Op::input:
    case Op::definition: return expr.name;
    case Op::delay: return fmt::format("delay({}, {})", to_text(expr.args[0]), expr.value);
    case Op::peak: return to_text(expr.args[0]);
    case Op::negate: return "-" + operand_text(expr.args[0]);
    case Op::negation: return "not " + operand_text(expr.args[0]);
    default: break;
  }
  if (infix_operators.contains(expr.op))
    return operand_text(expr.args[0]) + infix_operators.at(expr.op) + operand_text(expr.args[1]);
  std::string list;
  for (const Expr& arg : expr.args) list += (list.empty() ? "" : ", ") + to_text(arg);
  return function_names.at(expr.op) + "(" + list + ")";
}

}  // namespace reference
