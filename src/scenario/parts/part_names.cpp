#include "scenario/parts/part_names.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/text.hpp"
#include "expr/parse/free_names.hpp"
#include "scenario/arrays/array_key.hpp"
#include "scenario/functions/user_functions.hpp"

namespace simrun::scenario {
namespace {

/// Nothing if it has an error, which reading it will report. "A = B" is parsed as the difference, to keep the offsets.
std::optional<ParsedExpr> parsed_if_sound(std::string text) {
  int depth = 0;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    depth += static_cast<int>(text[i - 1] == '(') - static_cast<int>(text[i - 1] == ')');
    const bool is_in_comparison =
        text[i + 1] == '=' || std::string_view("<>=!").find(text[i - 1]) != std::string_view::npos;
    if (text[i] == '=' && depth == 0 && !is_in_comparison) text[i] = '-';
  }
  try {
    return parse_expression(text);
  } catch (const TextError&) {
    return std::nullopt;
  }
}

Json in_part_at(Json json, const Location& location) {
  json.location = location;
  json.is_in_part = true;
  return json;
}

}  // namespace

PartNames::PartNames(const ConfigNode& scenario, std::string prefix, const PartNames* outer)
    : prefix_(std::move(prefix)), outer_(outer) {
  const auto gather = [&](const ConfigNode& map, std::set<std::string>& names) {
    for (const ConfigNode& entry : map.items()) {
      const std::string name(trimmed(array_name_in(entry.key().substr(0, entry.key().find('(')))));
      if (outer != nullptr) check_user_name(name, entry);
      names.insert(plain_symbols(name));
    }
  };
  gather(scenario["parameters"], parameters_);
  declared_ = parameters_;
  for (const char* key : {"states", "unknowns", "define", "inputs", "parts"}) gather(scenario["model"][key], declared_);
  for (const char* key : {"functions", "tables"}) gather(scenario[key], functions_);
}

std::string PartNames::qualified_name(const std::string& name) const {
  if (const auto alias = aliases_.find(name); alias != aliases_.end()) return alias->second;
  const bool is_built_in = name == "t" || name == "pi" || name == "π" || name.starts_with("row.");
  return is_built_in && !declared_.contains(name.substr(0, name.find('.'))) ? name : prefix_ + name;
}

std::string PartNames::qualified_function(const std::string& name) const {
  const std::size_t dot = name.find('.');
  if (functions_.contains(name) || (dot != std::string::npos && declared_.contains(name.substr(0, dot))))
    return prefix_ + name;
  return outer_ != nullptr ? outer_->qualified_function(name) : name;
}

std::string PartNames::with_names_qualified(const std::string& text, std::vector<const PostfixOp*> items,
                                            const ConfigNode* fixed_entry) {
  std::ranges::sort(items, {}, &PostfixOp::offset);
  std::string result;
  std::size_t copied = 0;
  for (const PostfixOp* item : items) {
    const std::string word = item->word.substr(0, item->word.find('['));
    const bool is_call = item->kind == PostfixOp::Kind::call;
    const std::string name = is_call ? qualified_function(word) : qualified_name(word);
    if (fixed_entry != nullptr && (!is_call || name == "delay"))
      fixed_uses.push_back({name, fixed_entry->diagnostic("")});
    result.append(text, copied, item->offset - copied).append(name);
    copied = item->offset + word.size();
  }
  return result.append(text, copied);
}

/// Adds the key's index variables, or a function's arguments, to `bound`.
std::string PartNames::qualified_key(const ConfigNode& entry, const std::string& text, const std::string& prefix,
                                     std::vector<std::string>& bound) {
  const std::size_t bracket = text.find_first_of("[(");
  if (bracket == std::string::npos) return prefix + text;
  if (text[bracket] == '(') {
    bound = Signature(entry).arguments;
    return prefix + std::string(trimmed(text));
  }
  ParsedKey key;
  try {
    key = parse_key(trimmed(text));
  } catch (const TextError&) {
    return prefix + text;  // reading the key reports it
  }
  std::vector<const PostfixOp*> items;
  for (const ParsedKey::Subscript& subscript : key.subscripts) {
    std::ranges::copy(free_names(subscript.first, bound), std::back_inserter(items));
    if (subscript.last) std::ranges::copy(free_names(*subscript.last, bound), std::back_inserter(items));
    bound.push_back(subscript.variable);
  }
  return prefix + with_names_qualified(plain_symbols(trimmed(text)), std::move(items), &entry);
}

