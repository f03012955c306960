#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "expr/parse/syntax.hpp"

namespace simrun::expr {

/// The items that name something outside an expression: its calls, and each name that is neither the index of a sum
/// around it nor one of `bound`.
inline std::vector<const PostfixOp*> free_names(const ParsedExpr& syntax, std::span<const std::string> bound) {
  using Kind = PostfixOp::Kind;
  std::vector<const PostfixOp*> found;
  std::vector<const PostfixOp*> sums;
  for (const PostfixOp& item : syntax.items) {
    while (!sums.empty() && sums.back() + sums.back()->term_length < &item) sums.pop_back();
    if (item.kind == Kind::sum) sums.push_back(&item);
    const bool is_bound =
        std::ranges::count(bound, item.word) > 0 || std::ranges::count(sums, item.word, &PostfixOp::word) > 0;
    if (item.kind == Kind::call || ((item.kind == Kind::name || item.kind == Kind::indexed) && !is_bound))
      found.push_back(&item);
  }
  return found;
}

}  // namespace simrun::expr
