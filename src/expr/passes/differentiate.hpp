#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "expr/graph/graph.hpp"

/// Exact derivatives, as new nodes of the same graph. A switch is differentiated on the branch that it takes.
namespace simrun::expr {

/// The rate at which each of `roots` changes, given the rates of the variables. A buffer with an empty span is still.
Exprs rates_of(std::span<const Expr> roots, const std::array<std::span<const Expr>, buffer_count>& rates);

/// The derivative of a node by its own operand k.
Expr partial_derivative(Expr node, int k);

/// d(root)/d(variable), for a variable's node.
Expr derivative(Expr root, Expr variable);

/// The derivatives of `root` that are not identically zero, by the index of the variable in `buffer`, in order.
std::vector<std::pair<std::uint32_t, Expr>> gradient(Expr root, std::uint32_t buffer);

/// The change of each of `roots`, given the change of each variable and parameter.
Exprs push_forward(std::span<const Expr> roots, const std::function<Expr(Expr)>& change_of);

/// The derivatives of the weighted sum of `roots`, by each variable and parameter that `is_source` picks. They are
/// linear in the weights.
std::vector<std::pair<Expr, Expr>> pull_back(std::span<const Expr> roots, std::span<const Expr> weights,
                                             const std::function<bool(const Node&)>& is_source);

}  // namespace simrun::expr
