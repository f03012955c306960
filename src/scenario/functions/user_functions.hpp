#pragma once

#include <string>
#include <vector>

#include "scenario/build_context.hpp"

namespace simrun::scenario {

/// The declaration of a scenario's `functions`.
FieldSchema functions_field();

/// The key of a function, such as "hill(c, k)".
struct Signature {
  /// Throws `InputError`.
  explicit Signature(const ConfigNode& entry);

  std::string name;
  std::vector<std::string> arguments;
};

/// Reads a scenario's `parameters`, `functions` and `tables`, which may use each other in any order. Every later
/// expression can call the last two. The document must outlive the reader.
void read_parameters_and_functions(BuildContext& reader, const ConfigNode& scenario);

}  // namespace simrun::scenario