std::string PartNames::qualified_text(const ConfigNode& entry, const std::vector<std::string>& bound) {
  const std::string text = plain_symbols(entry.json().text());
  const std::optional<ParsedExpr> syntax = parsed_if_sound(text);
  if (!syntax) return entry.json().text();
  const std::vector<const PostfixOp*> items = free_names(*syntax, bound);
  const bool is_value = entry.form().kind != FieldSchema::Kind::expression;
  // "1/s" reads both ways, and must not come to mean an s of the model around the part.
  const auto quantity = is_value ? parse_quantity(text) : std::nullopt;
  if (quantity && std::ranges::any_of(items, [&](const PostfixOp* item) { return !declared_.contains(item->word); }))
    return exact_text(quantity->value) + "[" + si_unit(quantity->unit.dimension) + "]";
  const bool is_fixed = is_value && !entry.path().ends_with("].after");  // an event's delay is read at its trigger
  return with_names_qualified(text, items, is_fixed ? &entry : nullptr);
}

std::pair<std::string, Json> PartNames::member(const ConfigNode& entry, const std::string& prefix,
                                               std::vector<std::string> bound) {
  std::string key = qualified_key(entry, entry.key(), prefix, bound);
  return {std::move(key), qualified(entry, bound)};
}

std::pair<std::string, Json> PartNames::qualified_member(const ConfigNode& entry, const std::string& prefix) {
  return member(entry, prefix, {});
}

/// An event's name may declare a range, whose index the other keys read.
Json PartNames::qualified_object(const ConfigNode& entry, std::vector<std::string> bound) {
  Json object = Json::object();
  if (const ConfigNode name = entry["name"]) {
    check_user_name(array_name_in(name.text()), name);
    object.set("name", in_part_at(Json(qualified_key(name, name.text(), prefix_, bound)), name.location()));
  }
  for (const std::string& key : entry.json().keys()) {
    if (key != "name") object.set(key, qualified(entry[key], bound));
  }
  return object;
}

Json PartNames::qualified(const ConfigNode& entry, const std::vector<std::string>& bound, bool is_name) {
  const FieldSchema::Kind kind = entry.form().kind;
  Json json(entry.json().type());
  if (entry.is(Json::Type::string) &&
      (kind == FieldSchema::Kind::value || kind == FieldSchema::Kind::whole || kind == FieldSchema::Kind::expression)) {
    json = Json(qualified_text(entry, bound));
  } else if (is_name) {
    std::vector<std::string> indices;
    json = Json(qualified_key(entry, entry.text(), prefix_, indices));
  } else if (kind == FieldSchema::Kind::list) {
    for (const ConfigNode& item : entry.items()) json.append(qualified(item, bound));
  } else if (kind == FieldSchema::Kind::map && entry.key() == "where") {
    // Its keys are headers, and a value that is no parameter is a word of the file.
    for (const ConfigNode& item : entry.items()) {
      const std::string& word = item.json().text();
      const bool is_parameter = parameters_.contains(array_name_in(word));
      json.set(item.key(), is_parameter ? in_part_at(Json(qualified_text(item, bound)), item.location()) : item.json());
    }
  } else if (kind == FieldSchema::Kind::map && entry.key() != "units") {
    for (const ConfigNode& item : entry.items()) {
      auto [key, value] = member(item, prefix_, bound);
      json.set(key, std::move(value));
    }
  } else if (kind == FieldSchema::Kind::object && entry.is(Json::Type::object)) {
    json = qualified_object(entry, bound);
  } else {
    json = entry.json();
  }
  return in_part_at(std::move(json), entry.location());
}

}  // namespace simrun::scenario
