#include "scenario/json/overrides.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/units/units.hpp"
#include "scenario/arrays/array_key.hpp"

namespace simrun::scenario {
namespace {

using Kind = FieldSchema::Kind;
using Type = Json::Type;
/// Keys, and indices written as "[0]".
using Steps = std::span<const std::string>;

const FieldSchema* form_or_null(const FieldSchema* field, const Json& json) {
  return field != nullptr ? field->form_of(json) : nullptr;
}
const FieldSchema* child_or_null(const FieldSchema* form, const std::string& key) {
  return form != nullptr ? form->child(key) : nullptr;
}
std::string joined(const std::string& path, const std::string& step) {
  return path.empty() || step.starts_with('[') ? path + step : path + "." + step;
}

/// The member `name`, or else the first whose key has that name with indices.
const Json* find_array(const Json& map, const std::string& name) {
  if (const Json* member = map.find(name)) return member;
  const auto key = std::ranges::find(map.keys(), name, array_name_in);
  return key != map.keys().end() ? map.find(*key) : nullptr;
}

void expand_shorthand(Json& json, const FieldSchema* field) {
  const FieldSchema* form = field != nullptr && field->kind == Kind::one_of ? field->form_of(json) : field;
  if (form == nullptr || form->shorthand.empty() || !json.is(Type::string)) return;
  Json object = Json::object();
  object.location = json.location;
  object.set(form->shorthand, std::move(json));
  json = std::move(object);
}

class Overrider {
 public:
  explicit Overrider(std::vector<InputWarning>& warnings) : warnings_(warnings) {}

  void merge(Json& base, Json over, const FieldSchema* field, const std::string& path) {
    expand_shorthand(base, field);
    expand_shorthand(over, field);
    if (!base.is(Type::object) || !over.is(Type::object)) {
      warn_of_bare_numbers(base, over, path);
      base = std::move(over);
      return;
    }
    if (!base.location.file) base.location = over.location;
    const FieldSchema* form = form_after(base, over, field);
    for (std::size_t i = 0; i < over.keys().size(); ++i) {
      const std::string& key = over.keys()[i];
      if (over.items()[i].is(Type::null)) {
        base.erase(key);
        continue;
      }
      Json* member = base.find(key);
      if (member == nullptr)
        member = &base.set(key, over.items()[i].is(Type::object) ? empty_object_at(over.items()[i]) : Json());
      merge(*member, std::move(over.item(i)), child_or_null(form, key), joined(path, key));
    }
  }

  void set(Json& json, const FieldSchema* field, Steps steps, const std::string& path, Json value) {
    const auto fail = [&](const std::string& message) { throw InputError(Diagnostic{value.location, path, message}); };
    expand_shorthand(json, field);
    const FieldSchema* form = form_or_null(field, json);
    if (steps.front().starts_with('[')) {
      const double index = parse_number(steps.front().substr(1, steps.front().size() - 2)).value_or(-1);
      if (!json.is(Type::array))
        fail("has no element " + steps.front() + ": it is " + (json.is(Type::null) ? "not set" : describe(json)));
      if (index < 0 || index != std::floor(index) || index >= static_cast<double>(json.items().size())) {
        fail(fmt::format("has no element {}: it is {}, counted from 0", steps.front(), describe(json)));
      }
      Json& element = json.item(static_cast<std::size_t>(index));
      const std::string inner = path + steps.front();
      if (steps.size() == 1) return merge(element, std::move(value), child_or_null(form, ""), inner);
      return set(element, child_or_null(form, ""), steps.subspan(1), inner, std::move(value));
    }
    if (json.is(Type::null)) json = empty_object_at(value);
    if (!json.is(Type::object)) fail("has no key " + quote(steps.front()) + ": it is " + describe(json));
    form = form_or_null(field, json);
    if (names_keyed_element(json, form, steps)) return set_element(json, steps, path, std::move(value));
    const std::string key = take_key(json, form, steps);
    const FieldSchema* child = child_or_null(form, key);
    if (json.find(key) == nullptr && child != nullptr && !child->fallback.is(Type::null))
      json.set(key, child->fallback);
    if (steps.empty()) {
      Json over = Json::object();
      over.set(key, std::move(value));
      return merge(json, std::move(over), field, path);
    }
    Json& member = json.find(key) != nullptr ? *json.find(key) : json.set(key, Json());
    set(member, child, steps, joined(path, key), std::move(value));
  }

