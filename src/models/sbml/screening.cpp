#include "models/sbml/screening.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <pugixml.hpp>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::models::sbml {
namespace {

/// libSBML recurses once for each term of a sum, and for each character of a formula at worst.
constexpr std::size_t max_terms = 10'000;
constexpr std::size_t max_source_files = 1'000;
constexpr double max_merged_elements = 2e6;

std::string_view unprefixed(std::string_view name) { return name.substr(name.find(':') + 1); }

std::string attribute_of(pugi::xml_node node, std::string_view name) {
  for (const pugi::xml_attribute attribute : node.attributes()) {
    if (unprefixed(attribute.name()) == name) return attribute.value();
  }
  return "";
}

std::vector<pugi::xml_node> children_of(pugi::xml_node node, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : node.children()) {
    if (unprefixed(child.name()) == name) found.push_back(child);
  }
  return found;
}

std::vector<pugi::xml_node> listed_in(pugi::xml_node node, std::string_view list, std::string_view name) {
  const std::vector<pugi::xml_node> lists = children_of(node, list);
  return lists.empty() ? lists : children_of(lists.front(), name);
}

/// The text has been decoded, whatever its declaration says. Its lines keep their numbers.
std::string declared_as_utf8(std::string text) {
  const std::size_t start = text.find_first_not_of(" \t\n");
  const std::size_t end = text.find("?>");
  if (start != std::string::npos && text.compare(start, 6, "<?xml ") == 0 && end != std::string::npos) {
    const std::string_view declaration(text.data(), end + 2);
    text.replace(0, declaration.size(), static_cast<std::size_t>(std::ranges::count(declaration, '\n')), '\n');
  }
  return R"(<?xml version="1.0" encoding="UTF-8"?>)" + text;
}

class Screening {
 public:
  Screening(const std::string& text, const std::string& name) {
    files.push_back({name, declared_as_utf8(text)});
    for (std::size_t f = 0; f < files.size(); ++f) screen(f);
    for (const pugi::xml_node model : children_of(root(0), "model")) merged_size(0, model, 0);
  }

  std::vector<SourceFile> files;

 private:
  pugi::xml_node root(std::size_t f) const { return trees_[f].document_element(); }

  Location location_of(std::size_t f, std::ptrdiff_t offset) const {
    const std::string_view before = std::string_view(files[f].text).substr(0, static_cast<std::size_t>(offset));
    return {std::make_shared<const std::string>(files[f].name), 1 + static_cast<int>(std::ranges::count(before, '\n'))};
  }

  [[noreturn]] void fail(std::size_t f, pugi::xml_node node, const std::string& message) const {
    throw InputError(Diagnostic{location_of(f, node.offset_debug()), "", message});
  }

  void screen(std::size_t f) {
    pugi::xml_document& tree = trees_.emplace_back();
    const pugi::xml_parse_result result = tree.load_buffer(
        files[f].text.data(), files[f].text.size(), pugi::parse_default | pugi::parse_doctype, pugi::encoding_utf8);
    if (!result)
      throw InputError(
          Diagnostic{location_of(f, result.offset), "", "this is not XML: " + lowercase(result.description())});
    for (const pugi::xml_node node : tree.children()) {
      if (node.type() == pugi::node_doctype)
        fail(f, node, "SBML has no DOCTYPE, and entities are not expanded; remove it");
    }
    if (unprefixed(root(f).name()) != "sbml")
      fail(f, root(f), "expected an <sbml> element, found " + quote(root(f).name()));
    check_packages(f);
    check_element(f, root(f), 0);
    for (const pugi::xml_node external : externals_of(f)) add_source(f, external);
  }

  std::vector<pugi::xml_node> externals_of(std::size_t f) const {
    return listed_in(root(f), "listOfExternalModelDefinitions", "externalModelDefinition");
  }

  void check_packages(std::size_t f) const {
    for (const pugi::xml_attribute attribute : root(f).attributes()) {
      const std::string_view name = attribute.name();
      if (!name.ends_with(":required") || !attribute.as_bool()) continue;
      const std::string prefix(name.substr(0, name.find(':')));
      // As in http://www.sbml.org/sbml/level3/version1/qual/version1.
      const std::filesystem::path address = root(f).attribute(("xmlns:" + prefix).c_str()).value();
      const std::string package =
          address.string().starts_with("http://www.sbml.org/") ? address.parent_path().filename().string() : prefix;
      if (package == "comp" || package == "l3v2extendedmath") continue;
      if (package == "fbc") refuse_flux_balance(f, root(f));
      fail(f, root(f),
           fmt::format("this model needs the SBML package {}{}, which simrun cannot simulate", quote(package),
                       package == "qual" ? " (qualitative models)" : ""));
    }
  }

