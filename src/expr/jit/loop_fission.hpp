#pragma once

#include <vector>

#include "expr/eval/program.hpp"

namespace simrun::expr {

/// Loop fission, for a program that runs on several groups of lanes. The stages of a step each wait for the one before,
/// and the CPU cannot see past a long body to the next group. So the body is cut into short ones, each with its own
/// loop over the groups.
///
/// Returns the instructions that begin a new loop, in order. There are none where the CPU has enough to do as it is.
std::vector<NodeId> fission_points(const Program& program);

}  // namespace simrun::expr
