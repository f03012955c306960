#include "scenario/parts/part_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/arrays/array_declaration.hpp"
#include "scenario/functions/user_functions.hpp"
#include "scenario/functions/user_table.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

/// Null if any step is missing.
template <class Node>
Node* member_at(Node* json, std::initializer_list<std::string> steps) {
  for (const std::string& step : steps) json = json != nullptr ? json->find(step) : nullptr;
  return json;
}

std::size_t count_values(const Json& json) {
  std::size_t count = 1;
  for (const Json& item : json.items()) count += count_values(item);
  return count;
}

class PartLoader {
 public:
  explicit PartLoader(Document& document)
      : document_(document), chain_{document.files.empty() ? "" : document.files.front()} {}

  void load_all(Json& scenario, const std::string& path, std::size_t depth) {
    Json* const parts = member_at(&scenario, {"model", "parts"});
    if (parts == nullptr || !takes_parts(scenario)) return;
    for (std::size_t i = 0; i < parts->keys().size(); ++i) {
      if (Json* const from = parts->item(i).find("from"))
        load(*from, path + "model.parts." + parts->keys()[i] + ".from", depth + 1);
    }
  }

 private:
  const FieldSchema* model_form(const Json& scenario) const {
    const Json* const model = scenario.find("model");
    return model != nullptr ? document_.schema->child("model")->form_of(*model) : nullptr;
  }

  bool takes_parts(const Json& scenario) const {
    const FieldSchema* const form = model_form(scenario);
    return form != nullptr && form->child("parts") != nullptr;
  }

  void load(Json& from, const std::string& path, std::size_t depth) {
    const Location where = from.location;
    const auto fail = [&](const std::string& message) { throw InputError(Diagnostic{where, path, message}); };
    const bool is_file = from.is(Json::Type::string);
    if (is_file) chain_.push_back(path_relative_to(where, from.text()));
    if (is_file && is_in_circle()) fail("these files use each other as parts, in a circle: " + chain_text());
    if (depth > limits::part_depth) fail(fmt::format("parts nest deeper than the limit of {}", limits::part_depth));
    if (++count_ > limits::parts) fail(fmt::format("there are more parts in all than the limit of {}", limits::parts));
    if (is_file || from.find("extends") != nullptr) {
      from = read(from, where, path);
      values_ += count_values(from);
      if (values_ > limits::json_values)
        fail(fmt::format("the parts hold more values in all than the limit of {}", limits::json_values));
    }
    if (model_form(from) != nullptr && !takes_parts(from))
      fail("a part must be a model of equations, but this is " + model_form(from)->name);
    // These are for running the part alone.
    for (const char* key :
         {"time", "output", "study", "expect", "integrator", "seed", "plots", "measure", "baseline", "analysis"})
      from.erase(key);
    load_all(from, path + ".", depth);
    if (is_file) chain_.pop_back();
  }

  Json read(const Json& from, const Location& where, const std::string& path) {
    Document part;
    try {
      part = from.is(Json::Type::string) ? Document::load_without_parts(chain_.back(), *document_.schema)
                                         : Document::with_extends(from, *document_.schema);
    } catch (const TextError& error) {
      throw InputError(Diagnostic{where, path, error.what()});
    }
    for (std::string& file : part.files) {
      if (std::ranges::count(document_.files, file) == 0) document_.files.push_back(std::move(file));
    }
    return std::move(part.root);
  }

  bool is_in_circle() const {
    return std::any_of(chain_.begin(), chain_.end() - 1, [&](const std::string& earlier) {
      std::error_code ignored;
      return std::filesystem::equivalent(earlier, chain_.back(), ignored);
    });
  }

  std::string chain_text() const {
    std::string text;
    for (const std::string& file : chain_) text += (text.empty() ? "" : " -> ") + file;
    return text;
  }

  Document& document_;
  std::vector<std::string> chain_;  ///< each file has the next as a part
  std::size_t count_ = 0;
  std::size_t values_ = 0;
};

std::string first_step(const std::string& path) { return path.substr(0, path.find_first_of(".[")); }

/// What follows the first step, if a dot does.
std::string later_steps(const std::string& path) {
  const std::size_t end = first_step(path).size();
  return end < path.size() && path[end] == '.' ? path.substr(end + 1) : "";
}

