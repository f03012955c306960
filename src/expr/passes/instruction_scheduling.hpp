#pragma once

#include <vector>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// Division and the square root share one slow unit of the CPU, which does two at once in the time of one.
constexpr bool is_slow(Op op) { return op == Op::divide || op == Op::sqrt; }

/// The positions of a tape in an order to run them: its own, except that a slow operation is followed directly by a
/// second of its kind, where one that does not need it is near.
std::vector<NodeId> scheduled_order(const Tape& tape);

}  // namespace simrun::expr
