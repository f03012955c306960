#include "scenario/portable.hpp"

#include <filesystem>
#include <vector>

#include "scenario/entry.hpp"
#include "scenario/text_file.hpp"

namespace simrun {
namespace {

Json with_absolute_names(const Entry& entry) {
  const Field& form = entry.form();
  if (form.is_file_name && entry.text() != "-")
    return Json(std::filesystem::absolute(path_relative_to(entry.location(), entry.text())).string());
  Json json = entry.json();
  const bool holds_fields =
      form.kind == Field::Kind::list || form.kind == Field::Kind::map || form.kind == Field::Kind::object;
  const std::vector<Entry> items = form.kind == Field::Kind::list ? entry.items() : std::vector<Entry>{};
  for (std::size_t i = 0; holds_fields && i < json.items().size(); ++i) {
    const Entry item = items.empty() ? entry[json.keys()[i]] : items[i];
    if (item.given()) json.item(i) = with_absolute_names(item);
  }
  return json;
}

}  // namespace

std::string portable_text(const Document& document) {
  return to_text(with_absolute_names(Entry(document.root, *document.schema)));
}

}  // namespace simrun
