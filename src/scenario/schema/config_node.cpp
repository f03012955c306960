#include "scenario/schema/config_node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/text.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

using Kind = FieldSchema::Kind;
using Type = Json::Type;

std::string path_to_key(const std::string& path, const std::string& key) {
  if (path.empty()) return key;
  std::string joined;
  joined.reserve(path.size() + 1 + key.size());
  joined.append(path).append(1, '.').append(key);
  return joined;
}

std::string no_form_diagnostic(const FieldSchema& field, const Json& json) {
  if (field.kind == Kind::tagged) {
    const Json* tag = json.is(Type::object) ? json.find(field.shorthand) : &json;
    const std::vector<std::string> names = names_of(field.children);
    if (tag != nullptr && tag->is(Type::string)) {
      return fmt::format("unknown {} {}{}", field.shorthand, quote(tag->text()), suggestion(tag->text(), names));
    }
    return fmt::format("needs {}, which is {}", quote(field.shorthand), listed(names, "or"));
  }
  std::vector<std::string> markers;
  for (const FieldSchema& form : field.children) {
    if (!form.marker.empty()) markers.push_back(form.marker);
  }
  for (const std::string& key : json.keys()) {
    const bool known =
        std::ranges::any_of(field.children, [&](const FieldSchema& form) { return form.child(key) != nullptr; });
    if (!known) return "unknown key " + quote(key) + suggestion(key, markers);
  }
  return "needs one of the keys " + listed(markers, "or");
}

std::string unknown_key_diagnostic(const FieldSchema& declared, const FieldSchema& form, const std::string& key) {
  std::vector<std::string> takers;
  for (const FieldSchema& other : declared.children) {
    if (&declared != &form && other.kind == Kind::object && other.child(key) != nullptr) {
      takers.push_back(declared.kind == Kind::tagged ? other.name : other.marker);
    }
  }
  if (takers.empty()) return "unknown key " + quote(key) + suggestion(key, names_of(form.children));
  if (declared.kind == Kind::tagged) {
    return fmt::format("{} does not use {}; remove it, or choose {}", form.name, quote(key), listed(takers, "or"));
  }
  return fmt::format("{} does not go with {}; remove one of them", quote(key), quote(form.marker));
}

}  // namespace

ConfigNode::ConfigNode(const Json* json, const FieldSchema& field, std::string key, std::string path,
                       const Location& parent, bool given)
    : json_(json != nullptr || field.fallback.is(Type::null) ? json : &field.fallback),
      declared_(&field),
      key_(std::move(key)),
      path_(std::move(path)),
      location_(json != nullptr && json->location.file ? json->location : parent),
      given_(given && json != nullptr) {
  if (json_ != nullptr && shape_diagnostic().empty()) form_ = field.form_of(*json_);
}

std::string ConfigNode::shape_diagnostic() const {
  const auto mismatch = [&](const FieldSchema& field) {
    return "expected " + field.expectation() + ", found " + describe(*json_);
  };
  if (!declared_->accepts_type(*json_)) return mismatch(*declared_);
  const FieldSchema* form = declared_->form_of(*json_);
  if (form == nullptr) return no_form_diagnostic(*declared_, *json_);
  if (form->kind == Kind::choice && form->choice_named(json_->text()) == nullptr) {
    return "unknown choice " + quote(json_->text()) + suggestion(json_->text(), form->words);
  }
  const auto length = static_cast<double>(json_->items().size());
  return form->kind == Kind::list && (length < form->min || length > form->max) ? mismatch(*form) : "";
}

const FieldSchema& ConfigNode::form() const {
  if (form_ == nullptr) throw InputError();
  return *form_;
}

const Json& ConfigNode::json() const {
  if (form_ == nullptr) throw InputError();
  return *json_;
}

bool ConfigNode::keys_are_known() const {
  const auto known = [&](const std::string& key) { return key == form().shorthand || form().child(key) != nullptr; };
  return json_ == nullptr || std::ranges::all_of(json().keys(), known);
}

const std::string& ConfigNode::text() const {
  return form().kind == Kind::choice ? *form().choice_named(json().text()) : json().text();
}

ConfigNode ConfigNode::operator[](const std::string& key) const {
  static const FieldSchema undeclared;
  const FieldSchema* child = (json_ != nullptr ? form() : *declared_).child(key);
  const Json* member = nullptr;
  if (child != nullptr && json_ != nullptr)
    member = is(Type::string) && key == form().shorthand ? json_ : json_->find(key);
  return {member, child != nullptr ? *child : undeclared, key, path_to_key(path_, key), location_, given_};
}

std::vector<ConfigNode> ConfigNode::items() const {
  std::vector<ConfigNode> entries;
  if (json_ == nullptr) return entries;
  entries.reserve(json().items().size());
  for (std::size_t i = 0; i < json().items().size(); ++i) {
    std::string key = is(Type::object) ? json_->keys()[i] : "";
    std::string path = is(Type::object) ? path_to_key(path_, key) : fmt::format("{}[{}]", path_, i);
    entries.push_back(
        {&json_->items()[i], form().children.front(), std::move(key), std::move(path), location_, given_});
  }
  return entries;
}

void validate(const ConfigNode& entry, DiagnosticList& diagnostics) {
  if (entry.form_ == nullptr) return diagnostics.add(entry.diagnostic(entry.shape_diagnostic()));
  const FieldSchema& form = entry.form();
  if (form.kind == Kind::list || form.kind == Kind::map) {
    for (const ConfigNode& item : entry.items()) validate(item, diagnostics);
  }
  if (form.kind != Kind::object) return;
  std::vector<std::string> misspelt;
  for (const std::string& key : entry.json().keys()) {
    if (key == form.shorthand || form.child(key) != nullptr) continue;
    misspelt.push_back(nearest_name(key, names_of(form.children)).value_or(""));
    diagnostics.add({entry.json().find(key)->location, path_to_key(entry.path(), key),
                     unknown_key_diagnostic(*entry.declared_, form, key)});
  }
  for (const FieldSchema& field : form.children) {
    const ConfigNode child = entry[field.name];
    if (child.given()) validate(child, diagnostics);
    if (!child && field.is_required && std::ranges::count(misspelt, field.name) == 0) {
      const std::string owner = entry.declared_->kind == Kind::tagged ? " for " + form.name : "";
      diagnostics.add(child.diagnostic(fmt::format("is required{}: {}. {}", owner, field.expectation(), field.help)));
    }
  }
}

Json resolved(const ConfigNode& entry, const std::string& folder) {
  const FieldSchema& form = entry.form();
  if (form.is_file_name && entry.text() != "-") {
    const std::string path = path_relative_to(entry.location(), entry.text());
    return Json(path.starts_with(folder) && !entry.text().starts_with('/') ? path.substr(folder.size())
                                                                           : std::filesystem::absolute(path).string());
  }
  if (form.kind == Kind::list || form.kind == Kind::map) {
    Json all(entry.json().type());
    for (const ConfigNode& item : entry.items())
      form.kind == Kind::map ? all.set(item.key(), resolved(item, folder)) : all.append(resolved(item, folder));
    return all;
  }
  if (form.kind != Kind::object) return entry.json();
  Json object = Json::object();
  if (!form.shorthand.empty() && form.child(form.shorthand) == nullptr) object.set(form.shorthand, Json(form.name));
  for (const FieldSchema& field : form.children) {
    if (const ConfigNode child = entry[field.name]) object.set(field.name, resolved(child, folder));
  }
  return object;
}

}  // namespace simrun::scenario