 private:
  static Json empty_object_at(const Json& origin) {
    Json object = Json::object();
    object.location = origin.location;
    return object;
  }

  /// True for a path such as T[3] in a map that has no list T to hold it. The element then gets a key of its own.
  static bool names_keyed_element(const Json& json, const FieldSchema* form, Steps steps) {
    const auto is_index = [](const std::string& step) { return step.starts_with('['); };
    if (form == nullptr || form->kind != Kind::map || form->children.front().kind == Kind::object ||
        steps.size() == 1 || !std::ranges::all_of(steps.subspan(1), is_index))
      return false;
    const Json* member = json.find(steps.front());
    return member == nullptr || member->find("file") != nullptr;
  }

  void set_element(Json& map, Steps steps, const std::string& path, Json value) {
    std::string key;
    for (const std::string& step : steps) key += step;
    if (value.is(Type::null)) return map.erase(key);
    const Json* before = map.find(key) != nullptr ? map.find(key) : find_array(map, steps.front());
    if (before != nullptr) warn_of_bare_numbers(*before, value, joined(path, key));
    value.location.line = 0;  // which lets it override an element of a range
    map.set(key, std::move(value));
  }

  /// The name of a result, as a key of `expect`, has dots of its own.
  static std::string take_key(const Json& json, const FieldSchema* form, Steps& steps) {
    std::size_t count = 1;
    std::string key = steps.front();
    // So has a path that a study varies.
    for (std::string whole = key; json.find(key) == nullptr && count < steps.size();) {
      whole = joined(whole, steps[count++]);
      if (json.find(whole) == nullptr) continue;
      steps = steps.subspan(count);
      return whole;
    }
    count = 1;
    if (form != nullptr && form->kind == Kind::map && form->children.front().kind == Kind::object) {
      const bool ends_in_field = form->children.front().child(steps.back()) != nullptr && steps.size() > 1;
      for (; json.find(key) == nullptr && count < steps.size() - (ends_in_field ? 1 : 0); ++count)
        key = joined(key, steps[count]);
    }
    steps = steps.subspan(count);
    return key;
  }

  /// The form of the merged object. Drops what `base` holds for another form.
  static const FieldSchema* form_after(Json& base, const Json& over, const FieldSchema* field) {
    const FieldSchema* before = form_or_null(field, base);
    if (field == nullptr || (field->kind == Kind::tagged && over.find(field->shorthand) == nullptr)) return before;
    const FieldSchema* after = field->form_of(over);
    const auto is_known = [&](const std::string& key) { return before->child(key) != nullptr; };
    // A distribution is replaced whole, even by one that does not exist.
    if (after == nullptr && before != nullptr && field->common_name == "distribution" && !over.keys().empty() &&
        std::ranges::none_of(over.keys(), is_known))
      base = empty_object_at(over);
    if (after == nullptr || after == before) return before;
    if (field->kind == Kind::one_of && before != nullptr && std::ranges::all_of(over.keys(), is_known)) return before;
    for (const std::string& key : std::vector(base.keys())) {
      const Location& written = base.find(key)->location;
      const bool inherited = !written.file || written.line > 0;
      const bool was_valid = child_or_null(before, key) != nullptr;
      if (inherited && was_valid && after->child(key) == nullptr) base.erase(key);
    }
    return after;
  }

  void warn_of_bare_numbers(const Json& base, const Json& over, const std::string& path) {
    for (std::size_t i = 0; base.is(Type::array) && i < std::min(base.items().size(), over.items().size()); ++i) {
      warn_of_bare_numbers(base.items()[i], over.items()[i], fmt::format("{}[{}]", path, i));
    }
    const double number = over.is(Type::number) ? over.number() : parse_number(trimmed(over.text())).value_or(0);
    const auto before = number != 0 && base.is(Type::string) ? parse_quantity(base.text()) : std::nullopt;
    if (!before || before->unit.is_si()) return;
    const std::string unit = before->unit.dimension == dimensions::none ? "as a pure number or in radians"
                                                                        : "in " + si_unit(before->unit.dimension);
    warnings_.push_back(
        {{"bare_number", fmt::format("{}: the bare number {} replaces {}, and is taken {}; give its unit", path,
                                     exact_text(number), quote(base.text()), unit)},
         path,
         true});
  }

