#include "scenario/parts/flat_scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "scenario/arrays/array_key.hpp"
#include "scenario/parts/part_names.hpp"

namespace simrun::scenario {

class FlatScenario::Flattener {
 public:
  explicit Flattener(FlatScenario& result) : result_(result), root_(result.flat_.root) {}

  void flatten(const ConfigNode& scenario) {
    root_.find("model")->erase("parts");
    PartNames names(scenario, "", nullptr);
    add_parts(scenario, names);
    diagnostics_.throw_if_any();
    const std::set<std::string> varying = varying_parameters(scenario);
    for (Parameter& parameter : parameters_) {
      if (varying.contains(array_name_in(parameter.key))) {
        add_definition(parameter.key, std::move(parameter.value), parameter.path);
      } else {
        add_fixed(std::move(parameter));
      }
    }
    for (PartNames::FixedUse& use : fixed_uses_) {
      use.diagnostic.message =
          fmt::format("this must be fixed, but it reads {}, which 'with' binds to something other than parameters",
                      quote(use.name));
      if (varying.contains(use.name)) diagnostics_.add(use.diagnostic);
    }
    diagnostics_.throw_if_any();
  }

 private:
  struct Parameter {
    std::string key;
    Json value;
    std::string path;
    std::vector<PartNames::FixedUse> uses;
    bool is_bound = false;
    bool is_input = false;
  };

  void add_parts(const ConfigNode& scenario, PartNames& names) {
    for (const ConfigNode& part : scenario["model"]["parts"].items())
      diagnostics_.attempt([&] { add_part(part, names); });
  }

  void add_part(const ConfigNode& part, PartNames& outer) {
    check_user_name(part.key(), part);
    const ConfigNode scenario = part["from"];
    PartNames names(scenario, outer.prefix() + part.key() + ".", &outer);
    std::set<std::string> replaced;
    for (const ConfigNode& binding : part["with"].items()) {
      const bool is_one_element =
          binding.key().find('[') != std::string::npos && binding.key().find("..") == std::string::npos;
      if (!is_one_element) replaced.insert(array_name_in(binding.key()));
    }
    std::vector<ConfigNode> bindings = part["with"].items();
    std::erase_if(bindings, [&](const ConfigNode& binding) { return bind_array(binding, scenario, names, outer); });
    for (const ConfigNode& entry : scenario["parameters"].items()) {
      if (!replaced.contains(array_name_in(entry.key()))) add_parameter(entry, names, names.prefix(), false);
    }
    for (const ConfigNode& binding : bindings)
      diagnostics_.attempt([&] { bind(binding, scenario, names.prefix(), outer); });

    for (const char* key : {"functions", "tables"}) {
      for (const ConfigNode& entry : scenario[key].items()) add_qualified({key}, entry, names);
    }
    for (const std::string& key : scenario["model"].json().keys()) add_section(scenario["model"][key], names, replaced);
    std::ranges::move(std::exchange(names.fixed_uses, {}), std::back_inserter(fixed_uses_));
    add_parts(scenario, names);
  }

  /// Only maps and lists describe a model. Any other key says how to run it alone.
  void add_section(const ConfigNode& section, PartNames& names, const std::set<std::string>& replaced) {
    const std::string& key = section.key();
    if (key == "parts" || !(section.is(Json::Type::object) || section.is(Json::Type::array))) return;
    for (const ConfigNode& entry : section.items()) {
      if (section.is(Json::Type::array)) {
        Json& list = container({"model", key}, Json::Type::array);
        result_.written_paths_[fmt::format("model.{}[{}]", key, list.items().size())] = entry.path();
        list.append(names.qualified(entry, {}, key == "nonnegative"));
      } else if (key != "inputs" || !replaced.contains(entry.key())) {
        add_qualified({"model", key}, entry, names);
      }
    }
  }

  void add_qualified(const std::vector<std::string>& section, const ConfigNode& entry, PartNames& names) {
    auto [key, value] = names.qualified_member(entry, names.prefix());
    // An input's column is found by the name that the part knows it by.
    if (section.back() == "inputs" && entry.has("file") && !entry.has("column")) value.set("column", Json(entry.key()));
    add_member(section, key, std::move(value), entry.path());
  }

