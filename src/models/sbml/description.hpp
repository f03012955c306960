#pragma once

#include <string>

#include "core/namespaces.hpp"

namespace simrun::models {

/// Lists the species, compartments, parameters, reactions and events of an SBML file. Throws `InputError`.
std::string describe_sbml(const std::string& path);

}  // namespace simrun::models
