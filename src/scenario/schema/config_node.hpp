#pragma once

#include <string>
#include <vector>

#include "scenario/schema/field_schema.hpp"

namespace simrun::scenario {

/// A JSON node of a scenario, with its schema. An absent key stands at its default.
/// Reading a node that `validate` rejected throws an `InputError` that adds no second message.
class ConfigNode {
 public:
  ConfigNode(const Json& document, const FieldSchema& field)
      : ConfigNode(&document, field, "", "", document.location, true) {}

  /// A key that this entry's form does not declare is absent.
  ConfigNode operator[](const std::string& key) const;
  /// The same node under another schema, such as one that knows its dimension.
  ConfigNode as(const FieldSchema& field) const { return {json_, field, key_, path_, location_, given_}; }
  /// The elements of a list or the members of a map. None if absent.
  std::vector<ConfigNode> items() const;

  /// True if the user wrote it.
  bool given() const { return given_; }
  /// True if it is given or has a default.
  explicit operator bool() const { return json_ != nullptr; }
  bool is(Json::Type type) const { return json_ != nullptr && json_->is(type); }
  /// True if the key is written here, whatever else may be wrong.
  bool has(const std::string& key) const { return json_ != nullptr && json_->find(key) != nullptr; }
  /// False if a key is misspelt, so that something may only seem to be missing.
  bool keys_are_known() const;

  const Json& json() const;
  /// The declaration, or the form of it that the entry takes.
  const FieldSchema& form() const;
  const FieldSchema& declaration() const { return *declared_; }
  const std::string& key() const { return key_; }
  const std::string& path() const { return path_; }
  const Location& location() const { return location_; }

  bool boolean() const { return json().number() != 0; }
  /// A choice comes back as it is declared.
  const std::string& text() const;

  Diagnostic diagnostic(const std::string& message) const { return {location_, path_, message}; }
  [[noreturn]] void fail(const std::string& message) const { throw InputError(diagnostic(message)); }

 private:
  friend void validate(const ConfigNode& entry, DiagnosticList& diagnostics);

  ConfigNode(const Json* json, const FieldSchema& field, std::string key, std::string path, const Location& parent,
             bool given);
  /// What is wrong with this entry itself, leaving aside what is inside it.
  std::string shape_diagnostic() const;

  const Json* json_;
  const FieldSchema* declared_;
  const FieldSchema* form_ = nullptr;  ///< null if absent or at fault
  std::string key_;
  std::string path_;
  Location location_;
  bool given_;
};

/// Checks types, unknown keys and missing keys, all the way down.
void validate(const ConfigNode& entry, DiagnosticList& diagnostics);

/// A valid entry with every default filled in, to be saved in `folder`: a path that ends in '/', or nothing.
Json resolved(const ConfigNode& entry, const std::string& folder = "");

}  // namespace simrun::scenario