  std::vector<InputWarning>& warnings_;
};

std::vector<std::string> split_path(const std::string& path, const Location& location) {
  std::vector<std::string> steps;
  for (std::size_t at = 0; at < path.size() || steps.empty();) {
    const bool is_index = !steps.empty() && path[at] == '[';
    if (!is_index && !steps.empty() && path[at] == '.') ++at;
    const std::size_t end = is_index ? path.find(']', at) + 1 : std::min(path.size(), path.find_first_of(".[", at));
    if (end <= at || steps.size() == limits::json_depth) {
      throw InputError(
          Diagnostic{location, "", quote(path) + " is not a path; one looks like integrator.step or car.cg[0]"});
    }
    steps.push_back(path.substr(at, end - at));
    at = end;
  }
  return steps;
}

/// The top-level key that a short path is under.
std::string section_of(const std::string& name, const Json& root, const FieldSchema& schema, const Location& location) {
  const Json* parameters = root.find("parameters");
  if (parameters != nullptr && find_array(*parameters, name) != nullptr) return "parameters";
  const Json* model = root.find("model");
  const FieldSchema* form = model != nullptr ? schema.child("model")->form_of(*model) : nullptr;
  if (form == nullptr || form->child(name) != nullptr || name == form->shorthand) return "model";

  std::vector<std::string> known = parameters != nullptr ? parameters->keys() : std::vector<std::string>{};
  std::string hint;
  for (const FieldSchema& field : form->children) {
    known.push_back(field.name);
    const Json* given = model->find(field.name);
    const bool inside = (given != nullptr && find_array(*given, name) != nullptr) ||
                        (field.kind == Kind::object && field.child(name) != nullptr);
    if (inside && hint.empty()) hint = fmt::format("; did you mean '{}.{}'?", field.name, name);
  }
  for (const FieldSchema& field : schema.children) known.push_back(field.name);
  throw InputError(Diagnostic{location, "",
                              quote(name) + " is not a parameter, a key of the model or a top-level key" +
                                  (hint.empty() ? suggestion(name, known) : hint)});
}

/// A model whose names are in a file of its own, as SBML's are, takes them in a map `values`. This is the key there
/// that a path stands for, which may have dots and brackets, or nothing.
std::string key_in_values(std::string path, const Json& root, const FieldSchema& schema) {
  const Json* model = root.find("model");
  const FieldSchema* form = model != nullptr ? schema.child("model")->form_of(*model) : nullptr;
  const FieldSchema* values = child_or_null(form, "values");
  if (values == nullptr || values->kind != Kind::map) return "";
  const auto head = [&] { return path.substr(0, path.find_first_of(".[")); };
  const Json* parameters = root.find("parameters");
  if (path.starts_with("model.")) {
    path.erase(0, path.find('.') + 1);
  } else if (schema.child(head()) != nullptr || (parameters != nullptr && find_array(*parameters, head()) != nullptr)) {
    return "";
  }
  if (path.starts_with("values.")) return path.substr(path.find('.') + 1);
  return form->child(head()) != nullptr || path == form->shorthand ? "" : path;
}

}  // namespace

void merge(Json& base, Json over, const FieldSchema& schema, std::vector<InputWarning>& warnings) {
  Overrider(warnings).merge(base, std::move(over), &schema, "");
}

std::string set_at_path(Json& root, const FieldSchema& schema, const std::string& path, Json value,
                        std::vector<InputWarning>& warnings) {
  if (const std::string key = key_in_values(path, root, schema); !key.empty()) {
    Json values = Json::object();
    values.location = value.location;
    values.set(key, std::move(value));
    Overrider(warnings).set(root, &schema, std::vector<std::string>{"model", "values"}, "", std::move(values));
    return "model.values." + key;
  }
  std::vector<std::string> steps = split_path(path, value.location);
  if (steps.front() == "extends") throw InputError(Diagnostic{value.location, path, "can be given only in a file"});
  std::string full_path = path;
  if (schema.child(steps.front()) == nullptr) {
    steps.insert(steps.begin(), section_of(steps.front(), root, schema, value.location));
    full_path = steps.front() + "." + path;
  }
  Overrider(warnings).set(root, &schema, steps, "", std::move(value));
  return full_path;
}

}  // namespace simrun::scenario