bool has_array(const Json* map, const std::string& name) {
  return map != nullptr && std::ranges::count(map->keys(), name, array_name_in) > 0;
}

/// `path` starts with the name of one of the scenario's parts.
std::string path_in_part(const Json& scenario, const std::string& path, const Location& where) {
  const std::string name = first_step(path);
  const Json* const part = member_at(&scenario, {"model", "parts", name});
  const std::string own = "model.parts." + name;
  std::string rest = later_steps(path);
  const Json* const from = part->find("from");
  if (rest.empty() || from == nullptr) return "model.parts." + path;
  const std::string key = first_step(rest);
  const bool is_long = key == "with" || key == "from";
  if (is_long && !rest.starts_with("from.parameters.")) return own + "." + rest;
  if (is_long) rest = later_steps(rest);
  if (first_step(rest) == "parameters") rest = later_steps(rest);

  // What `with` binds would hide the part's own value.
  const std::string field = first_step(rest);
  const Json* const with = part->find("with");
  const bool is_input = rest == field && has_array(member_at(from, {"model", "inputs"}), field);
  if (is_input || (with != nullptr && (with->find(field) != nullptr || with->find(rest) != nullptr)))
    return own + ".with." + rest;
  if (has_array(from->find("parameters"), field)) return own + ".from.parameters." + rest;
  if (member_at(from, {"model", "parts", field}) != nullptr) return own + ".from." + path_in_part(*from, rest, where);
  if (has_array(member_at(from, {"model", "states"}), field)) return own + ".from.model.states." + rest;
  if (member_at(from, {"model", field}) != nullptr) return own + ".from.model." + rest;
  if (is_long || from->find(field) != nullptr) return own + (is_long ? ".from.parameters." : ".from.") + rest;

  std::vector<std::string> known;
  for (const Json* map : {from->find("parameters"), member_at(from, {"model", "states"}), from->find("model")}) {
    if (map != nullptr) std::ranges::transform(map->keys(), std::back_inserter(known), array_name_in);
  }
  throw InputError(Diagnostic{where, "",
                              fmt::format("{} is not a parameter, a state or a key of the part {}{}", quote(field),
                                          quote(name), suggestion(field, known))});
}

}  // namespace

FieldSchema parts_field(FieldSchemas (*scenario_keys)()) {
  FieldSchema from = field::one_of("from", {field::file("", ""), field::object("", scenario_keys, "")},
                                   "A scenario file of equations, or such an object.")
                         .required();
  from.common_name = "scenario";
  const FieldSchema with = field::map(
      "with", values_field(), "Its parameters and inputs, bound to expressions of this model, which may vary in time.");
  return field::map("parts", field::object("", {from, with}, ""),
                    "Other models inside this one. Their states, definitions and events appear as PART.NAME.");
}

FieldSchemas part_scenario_keys(FieldSchema model) {
  return {field::text("$schema", ""),
          field::whole("version", "").between(1, 1),
          field::text("title", ""),
          field::text("description", ""),
          parameters_field(),
          functions_field(),
          tables_field(),
          field::tagged("model", "type", {std::move(model)}, "What is simulated.").required()};
}

void load_parts(Document& document) {
  if (member_at(&document.root, {"model", "parts"}) != nullptr) PartLoader(document).load_all(document.root, "", 0);
}

std::string path_into_parts(const Document& document, const std::string& path, const Location& where) {
  const Json& root = document.root;
  const auto starts_with_part = [&](const std::string& rest) {
    return member_at(&root, {"model", "parts", first_step(rest)}) != nullptr && !later_steps(rest).empty();
  };
  const std::string start = first_step(path);
  const bool is_taken = document.schema->child(start) != nullptr || member_at(&root, {"model", start}) != nullptr;
  if (!is_taken && starts_with_part(path)) return path_in_part(root, path, where);

  // As in parts.first.tau, parameters.first.tau and model.states.first.y.
  const std::string in_model = start == "model" ? later_steps(path) : path;
  const std::string section = first_step(in_model);
  const std::string rest = later_steps(in_model);
  if (!starts_with_part(rest)) return path;
  if (section == "parts" || section == "parameters") return path_in_part(root, rest, where);
  return section == "states" ? path_in_part(root, first_step(rest) + ".states." + later_steps(rest), where) : path;
}

}  // namespace simrun::scenario
