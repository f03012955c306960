#pragma once

#include <string>
#include <vector>

#include "scenario/build_context.hpp"

namespace simrun::study {

/// The declaration of a key that takes one name, or a list of them.
FieldSchema names_field(std::string key, std::string help);
std::vector<ConfigNode> one_or_many(const ConfigNode& entry);

/// The paths that a range such as k[0..9] or bodies[1..N-1].mass stands for. Any other path stands for itself.
/// Errors are reported at `entry`.
std::vector<std::string> paths_in_range(BuildContext& reader, const ConfigNode& entry, const std::string& path);

}  // namespace simrun::study