  /// True if the binding is the name of an array, which then stands for the part's own.
  static bool bind_array(const ConfigNode& binding, const ConfigNode& scenario, PartNames& names,
                         const PartNames& outer) {
    const std::vector<std::string> read = names_in(binding);
    if (read.size() != 1 || read.front() != plain_symbols(trimmed(binding.json().text()))) return false;
    const auto is_that_array = [&](const ConfigNode& entry) {
      return array_name_in(entry.key()) == binding.key() &&
             (entry.key() != binding.key() || entry.is(Json::Type::array) || entry.is(Json::Type::object));
    };
    if (std::ranges::none_of(scenario["parameters"].items(), is_that_array)) return false;
    names.add_alias(plain_symbols(binding.key()), outer.qualified_name(read.front()));
    return true;
  }

  void bind(const ConfigNode& binding, const ConfigNode& scenario, const std::string& prefix, PartNames& outer) {
    const std::string name = array_name_in(binding.key());
    std::vector<std::string> known;
    for (const ConfigNode& map : {scenario["parameters"], scenario["model"]["inputs"]}) {
      for (const ConfigNode& entry : map.items()) known.push_back(array_name_in(entry.key()));
    }
    if (std::ranges::count(known, name) == 0) {
      const auto& file = scenario.location().file;
      binding.fail(fmt::format("{} is not a parameter or an input of the part {}{}{}", quote(name),
                               quote(prefix.substr(0, prefix.size() - 1)), file ? ", in " + *file : "",
                               suggestion(name, known)));
    }
    add_parameter(binding, outer, prefix, true);
    parameters_.back().is_input = scenario["model"]["inputs"].has(name);
    if (parameters_.back().is_input) return;
    const ConfigNode own = scenario["parameters"][binding.key()];
    const auto quantity = own.is(Json::Type::string) ? parse_quantity(own.json().text()) : std::nullopt;
    if (quantity && std::ranges::none_of(names_in(own),
                                         [&](const std::string& other) { return scenario["parameters"].has(other); }))
      result_.bindings_.push_back({prefix + name, quantity->unit.dimension, binding.diagnostic("")});
  }

  void add_parameter(const ConfigNode& entry, PartNames& names, const std::string& prefix, bool is_bound) {
    std::vector<PartNames::FixedUse> earlier = std::exchange(names.fixed_uses, {});
    auto [key, value] = names.qualified_member(entry, prefix);
    parameters_.push_back({std::move(key), std::move(value), entry.path(),
                           std::exchange(names.fixed_uses, std::move(earlier)), is_bound});
  }

  /// Those that are bound to anything but parameters, and those that read them.
  std::set<std::string> varying_parameters(const ConfigNode& scenario) const {
    std::set<std::string> fixed{"pi", "π"};
    for (const ConfigNode& entry : scenario["parameters"].items())
      fixed.insert(plain_symbols(array_name_in(entry.key())));
    for (const Parameter& parameter : parameters_) {
      if (!parameter.is_input) fixed.insert(plain_symbols(array_name_in(parameter.key)));
    }
    std::multimap<std::string, std::string> readers;
    std::vector<std::string> pending;
    for (const Parameter& parameter : parameters_) {
      for (const PartNames::FixedUse& use : parameter.uses) {
        readers.emplace(use.name, array_name_in(parameter.key));
        if (parameter.is_bound && !fixed.contains(use.name)) pending.push_back(array_name_in(parameter.key));
      }
    }
    std::set<std::string> varying;
    while (!pending.empty()) {
      const std::string name = std::move(pending.back());
      pending.pop_back();
      if (!varying.insert(name).second) continue;
      for (auto [each, end] = readers.equal_range(plain_symbols(name)); each != end; ++each)
        pending.push_back(each->second);
    }
    return varying;
  }

