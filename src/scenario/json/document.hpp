#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenario/input_warning.hpp"
#include "scenario/schema/field_schema.hpp"

namespace simrun::scenario {

/// A scenario's JSON, with `extends` merged in, the files of parts loaded and overrides applied. It has not been
/// validated.
struct Document {
  /// `schema` must outlive the document. All three throw `InputError`.
  static Document load(const std::string& path, const FieldSchema& schema);
  static Document parse(const std::string& text, const std::string& name, const FieldSchema& schema);
  /// The first stages of `load`, for a part. The first throws `TextError` if the file cannot be read.
  static Document load_without_parts(const std::string& path, const FieldSchema& schema);
  static Document with_extends(Json json, const FieldSchema& schema, std::vector<std::string> files = {});
  /// `value` is JSON, or else plain text. A path that does not start with a top-level key is looked up in
  /// `parameters`, then in `model`.
  void set(const std::string& path, const std::string& value);
  /// The same for a value that is already JSON. Returns the path from the top.
  std::string set(const std::string& path, Json value);

  const FieldSchema* schema = nullptr;
  Json root;
  std::vector<std::string> files;           ///< that it was read from
  std::vector<std::string> set_parameters;  ///< which something must then use
  std::vector<InputWarning> warnings;
  /// The elements of states, such as "x[4]", whose initial values a study names. Each must be a field of its own.
  std::vector<std::string> varied_elements{};
  /// Of a study's member: the final values of elements, such as "final.x[4]", that the study names.
  std::optional<std::vector<std::string>> studied_elements{};
};

}  // namespace simrun::scenario
