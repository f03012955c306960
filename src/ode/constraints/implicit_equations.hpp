#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ode/system.hpp"

namespace simrun::ode {

/// What a model states beside a `System`'s explicit derivatives, before any analysis.
struct ImplicitEquations {
  /// der(subject), or the subject as it was `lag` ago. Expressions read operator k as variable k of the output buffer.
  struct Operator {
    Expr subject;
    std::optional<double> lag{};
  };

  /// The placeholder for an operator.
  Expr add_operator(const Operator& added);

  std::vector<std::uint32_t> unknowns;            ///< states that are algebraic; each one's `initial` is a guess
  std::vector<std::uint32_t> without_derivative;  ///< states whose derivative is not written
  std::vector<NamedExpr> constraints;             ///< each is 0
  std::vector<Operator> operators;
};

/// Nodes, by id, and what takes their place.
using Replacements = std::unordered_map<NodeId, Expr>;

/// The replacements themselves are not searched.
Exprs replaced(std::span<const Expr> roots, const Replacements& replacements);
inline Expr replaced(Expr root, const Replacements& replacements) { return replaced({&root, 1}, replacements).front(); }

/// Expressions as they are before the start, when each delayed state has always had its present value.
Exprs with_constant_history(const System& system, std::span<const Expr> roots);

}  // namespace simrun::ode
