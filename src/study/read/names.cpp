#include "study/read/names.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/limits.hpp"
#include "scenario/arrays/array_key.hpp"

namespace simrun::study {

FieldSchema names_field(std::string key, std::string help) {
  return field::one_of(std::move(key), {field::text("", ""), field::list("", field::text("", ""), "").between(1)},
                       std::move(help));
}

std::vector<ConfigNode> one_or_many(const ConfigNode& entry) {
  return entry.is(Json::Type::array) ? entry.items() : std::vector{entry};
}

std::vector<std::string> paths_in_range(BuildContext& reader, const ConfigNode& entry, const std::string& path) {
  const std::size_t dots = path.find("..");
  const std::size_t open = dots == std::string::npos ? dots : path.rfind('[', dots);
  if (open == std::string::npos) return {path};
  // The indices that follow belong with it, since they may use its variable.
  std::size_t end = open;
  for (int depth = 0; end < path.size() && (depth > 0 || path[end] == '['); ++end) {
    if (path[end] == '[') ++depth;
    if (path[end] == ']') --depth;
  }
  const std::size_t name = path.rfind('.', open) + 1;
  const ArrayKey key(reader, entry, path.substr(name, end - name));
  std::vector<std::string> paths;
  for (const Subscripts& element : key.elements) {
    const std::string one = path.substr(0, name) + element_name(key.name, element) + path.substr(end);
    for (std::string& each : paths_in_range(reader, entry, one)) paths.push_back(std::move(each));
    if (static_cast<double>(paths.size()) > limits::unknowns)
      entry.fail(fmt::format("stands for more than {} paths, which is the limit", limits::unknowns));
  }
  if (paths.empty()) entry.fail("is an empty range");
  return paths;
}

}  // namespace simrun::study