  [[noreturn]] void refuse_flux_balance(std::size_t f, pugi::xml_node node) const {
    fail(f, node, "this is a flux balance model (the SBML package 'fbc'), which has no course in time to simulate");
  }

  void check_element(std::size_t f, pugi::xml_node node, std::size_t depth) const {
    const std::string_view name = unprefixed(node.name());
    if (depth > limits::expression_depth)
      fail(f, node, fmt::format("this is nested too deep (the limit is {})", limits::expression_depth));
    if (name == "listOfObjectives" || name == "listOfFluxBounds" || !attribute_of(node, "upperFluxBound").empty())
      refuse_flux_balance(f, node);
    std::size_t terms = 0;
    for (const pugi::xml_node child : node.children()) {
      ++terms;
      if (child.type() == pugi::node_element) check_element(f, child, depth + 1);
    }
    if ((name == "apply" && terms > max_terms) || attribute_of(node, "formula").size() > 2 * max_terms)
      fail(f, node, fmt::format("this formula is too long (the limit is {} terms); split it among rules", max_terms));
  }

  void add_source(std::size_t f, pugi::xml_node external) {
    const std::string source = attribute_of(external, "source");
    std::string name = source;
    if (name.starts_with("file:")) {
      name.erase(0, name.starts_with("file:///") ? 7 : 5);
    }
    if (name.empty() || name == "-" || name.starts_with("//") || name.find(':') < name.find('/'))
      fail(f, external,
           "the source " + quote(source) +
               " is not a file, and nothing is fetched; save it beside the model, and name it here");
    for (std::size_t space = 0; (space = name.find("%20")) != std::string::npos;) name.replace(space, 3, " ");
    name = path_relative_to(location_of(f, 0), name);
    std::error_code ignored;
    const auto known = std::ranges::find_if(
        files, [&](const SourceFile& file) { return std::filesystem::equivalent(file.name, name, ignored); });
    files[f].sources[source] = static_cast<std::size_t>(known - files.begin());
    if (known != files.end()) return;
    if (files.size() == max_source_files)
      fail(f, external, fmt::format("a model may be made of at most {} files", max_source_files));
    try {
      files.push_back({name, declared_as_utf8(read_text_file(name))});
    } catch (const TextError& error) {
      fail(f, external, error.what());
    }
  }

  /// Of the model that `id` names in a file, or the file's main one if it is empty. libSBML reports one that is
  /// missing.
  double size_of_model_called(std::size_t f, const std::string& id, std::size_t depth) {
    std::vector<pugi::xml_node> models = children_of(root(f), "model");
    std::ranges::copy(listed_in(root(f), "listOfModelDefinitions", "modelDefinition"), std::back_inserter(models));
    std::ranges::copy(externals_of(f), std::back_inserter(models));
    for (const pugi::xml_node model : models) {
      if (id.empty() || attribute_of(model, "id") == id) return merged_size(f, model, depth);
    }
    return 0;
  }

  static double element_count(pugi::xml_node node) {
    double count = 1;
    for (const pugi::xml_node child : node.children()) count += element_count(child);
    return count;
  }

  /// The elements of a model, with a copy for each submodel.
  double merged_size(std::size_t f, pugi::xml_node model, std::size_t depth) {
    if (const auto known = sizes_.find(model); known != sizes_.end()) return known->second;
    if (depth > limits::extends_chain) {
      fail(f, model,
           fmt::format("the model {} contains itself, or submodels are nested deeper than the limit of {}",
                       quote(attribute_of(model, "id")), limits::extends_chain));
    }
    if (unprefixed(model.name()) == "externalModelDefinition")
      return size_of_model_called(files[f].sources.at(attribute_of(model, "source")), attribute_of(model, "modelRef"),
                                  depth + 1);
    double size = 0;
    for (const pugi::xml_node submodel : listed_in(model, "listOfSubmodels", "submodel"))
      size += size_of_model_called(f, attribute_of(submodel, "modelRef"), depth + 1);
    if (size > max_merged_elements)
      fail(f, model,
           fmt::format("its submodels have more than {} elements in all, which is the limit",
                       rounded_text(max_merged_elements)));
    return sizes_[model] = size + element_count(model);
  }

  std::deque<pugi::xml_document> trees_;
  std::map<pugi::xml_node, double> sizes_;
};

}  // namespace

std::vector<SourceFile> screened_files(const std::string& text, const std::string& name) {
  return Screening(text, name).files;
}

}  // namespace simrun::models::sbml
