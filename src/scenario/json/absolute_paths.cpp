#include "scenario/json/absolute_paths.hpp"

#include <filesystem>
#include <vector>

#include "scenario/schema/config_node.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

Json with_absolute_names(const ConfigNode& entry) {
  const FieldSchema& form = entry.form();
  if (form.is_file_name && entry.text() != "-")
    return Json(std::filesystem::absolute(path_relative_to(entry.location(), entry.text())).string());
  Json json = entry.json();
  const bool holds_fields = form.kind == FieldSchema::Kind::list || form.kind == FieldSchema::Kind::map ||
                            form.kind == FieldSchema::Kind::object;
  const std::vector<ConfigNode> items =
      form.kind == FieldSchema::Kind::list ? entry.items() : std::vector<ConfigNode>{};
  for (std::size_t i = 0; holds_fields && i < json.items().size(); ++i) {
    const ConfigNode item = items.empty() ? entry[json.keys()[i]] : items[i];
    if (item.given()) json.item(i) = with_absolute_names(item);
  }
  return json;
}

}  // namespace

std::string portable_text(const Document& document) {
  return to_text(with_absolute_names(ConfigNode(document.root, *document.schema)));
}

}  // namespace simrun::scenario
