#pragma once

#include <string>

#include "scenario/json/document.hpp"

/// Parts as a document holds them: each `from` is a whole scenario, so overrides and studies reach inside it.
namespace simrun::scenario {

/// The declaration of a model's `parts`. `scenario_keys` gives `part_scenario_keys` for that model, so they nest.
FieldSchema parts_field(FieldSchemas (*scenario_keys)());
FieldSchemas part_scenario_keys(FieldSchema model);

/// Replaces each `from` that names a file by what the file holds. Throws `InputError`.
void load_parts(Document& document);

/// The path from the top for a short one such as first.tau or first.states.y. Any other path comes back as it is.
/// Throws `InputError` at `where`.
std::string path_into_parts(const Document& document, const std::string& path, const Location& where);

}  // namespace simrun::scenario
