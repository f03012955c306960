#include "cli/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "api/model_file.hpp"
#include "api/registry.hpp"
#include "core/text.hpp"
#include "output/output_file.hpp"
#include "scenario/schema/distributions.hpp"
#include "scenario/schema/schema_export.hpp"

namespace simrun::cli {
namespace {

const FieldSchema& top_level(const std::string& key) { return *registry().schema.child(key); }

std::string listing() {
  std::string text;
  for (const auto& [title, key] : {std::pair{"Models", "model"}, {"Integrators", "integrator"}}) {
    text += fmt::format("{}:\n", title);
    for (const FieldSchema& form : top_level(key).children) text += fmt::format("  {:<21}{}\n", form.name, form.help);
    text += "\n";
  }
  return text + "'simrun describe NAME' explains one, and 'simrun new MODEL' prints a scenario to start from.\n";
}

std::string starter(const std::string& name) {
  const FieldSchema* form = top_level("model").form_of(Json(name));
  if (form == nullptr)
    throw Error(Error::Kind::invalid_input,
                "there is no model " + quote(name) + suggestion(name, names_of(top_level("model").children)));
  const std::string& stop =
      registry().models[static_cast<std::size_t>(form - top_level("model").children.begin())].sample_stop;
  return fmt::format(
      "// {0}\n// 'simrun describe {1}' lists every key.\n{{\n  \"model\": {{\n    \"type\": \"{1}\",\n{2}  "
      "}},\n{3}}}\n",
      form->help, form->name, starter_members(*form, 4), stop.empty() ? "" : R"(  "time": {"stop": )" + stop + "},\n");
}

/// Each name with its unit, in wrapped lines.
std::string names_and_units(const std::string& title, std::span<const OutputVariable> all) {
  constexpr std::size_t width = 100;
  std::string text;
  for (const OutputVariable& named : all) {
    const auto& dimension = named.term.dimension;
    const bool has_unit = dimension && *dimension != dimensions::none;
    const std::string item = named.name + (has_unit ? " [" + si_unit(*dimension) + "]" : "");
    text += text.empty() ? title + ":\n " : ",";
    if (text.size() - text.rfind('\n') + item.size() > width) text += "\n ";
    text += " " + item;
  }
  return text.empty() ? text : "\n" + text + "\n";
}

/// These depend on the scenario, so they are read off the one that `new` prints.
std::string columns_and_results(const std::string& model) {
  const CompiledScenario compiled(Document::parse(starter(model), model, registry().schema), registry());
  std::vector<OutputVariable> results = compiled.results;
  std::erase_if(results, [](const OutputVariable& result) { return result.name.starts_with("final."); });
  return names_and_units("Columns of 'simrun new " + model + "'", compiled.model->output_schema().columns) +
         names_and_units("Its results, besides the final values", results);
}

std::string description(const std::string& name) {
  std::vector<std::string> known = names_of(registry().schema.children);
  for (const std::string key : {"model", "integrator"}) {
    if (name == key) return listing();
    if (const FieldSchema* form = top_level(key).form_of(Json(name)))
      return describe_field(*form) + (key == "model" ? columns_and_results(form->name) : "");
    std::ranges::move(names_of(top_level(key).children), std::back_inserter(known));
  }
  if (lowercase(name).starts_with("distribution")) {
    return describe_field(distribution_field("distribution", dimensions::time,
                                             "A plain value, or one of these. They are shown here for a time."));
  }
  if (const FieldSchema* field = registry().schema.child(lowercase(name))) return describe_field(*field);
  if (name.find_first_of("./") != std::string::npos) return describe_model_file(name);
  throw Error(Error::Kind::invalid_input,
              "there is no model, integrator or top-level key " + quote(name) + suggestion(name, known));
}

}  // namespace

void print(const std::string& text) {
  OutputFile out("-");
  out.write(text);
  out.commit();
}

std::string reference_text(const Arguments& arguments) {
  switch (arguments.command) {
    case Arguments::Command::list: return listing();
    case Arguments::Command::describe: return description(arguments.name);
    case Arguments::Command::new_scenario: return starter(arguments.name);
    case Arguments::Command::schema: return to_text(json_schema(registry().schema)) + "\n";
    default: return arguments.name;
  }
}

int check_scenarios(const Arguments& arguments, Console& console) {
  int code = done;
  for (const std::string& file : arguments.files) {
    try {
      const Document document = load_with_overrides(file, arguments);
      const CompiledScenario compiled(document, registry(), nullptr, ArrayOutput::whole);
      for (const Warning& warning : compiled.warnings) console.warning(warning);
      if (arguments.strict && !compiled.warnings.empty()) code = std::max<int>(code, check_failed);
      const std::string folder = file.substr(0, file.rfind('/') + 1);
      if (arguments.resolved) print(to_text(resolved(ConfigNode(document.root, registry().schema), folder)) + "\n");
      if (!arguments.resolved) console.info(printable(file) + ": ok");
    } catch (const InputError& error) {
      console.error(error);
      code = bad_input;
    }
  }
  return code;
}

}  // namespace simrun::cli
