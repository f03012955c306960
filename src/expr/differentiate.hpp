#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "expr/graph.hpp"

/// Exact derivatives, as new nodes of the same graph. A switch is differentiated on the branch that it takes.
namespace simrun {

/// The rate at which each of `roots` changes, given the rates of the variables. A bank with an empty span is still.
Exprs rates_of(std::span<const Expr> roots, const std::array<std::span<const Expr>, bank_count>& rates);

/// d(root)/d(variable), for a variable's node.
Expr derivative(Expr root, Expr variable);

/// The derivatives of `root` that are not identically zero, by the index of the variable in `bank`, in order.
std::vector<std::pair<std::uint32_t, Expr>> gradient(Expr root, std::uint32_t bank);

}  // namespace simrun
