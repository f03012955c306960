#pragma once

#include "scenario/build_context.hpp"

/// A large range of parameters that one formula gives is not listed. An element is worked out when it is asked for, and
/// loops read the formula itself.
namespace simrun::scenario {

/// The lowest and the highest element, if the keys of one parameter are such a range. In a study none is, because there
/// each element is a field of its own.
std::optional<std::array<Subscripts, 2>> formula_range(BuildContext& reader, const std::vector<ConfigNode>& entries);

/// Gives the declared parameter of `entry` its elements, on demand. All that the formula reads must be defined.
void declare_formula_range(BuildContext& reader, const ConfigNode& entry, const std::array<Subscripts, 2>& ends);

}  // namespace simrun::scenario
