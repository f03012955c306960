#pragma once

#include <string>

#include "scenario/field.hpp"

/// What is generated from the declarations of fields.
namespace simrun {

/// A JSON Schema, draft-07.
Json json_schema(const Field& root);

/// A field and all the keys under it, for a terminal.
std::string describe_field(const Field& field);

/// The members of an object for a new scenario: the samples and defaults of `object`'s keys, each under its help.
std::string starter_members(const Field& object, std::size_t indent);

}  // namespace simrun
