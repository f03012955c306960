#pragma once

#include <string>
#include <vector>

#include "scenario/input_warning.hpp"
#include "scenario/schema/field_schema.hpp"

namespace simrun::scenario {

/// Objects merge key by key, `null` removes a key, and anything else replaces. Where `over` changes the form of an
/// object, such as the integrator's method, the keys that the new form does not take are dropped.
void merge(Json& base, Json over, const FieldSchema& schema, std::vector<InputWarning>& warnings);

/// Overrides one field, which may be at its default so far. Returns the path from the top. Throws `InputError`.
std::string set_at_path(Json& root, const FieldSchema& schema, const std::string& path, Json value,
                        std::vector<InputWarning>& warnings);

}  // namespace simrun::scenario
