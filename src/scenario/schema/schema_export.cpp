#include "scenario/schema/schema_export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/text.hpp"

namespace simrun::scenario {
namespace {

using Kind = FieldSchema::Kind;

Json text(std::string value) { return Json(std::move(value)); }

Json texts(const std::vector<std::string>& values) {
  Json list = Json::array();
  for (const std::string& value : values) list.append(text(value));
  return list;
}

Json any_of(std::vector<Json> options) {
  Json list = Json::array();
  for (Json& option : options) list.append(std::move(option));
  return Json::object({{"anyOf", list}});
}

/// The list lets an editor complete the name. The pattern lets other letter cases pass, as they do in a run.
Json names_schema(const std::vector<std::string>& names) {
  std::string pattern;
  for (const std::string& name : names) {
    pattern += pattern.empty() ? "" : "|";
    for (const char c : lowercase(name)) {
      if (c >= 'a' && c <= 'z') {
        pattern += {'[', c, static_cast<char>(c - 'a' + 'A'), ']'};
      } else {
        pattern += c == '_' ? "[-_ ]" : std::string(1, c);
      }
    }
  }
  return any_of({Json::object({{"enum", texts(names)}}),
                 Json::object({{"type", text("string")}, {"pattern", text("^(" + pattern + ")$")}})});
}

/// A file that extends another may leave out required keys, and may remove any with null.
class SchemaWriter {
 public:
  explicit SchemaWriter(bool partial) : partial_(partial) {}

  Json write(const FieldSchema& field) const {
    Json schema = shape(field);
    if (partial_) schema = any_of({schema, Json::object({{"type", text("null")}})});
    if (!field.help.empty()) schema.set("description", text(field.help));
    if (!field.fallback.is(Json::Type::null)) schema.set("default", field.fallback);
    return schema;
  }

 private:
  Json shape(const FieldSchema& field) const {
    if (field.common_name == "scenario")  // a part, which may hold others
      return any_of({shape(field.children.front()),
                     partial_ ? Json::object({{"type", text("object")}}) : Json::object({{"$ref", text("#")}})});
    switch (field.kind) {
      case Kind::anything: return Json::object();
      case Kind::boolean: return Json::object({{"type", text("boolean")}});
      case Kind::text: return Json::object({{"type", text("string")}});
      case Kind::choice: return names_schema(field.words);
      case Kind::map:
        return Json::object({{"type", text("object")}, {"additionalProperties", write(field.children.front())}});
      case Kind::list:
        return bounded(Json::object({{"type", text("array")}, {"items", write(field.children.front())}}), field,
                       "minItems", "maxItems");
      case Kind::object:
        return field.shorthand.empty() ? members(field)
                                       : any_of({members(field), shape(*field.child(field.shorthand))});
      case Kind::one_of:
      case Kind::tagged: return forms(field);
      default:
        return bounded(Json::object({{"type", texts({field.kind == Kind::whole ? "integer" : "number", "string"})}}),
                       field, field.excludes_min ? "exclusiveMinimum" : "minimum", "maximum");
    }
  }

  static Json bounded(Json schema, const FieldSchema& field, const std::string& low, const std::string& high) {
    if (field.min > -infinity) schema.set(low, Json(field.min));
    if (field.max < infinity) schema.set(high, Json(field.max));
    return schema;
  }

  Json members(const FieldSchema& field) const {
    Json properties = Json::object();
    std::vector<std::string> required;
    for (const FieldSchema& child : field.children) {
      properties.set(child.name, write(child));
      if (child.is_required && !partial_) required.push_back(child.name);
    }
    return Json::object({{"type", text("object")},
                         {"properties", properties},
                         {"required", texts(required)},
                         {"additionalProperties", Json::boolean(false)}});
  }

  Json forms(const FieldSchema& field) const {
    std::vector<Json> options;
    for (const FieldSchema& form : field.children) {
      if (field.kind == Kind::one_of) {
        options.push_back(shape(form));
        continue;
      }
      std::vector<std::string> names = form.words;
      names.insert(names.begin(), form.name);
      Json name = names_schema(names);
      name.set("description", text(form.help));
      Json option = members(form);
      if (partial_ || option.find("required")->items().empty()) options.push_back(name);
      option.find("properties")->set(field.shorthand, name);
      if (!partial_ && field.fallback.text() != form.name) option.find("required")->append(text(field.shorthand));
      options.push_back(option);
    }
    return any_of(options);
  }

