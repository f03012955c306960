#pragma once

#include <string>
#include <unordered_set>

#include "expr/graph/graph.hpp"

namespace simrun::models::sbml {

/// The operations of SBML's MathML, but for `delay` and `rateOf`. A truth is 1 or 0 as a number, and any number but 0
/// is true.
class MathOperations {
 public:
  explicit MathOperations(Graph& graph) : graph_(graph) {}

  /// Throws `TextError` for an unknown operation, or the wrong number of operands.
  Expr apply(const std::string& word, const Exprs& x);
  /// 1 or 0.
  Expr truth(Expr value);

 private:
  Expr as_condition(Expr value);
  /// Each of these gives nothing for a word that is not of its kind.
  Expr arithmetic(const std::string& word, const Exprs& x);
  Expr logic(const std::string& word, const Exprs& x);
  Expr comparison(const std::string& word, const Exprs& x);
  Expr piecewise(const Exprs& x);

  Graph& graph_;
  std::unordered_set<NodeId> conditions_;  ///< known to be 1 or 0, so that they need no second switch
};

}  // namespace simrun::models::sbml
