#include "expr/graph/op.hpp"

#include <algorithm>

#include "expr/graph/history_function.hpp"

namespace simrun::expr {
namespace {

double sign_of(double x) {
  if (x > 0) return 1;
  return x < 0 ? -1 : x;
}

double floored_mod(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace

double search_table(const LookupTable* table, double x) {
  // A long table is most often evenly spaced, and then the index can be worked out.
  if (constexpr std::size_t longest_quick_to_bisect = 64; table->size() > longest_quick_to_bisect) {
    const auto gaps = static_cast<double>(table->size() - 1);
    const double guess = (x - table->front()) / (table->back() - table->front()) * gaps;
    const std::size_t i = guess >= 0 && guess < gaps ? static_cast<std::size_t>(guess) : 0;
    if ((*table)[i] <= x && x < (*table)[i + 1]) return static_cast<double>(i + 1);
  }
  return std::isnan(x) ? x : static_cast<double>(std::ranges::upper_bound(*table, x) - table->begin());
}

double look_up(const LookupTable* table, double index) {
  const bool inside = index > -1 && index < static_cast<double>(table->size());
  return inside ? (*table)[static_cast<std::size_t>(index)] : table->back();
}

Elementary::Unary unary_function(Op op) {
  const Elementary& f = elementary();
  switch (op) {
    case Op::sign: return sign_of;
    case Op::sin: return f.sin;
    case Op::cos: return f.cos;
    case Op::tan: return f.tan;
    case Op::asin: return f.asin;
    case Op::acos: return f.acos;
    case Op::atan: return f.atan;
    case Op::sinh: return f.sinh;
    case Op::cosh: return f.cosh;
    case Op::tanh: return f.tanh;
    case Op::exp: return f.exp;
    case Op::log: return f.log;
    case Op::log10: return f.log10;
    case Op::asinh: return f.asinh;
    case Op::acosh: return f.acosh;
    case Op::atanh: return f.atanh;
    case Op::expm1: return f.expm1;
    case Op::log1p: return f.log1p;
    case Op::log2: return f.log2;
    case Op::erf: return f.erf;
    case Op::erfc: return f.erfc;
    case Op::tgamma: return f.tgamma;
    default: return nullptr;
  }
}

Elementary::Binary binary_function(Op op) {
  switch (op) {
    case Op::mod: return floored_mod;
    case Op::pow: return elementary().pow;
    case Op::atan2: return elementary().atan2;
    case Op::hypot: return elementary().hypot;
    case Op::polygamma: return polygamma;
    case Op::delay_lookup: return delay_lookup;
    default: return nullptr;
  }
}

}  // namespace simrun::expr