  bool partial_;
};

/// `marker` is the key that picks the form that the field is in, if there are several.
std::string facts(const FieldSchema& field, const std::string& marker = "") {
  std::string line = field.expectation();
  if (field.kind != Kind::list && !field.range_text().empty()) line += ", " + field.range_text();
  if (field.is_required && marker.empty()) line += "; required";
  if (!marker.empty() && field.name == marker) line += "; picks this form";
  if (!field.fallback.is(Json::Type::null) && !field.fallback.is(Json::Type::object))
    line += "; default " + to_text(field.fallback);
  return line;
}

std::string key_line(const std::string& path, const FieldSchema& key, const FieldSchema& object) {
  return fmt::format("  {}: {}\n      {}\n", path, facts(key, object.marker), key.help);
}

/// Names those of a form's keys that are listed already, under an earlier form.
std::string shared_keys_note(const FieldSchema& form, const std::string& path, const std::vector<std::string>& lines) {
  std::vector<std::string> names;
  for (const FieldSchema& key : form.children) {
    if (std::ranges::count(lines, key_line(path + key.name, key, form)) > 0) names.push_back(quote(key.name));
  }
  return names.empty() ? "" : " Also takes " + listed(names) + ", as above.";
}

/// Lists the keys under `field`. A key that several forms share is listed once.
void describe_keys(const FieldSchema& field, const std::string& path, std::vector<std::string>& lines) {
  for (const FieldSchema& child : field.children) {
    std::string inner = path;
    if (field.kind == Kind::list) inner += "[]";
    if (field.kind == Kind::map) inner += path.empty() ? "NAME" : ".NAME";
    if (field.kind == Kind::object) inner += (path.empty() ? "" : ".") + child.name;
    std::string line;
    if (field.kind == Kind::object) line = key_line(inner, child, field);
    if (field.kind == Kind::tagged) {
      const std::string prefix = path.empty() ? "" : path + ".";
      line = fmt::format("  {}{} = {}\n      {}{}\n", prefix, field.shorthand, child.name, child.help,
                         shared_keys_note(child, prefix, lines));
    }
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
    if (child.common_name.empty()) describe_keys(child, inner, lines);
  }
}

}  // namespace

Json json_schema(const FieldSchema& root) {
  return Json::object({{"$schema", text("http://json-schema.org/draft-07/schema#")},
                       {"title", text("simrun scenario")},
                       {"allowComments", Json::boolean(true)},
                       {"allowTrailingCommas", Json::boolean(true)},
                       {"type", text("object")},
                       {"if", Json::object({{"required", texts({"extends"})}})},
                       {"then", SchemaWriter(true).write(root)},
                       {"else", SchemaWriter(false).write(root)}});
}

std::string describe_field(const FieldSchema& field) {
  std::string page = fmt::format("{}\n  {}\n", field.name, field.help);
  if (field.kind == Kind::object && !field.words.empty()) page += "  Also called " + listed(field.words) + ".\n";
  if (field.children.empty() && field.kind != Kind::object) page += "  It is " + facts(field) + ".\n";
  std::vector<std::string> lines;
  describe_keys(field, "", lines);
  std::erase(lines, "");
  if (!lines.empty()) page += "\nKeys:\n";
  for (const std::string& line : lines) page += line;
  return page;
}

std::string starter_members(const FieldSchema& object, std::size_t indent) {
  const std::string margin(indent, ' ');
  std::string page;
  for (const FieldSchema& child : object.children) {
    std::string value = child.sample;
    if (value.empty() && child.kind == Kind::object && child.fallback.is(Json::Type::object)) {
      value = "{\n" + starter_members(child, indent + 2) + margin + "}";
    }
    if (value.empty() && !child.fallback.is(Json::Type::null)) value = to_text(child.fallback);
    if (!value.empty())
      page += fmt::format("{0}// {1}\n{0}{2}: {3},\n", margin, child.help, json_string(child.name), value);
  }
  return page;
}

}  // namespace simrun::scenario
