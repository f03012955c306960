#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/diagnostic.hpp"

namespace simrun::scenario {

/// A JSON value that knows where it was written, and keeps its members in order.
class Json {
 public:
  enum class Type : std::uint8_t { null, boolean, number, string, array, object };

  Json() = default;
  explicit Json(Type type) : type_(type) {}
  explicit Json(double number) : type_(Type::number), number_(number) {}
  explicit Json(std::string text) : type_(Type::string), text_(std::move(text)) {}
  static Json boolean(bool value);
  static Json object(std::initializer_list<std::pair<std::string, Json>> members = {});
  static Json array() { return Json(Type::array); }

  Type type() const { return type_; }
  bool is(Type type) const { return type_ == type; }
  double number() const { return number_; }
  const std::string& text() const { return text_; }

  /// The elements of an array, or the values of an object.
  const std::vector<Json>& items() const { return items_; }
  Json& item(std::size_t i) { return items_[i]; }
  const std::vector<std::string>& keys() const { return keys_; }

  const Json* find(const std::string& key) const;
  Json* find(const std::string& key);
  /// Replaces the member, or adds it at the end.
  Json& set(const std::string& key, Json value);
  void erase(const std::string& key);
  Json& append(Json value) { return items_.emplace_back(std::move(value)); }

  Location location;
  /// Copied from a part of the model, with its names qualified by the part's.
  bool is_in_part = false;

 private:
  std::size_t position(const std::string& key) const;

  Type type_ = Type::null;
  double number_ = 0;
  std::string text_;
  std::vector<Json> items_;
  std::vector<std::string> keys_;
  std::unordered_map<std::string, std::size_t> positions_;  ///< of large objects only
};

/// Indented, with short lists and objects on one line. A number that is not finite is written as null.
std::string to_text(const Json& json);
std::string json_string(std::string_view text);
/// "a list", "the text 'abc'", for messages.
std::string describe(const Json& json);

}  // namespace simrun::scenario