  /// An input stays a column, even if it is bound to a value.
  void add_fixed(Parameter parameter) {
    const std::string key = parameter.is_input ? parameter.key + ".value" : parameter.key;
    Json reference(key);
    reference.location = parameter.value.location;
    reference.is_in_part = true;
    if (parameter.is_input) add_definition(parameter.key, std::move(reference), parameter.path);
    add_member({"parameters"}, key, std::move(parameter.value), parameter.path);
  }

  /// A definition is no list, so each item gets a key.
  void add_definition(const std::string& key, Json value, const std::string& path) {
    if (!value.is(Json::Type::array)) return add_member({"model", "define"}, key, std::move(value), path);
    for (std::size_t i = 0; i < value.items().size(); ++i)
      add_definition(fmt::format("{}[{}]", key, i), std::move(value.item(i)), fmt::format("{}[{}]", path, i));
  }

  Json& container(const std::vector<std::string>& steps, Json::Type type) {
    Json* json = &root_;
    for (const std::string& step : steps)
      json = json->find(step) != nullptr ? json->find(step) : &json->set(step, Json(type));
    return *json;
  }

  void add_member(const std::vector<std::string>& section, const std::string& key, Json value,
                  const std::string& path) {
    Json& map = container(section, Json::Type::object);
    const std::string start = section.size() == 1 ? section.front() + "." : "model." + section.back() + ".";
    const bool is_from_part = result_.written_paths_.contains(start + key);
    if (const Json* other = map.find(key); other != nullptr && !(is_from_part && section.front() == "parameters"))
      diagnostics_.add({other->location, result_.written_path(start + key), quote(key) + " is also given by " + path});
    map.set(key, std::move(value));
    result_.written_paths_[start + key] = path;
    // Each element of a range has a path of its own, which starts with the array's name.
    if (key != array_name_in(key))
      result_.written_paths_.try_emplace(start + array_name_in(key), path.substr(0, path.find('[')));
  }

  FlatScenario& result_;
  Json& root_;
  DiagnosticList diagnostics_;
  std::vector<Parameter> parameters_;
  std::vector<PartNames::FixedUse> fixed_uses_;
};

bool FlatScenario::has_parts(const Document& document) {
  const Json* const model = document.root.find("model");
  return model != nullptr && model->find("parts") != nullptr && document.root.find("study") == nullptr;
}

FlatScenario::FlatScenario(const Document& document) : flat_(document) {
  const ConfigNode scenario(document.root, *document.schema);
  DiagnosticList diagnostics;
  validate(scenario, diagnostics);
  diagnostics.throw_if_any();
  Flattener(*this).flatten(scenario);
}

std::string FlatScenario::written_path(const std::string& path) const {
  for (std::size_t end = path.size(); end != std::string::npos && end > 0; end = path.find_last_of(".[", end - 1)) {
    const auto found = written_paths_.find(path.substr(0, end));
    if (found != written_paths_.end()) return found->second + path.substr(end);
  }
  return path;
}

InputError FlatScenario::as_written(const InputError& error) const {
  std::vector<Diagnostic> diagnostics = error.diagnostics();
  for (Diagnostic& diagnostic : diagnostics) diagnostic.path = written_path(diagnostic.path);
  return InputError(std::move(diagnostics));
}

InputWarning FlatScenario::as_written(InputWarning warning) const {
  const std::string path = written_path(warning.path);
  if (warning.message.starts_with(warning.path)) warning.message.replace(0, warning.path.size(), path);
  warning.path = path;
  return warning;
}

void FlatScenario::check_bindings(const std::unordered_map<std::string, TypedExpr>& terms) const {
  DiagnosticList diagnostics;
  for (Binding binding : bindings_) {
    const auto term = terms.find(terms.contains(binding.diagnostic.path) ? binding.diagnostic.path : binding.name);
    if (term == terms.end() || !term->second.has_units) continue;
    const Dimension found = term->second.dimension.value_or(binding.wanted);
    binding.diagnostic.message =
        fmt::format("the part needs {} here, but this is {}", describe(binding.wanted), describe(found));
    if (found != binding.wanted) diagnostics.add(binding.diagnostic);
  }
  diagnostics.throw_if_any();
}

}  // namespace simrun::scenario
