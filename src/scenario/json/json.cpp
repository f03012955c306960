#include "scenario/json/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.hpp"

namespace simrun::scenario {
namespace {

constexpr std::size_t largest_unindexed = 16;

std::string scalar_text(const Json& json) {
  if (json.is(Json::Type::string)) return json_string(json.text());
  if (json.is(Json::Type::boolean)) return json.number() != 0 ? "true" : "false";
  return json.is(Json::Type::number) && std::isfinite(json.number()) ? exact_text(json.number()) : "null";
}

std::string indented(const Json& json, std::size_t depth) {
  const bool is_object = json.is(Json::Type::object);
  if (!is_object && !json.is(Json::Type::array)) return scalar_text(json);
  std::vector<std::string> parts;
  std::size_t length = 0;
  for (std::size_t i = 0; i < json.items().size(); ++i) {
    parts.push_back((is_object ? json_string(json.keys()[i]) + ": " : "") + indented(json.items()[i], depth + 1));
    length += parts.back().size() + 2;
  }
  const bool one_line = parts.empty() || (length <= 80 && (depth > 0 || !is_object));
  const std::string gap = one_line ? "" : "\n" + std::string(2 * depth + 2, ' ');
  std::string text = is_object ? "{" : "[";
  const std::string comma = one_line ? ", " : ",";
  for (std::size_t i = 0; i < parts.size(); ++i) text.append(i > 0 ? comma : "").append(gap).append(parts[i]);
  return text + gap.substr(0, 2 * depth + 1) + (is_object ? "}" : "]");
}

}  // namespace

Json Json::boolean(bool value) {
  Json json(Type::boolean);
  json.number_ = value ? 1 : 0;
  return json;
}

Json Json::object(std::initializer_list<std::pair<std::string, Json>> members) {
  Json json(Type::object);
  for (const auto& [key, value] : members) json.set(key, value);
  return json;
}

std::size_t Json::position(const std::string& key) const {
  if (positions_.empty()) return static_cast<std::size_t>(std::ranges::find(keys_, key) - keys_.begin());
  const auto found = positions_.find(key);
  return found == positions_.end() ? keys_.size() : found->second;
}

const Json* Json::find(const std::string& key) const {
  const std::size_t i = position(key);
  return i < keys_.size() ? &items_[i] : nullptr;
}

Json* Json::find(const std::string& key) {
  const std::size_t i = position(key);
  return i < keys_.size() ? &items_[i] : nullptr;
}

Json& Json::set(const std::string& key, Json value) {
  if (Json* existing = find(key)) return *existing = std::move(value);
  keys_.push_back(key);
  if (keys_.size() > largest_unindexed || !positions_.empty()) {
    for (std::size_t i = positions_.size(); i < keys_.size(); ++i) positions_[keys_[i]] = i;
  }
  return append(std::move(value));
}

void Json::erase(const std::string& key) {
  const auto i = static_cast<std::ptrdiff_t>(position(key));
  if (i == std::ssize(keys_)) return;
  positions_.erase(key);
  for (auto& entry : positions_) entry.second -= std::cmp_greater(entry.second, i) ? 1 : 0;
  keys_.erase(keys_.begin() + i);
  items_.erase(items_.begin() + i);
}

std::string to_text(const Json& json) { return indented(json, 0); }

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (static_cast<unsigned char>(c) >= ' ') {
      result += c;
    } else {
      result += c == '\n' ? "\\n" : fmt::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  return result + '"';
}

std::string describe(const Json& json) {
  switch (json.type()) {
    case Json::Type::string: return "the text " + quote(json.text());
    case Json::Type::number: return "the number " + exact_text(json.number());
    case Json::Type::array: return fmt::format("a list of {}", json.items().size());
    case Json::Type::object: return "an object";
    default: return scalar_text(json);
  }
}

}  // namespace simrun::scenario
