#pragma once

#include <functional>
#include <string>
#include <vector>

#include "scenario/arrays/array_declaration.hpp"

namespace simrun::scenario {

/// The names that an entry's value reads.
using NamesUsed = std::function<std::vector<std::string>(const ConfigNode&)>;
/// Reads one of the elements.
using ElementBuilder = std::function<TypedExpr(ArrayDeclaration&, std::size_t)>;

/// Declares and builds the members of a map, which may refer to each other in any order. So may the elements of its
/// arrays, as long as none needs itself. Errors are recorded in the `BuildContext`.
void define_in_any_order(BuildContext& reader, const std::vector<ConfigNode>& entries, Scope& scope,
                         const NamesUsed& uses, const ElementBuilder& build);

}  // namespace simrun::scenario
