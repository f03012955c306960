#include "scenario/json/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/json/json_reader.hpp"
#include "scenario/json/overrides.hpp"
#include "scenario/parts/part_files.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

constexpr double newest_version = 1;

std::string read_or_fail(const std::string& path, const Location& named_at, const std::string& key) {
  try {
    return read_text_file(path);
  } catch (const TextError& error) {
    throw InputError(Diagnostic{named_at, key, error.what()});
  }
}

/// A later version may mean anything, so it is refused before any other key is looked at.
void check_outline(const Json& json) {
  if (!json.is(Json::Type::object)) {
    throw InputError(Diagnostic{json.location, "", "a scenario is an object, in { }, but this is " + describe(json)});
  }
  const Json* version = json.find("version");
  if (version == nullptr) return;
  const double number = version->is(Json::Type::string) ? parse_number(version->text()).value_or(0) : version->number();
  if (number <= newest_version) return;
  throw InputError(
      Diagnostic{version->location, "version",
                 fmt::format("this scenario is version {}, and this simrun reads version {}; use a newer simrun",
                             number, newest_version)});
}

Json with_bases(Json json, Document& document) {
  check_outline(json);
  const Json* extends = json.find("extends");
  if (extends == nullptr) return json;
  const auto fail = [&](const std::string& message) {
    throw InputError(Diagnostic{extends->location, "extends", message});
  };
  if (!extends->is(Json::Type::string)) fail("expected the name of a file, found " + describe(*extends));
  const std::string path = path_relative_to(extends->location, extends->text());
  for (const std::string& earlier : document.files) {
    std::error_code ignored;
    if (std::filesystem::equivalent(earlier, path, ignored))
      fail("these files extend each other in a circle: " + listed(document.files));
  }
  if (document.files.size() > limits::extends_chain)
    fail(fmt::format("the chain is longer than the limit of {} files", limits::extends_chain));
  document.files.push_back(path);
  Json base = with_bases(parse_json(read_or_fail(path, extends->location, "extends"), path), document);
  json.erase("extends");
  base.location = json.location;
  merge(base, std::move(json), *document.schema, document.warnings);
  return base;
}

/// A scenario that runs an SBML model as it stands.
std::string scenario_for_sbml(const std::string& text, const std::string& path) {
  const bool is_file = std::filesystem::is_regular_file(path) && path != "-";
  return fmt::format(R"({{"model": {{"type": "sbml", "{}": {}}}}})", is_file ? "file" : "xml",
                     json_string(is_file ? std::filesystem::path(path).filename().string() : text));
}

}  // namespace

Document Document::load(const std::string& path, const FieldSchema& schema) {
  const std::string text = read_or_fail(path, {}, "");
  const bool is_sbml = trimmed(text).starts_with('<') && text.find("sbml") != std::string::npos;
  return parse(is_sbml ? scenario_for_sbml(text, path) : text, path == "-" ? "<stdin>" : path, schema);
}

Document Document::parse(const std::string& text, const std::string& name, const FieldSchema& schema) {
  Document document = with_extends(parse_json(decode_text(text), name), schema, {name});
  load_parts(document);
  return document;
}

Document Document::load_without_parts(const std::string& path, const FieldSchema& schema) {
  return with_extends(parse_json(read_text_file(path), path), schema, {path});
}

Document Document::with_extends(Json json, const FieldSchema& schema, std::vector<std::string> files) {
  Document document;
  document.schema = &schema;
  document.files = std::move(files);
  document.root = with_bases(std::move(json), document);
  return document;
}

void Document::set(const std::string& path, const std::string& value) {
  const std::string origin = "--set";
  Json json;
  try {
    json = parse_json(value, origin, false);
  } catch (const InputError&) {
    if (value.starts_with('{') || value.starts_with('[')) throw;
    json = Json(value);
    json.location = {std::make_shared<const std::string>(origin)};
  }
  set(path, std::move(json));
}

std::string Document::set(const std::string& path, Json value) {
  const bool removes = value.is(Json::Type::null);
  const std::string long_path = path_into_parts(*this, path, value.location);
  std::string full_path = set_at_path(root, *schema, long_path, std::move(value), warnings);
  load_parts(*this);
  const std::string prefix = "parameters.";
  if (!full_path.starts_with(prefix) || removes) return full_path;
  const std::string name = full_path.substr(prefix.size());
  if (std::ranges::find(set_parameters, name) == set_parameters.end()) set_parameters.push_back(name);
  return full_path;
}

}  // namespace simrun::scenario
