#pragma once

#include <string>

#include "scenario/schema/field_schema.hpp"

/// What is generated from the declarations of fields.
namespace simrun::scenario {

/// A JSON Schema, draft-07.
Json json_schema(const FieldSchema& root);

/// A field and all the keys under it, for a terminal.
std::string describe_field(const FieldSchema& field);

/// The members of an object for a new scenario: the samples and defaults of `object`'s keys, each under its help.
std::string starter_members(const FieldSchema& object, std::size_t indent);

}  // namespace simrun::scenario
