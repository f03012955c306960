#pragma once

#include <functional>
#include <string>
#include <vector>

#include "scenario/keyed_elements.hpp"

namespace simrun {

/// The names that an entry's value reads.
using NamesUsed = std::function<std::vector<std::string>(const Entry&)>;
/// Reads one of the elements.
using ElementBuilder = std::function<Term(KeyedElements&, std::size_t)>;

/// Declares and builds the members of a map, which may refer to each other in any order. So may the elements of its
/// arrays, as long as none needs itself. Faults are recorded in the reader.
void define_in_any_order(Reader& reader, const std::vector<Entry>& entries, Scope& scope, const NamesUsed& uses,
                         const ElementBuilder& build);

}  // namespace simrun
