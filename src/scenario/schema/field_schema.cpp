#include "scenario/schema/field_schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "core/text.hpp"

namespace simrun::scenario {
namespace {

/// Letter case, hyphens and spaces do not matter in the name of a choice.
std::string folded(const std::string& name) {
  std::string result = lowercase(trimmed(name));
  std::ranges::replace_if(result, [](char c) { return c == '-' || c == ' '; }, '_');
  return result;
}

const FieldSchema* tagged_form(const FieldSchema& field, const Json& json) {
  const Json* tag = json.is(Json::Type::object) ? json.find(field.shorthand) : &json;
  if (tag == nullptr) tag = &field.fallback;
  if (!tag->is(Json::Type::string)) return nullptr;
  const auto* form = std::ranges::find_if(field.children, [&](const FieldSchema& child) {
    return child.name == folded(tag->text()) || child.choice_named(tag->text()) != nullptr;
  });
  return form == field.children.end() ? nullptr : form;
}

}  // namespace

struct FieldList::Shared {
  FieldSchemas fields;
  std::function<FieldSchemas()> make;
  std::once_flag made;
};

FieldList::FieldList(FieldSchemas fields) {
  if (fields.empty()) return;
  shared_ = std::make_shared<Shared>();
  shared_->fields = std::move(fields);
}

FieldList::FieldList(std::function<FieldSchemas()> make) : shared_(std::make_shared<Shared>()) {
  shared_->make = std::move(make);
}

const FieldSchemas& FieldList::fields() const {
  static const FieldSchemas none;
  if (!shared_) return none;
  if (shared_->make != nullptr) std::call_once(shared_->made, [&] { shared_->fields = shared_->make(); });
  return shared_->fields;
}

const FieldSchema* FieldList::begin() const { return fields().data(); }
const FieldSchema* FieldList::end() const { return begin() + size(); }
std::size_t FieldList::size() const { return fields().size(); }

FieldSchema FieldSchema::required() && {
  is_required = true;
  return std::move(*this);
}

FieldSchema FieldSchema::with_default(double value) && { return std::move(*this).with_default(Json(value)); }
FieldSchema FieldSchema::with_default(const char* text) && {
  return std::move(*this).with_default(Json(std::string(text)));
}

FieldSchema FieldSchema::with_default(Json value) && {
  fallback = std::move(value);
  return std::move(*this);
}

FieldSchema FieldSchema::with_sample(std::string json) && {
  sample = std::move(json);
  return std::move(*this);
}

FieldSchema FieldSchema::positive() && {
  excludes_min = true;
  return std::move(*this).between(0, max);
}

FieldSchema FieldSchema::between(double low, double high) && {
  min = low;
  max = high;
  return std::move(*this);
}

FieldSchema FieldSchema::with_shorthand(std::string key) && {
  shorthand = std::move(key);
  return std::move(*this);
}

FieldSchema FieldSchema::marked_by(std::string key) && {
  marker = std::move(key);
  return std::move(*this);
}

FieldSchema FieldSchema::also_named(std::vector<std::string> names) && {
  words = std::move(names);
  return std::move(*this);
}

const FieldSchema* FieldSchema::child(const std::string& key) const {
  if (kind == Kind::list || kind == Kind::map) return children.begin();
  const auto* found = std::ranges::find(children, key, &FieldSchema::name);
  return found == children.end() ? nullptr : found;
}

bool FieldSchema::accepts_type(const Json& json) const {
  switch (kind) {
    case Kind::anything: return true;
    case Kind::boolean: return json.is(Json::Type::boolean);
    case Kind::text:
    case Kind::choice: return json.is(Json::Type::string);
    case Kind::list: return json.is(Json::Type::array);
    case Kind::map:
    case Kind::tagged:
    case Kind::object: return json.is(Json::Type::object) || (json.is(Json::Type::string) && !shorthand.empty());
    case Kind::one_of:
      return std::ranges::any_of(children, [&](const FieldSchema& form) { return form.accepts_type(json); });
    default: return json.is(Json::Type::number) || json.is(Json::Type::string);
  }
}

const FieldSchema* FieldSchema::form_of(const Json& json) const {
  if (kind == Kind::tagged) return tagged_form(*this, json);
  if (kind != Kind::one_of) return this;
  const auto* form = std::ranges::find_if(children, [&](const FieldSchema& child) {
    return child.accepts_type(json) &&
           (child.marker.empty() || json.is(Json::Type::string) || json.find(child.marker) != nullptr);
  });
  return form == children.end() ? nullptr : form;
}

const std::string* FieldSchema::choice_named(const std::string& text) const {
  const auto found = std::ranges::find(words, folded(text), folded);
  return found == words.end() ? nullptr : &*found;
}

std::string FieldSchema::range_text() const {
  const bool low = min > -infinity;
  if (min == max) return exact_text(min);
  if (low && !excludes_min && max < infinity) return fmt::format("from {} to {}", rounded_text(min), rounded_text(max));
  std::string text = low ? (excludes_min ? "above " : "at least ") + rounded_text(min) : "";
  return max < infinity ? text + (low ? " and " : "") + "at most " + rounded_text(max) : text;
}

std::string FieldSchema::expectation() const {
  switch (kind) {
    case Kind::value:
      if (is_angle) return "an angle";
      return dimension ? describe(*dimension) : "a value";
    case Kind::whole: return "a whole number";
    case Kind::expression: return "an expression";
    case Kind::anything: return "any value";
    case Kind::boolean: return "true or false";
    case Kind::text: return "text";
    case Kind::choice: return listed(words, "or");
    case Kind::list: return range_text().empty() ? "a list" : "a list (length " + range_text() + ")";
    case Kind::one_of: {
      if (!common_name.empty()) return children.front().expectation() + " or a " + common_name;
      std::vector<std::string> forms;
      for (const FieldSchema& form : children) {
        const std::string text = form.kind == Kind::object ? "an object" : form.expectation();
        if (std::ranges::count(forms, text) == 0) forms.push_back(text);
      }
      return listed(forms, "or");
    }
    default:
      if (kind == Kind::object && shorthand.empty() && !children.empty() && children.size() <= 4)
        return "an object with keys among " + listed(names_of(children));
      return shorthand.empty() ? "an object" : "an object or a name";
  }
}

FieldSchemas operator+(FieldSchemas a, FieldSchemas b) {
  a.insert(a.end(), std::make_move_iterator(b.begin()), std::make_move_iterator(b.end()));
  return a;
}

namespace field {
namespace {

FieldSchema make(FieldSchema::Kind kind, std::string name, std::string help, FieldSchemas children = {}) {
  return {.kind = kind, .name = std::move(name), .help = std::move(help), .children = FieldList(std::move(children))};
}

FieldSchemas alone(FieldSchema element) {
  FieldSchemas fields;
  fields.push_back(std::move(element));
  return fields;
}

}  // namespace

FieldSchema value(std::string name, std::optional<Dimension> dimension, std::string help) {
  return {.name = std::move(name), .help = std::move(help), .dimension = dimension};
}

FieldSchema angle(std::string name, std::string help) {
  return {.name = std::move(name), .help = std::move(help), .dimension = dimensions::none, .is_angle = true};
}

FieldSchema whole(std::string name, std::string help) {
  return {.kind = FieldSchema::Kind::whole,
          .name = std::move(name),
          .help = std::move(help),
          .dimension = dimensions::none};
}

FieldSchema expression(std::string name, std::string help) {
  return make(FieldSchema::Kind::expression, std::move(name), std::move(help));
}
FieldSchema anything(std::string name, std::string help) {
  return {.kind = FieldSchema::Kind::anything, .name = std::move(name), .help = std::move(help)};
}

FieldSchema boolean(std::string name, std::string help) {
  return make(FieldSchema::Kind::boolean, std::move(name), std::move(help));
}
FieldSchema text(std::string name, std::string help) {
  return make(FieldSchema::Kind::text, std::move(name), std::move(help));
}

FieldSchema file(std::string name, std::string help) {
  return {.kind = FieldSchema::Kind::text, .name = std::move(name), .help = std::move(help), .is_file_name = true};
}

FieldSchema choice(std::string name, std::vector<std::string> choices, std::string help) {
  return make(FieldSchema::Kind::choice, std::move(name), std::move(help)).also_named(std::move(choices));
}

FieldSchema object(std::string name, FieldSchemas keys, std::string help) {
  return make(FieldSchema::Kind::object, std::move(name), std::move(help), std::move(keys));
}

FieldSchema object(std::string name, std::function<FieldSchemas()> make_keys, std::string help) {
  return {.kind = FieldSchema::Kind::object,
          .name = std::move(name),
          .help = std::move(help),
          .children = FieldList(std::move(make_keys))};
}

FieldSchema list(std::string name, FieldSchema element, std::string help) {
  return make(FieldSchema::Kind::list, std::move(name), std::move(help), alone(std::move(element)));
}

FieldSchema vector(std::string name, std::optional<Dimension> dimension, double shortest, double longest,
                   std::string help) {
  return list(std::move(name), value("", dimension, ""), std::move(help)).between(shortest, longest);
}

FieldSchema map(std::string name, FieldSchema element, std::string help) {
  return make(FieldSchema::Kind::map, std::move(name), std::move(help), alone(std::move(element)));
}

FieldSchema one_of(std::string name, FieldSchemas forms, std::string help) {
  return make(FieldSchema::Kind::one_of, std::move(name), std::move(help), std::move(forms));
}

FieldSchema one_of(std::string name, std::function<FieldSchemas()> make_forms, std::string help) {
  return {.kind = FieldSchema::Kind::one_of,
          .name = std::move(name),
          .help = std::move(help),
          .children = FieldList(std::move(make_forms))};
}

FieldSchema tagged(std::string name, std::string tag, FieldSchemas forms, std::string help) {
  for (FieldSchema& form : forms) form.shorthand = tag;
  return make(FieldSchema::Kind::tagged, std::move(name), std::move(help), std::move(forms))
      .with_shorthand(std::move(tag));
}

}  // namespace field
}  // namespace simrun::scenario
