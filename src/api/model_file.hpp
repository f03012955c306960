#pragma once

#include <string>

#include "models/sbml/description.hpp"

namespace simrun::api {

/// What a model's own file declares, for people to read. Throws `InputError`.
inline std::string describe_model_file(const std::string& path) { return models::describe_sbml(path); }

}  // namespace simrun::api
