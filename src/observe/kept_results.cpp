#include "observe/kept_results.hpp"

#include <algorithm>

#include "core/sorted_set.hpp"
#include "core/text.hpp"
#include "scenario/arrays/array_key.hpp"

namespace simrun::observe {
namespace {

/// `name` itself, and the results that have indices or further words after it, as spike[3].count has after spike.
std::vector<std::size_t> results_under(const std::string& name, const std::vector<OutputVariable>& results) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& other = results[i].name;
    if (other.starts_with(name) && (other == name || other[name.size()] == '[' || other[name.size()] == '.'))
      positions.push_back(i);
  }
  return positions;
}

}  // namespace

std::optional<std::vector<std::size_t>> read_kept_results(BuildContext& reader, const ConfigNode& list,
                                                          const std::vector<OutputVariable>& results) {
  if (!list) return std::nullopt;
  NameSelector picker(reader, names_of(results), "result");
  std::vector<std::size_t> kept;
  for (const ConfigNode& item : list.items()) {
    reader.diagnostics.attempt([&] {
      const std::string array = array_name_in(item.text());
      const bool is_column = results_under(array, results).empty() && !results_under("final." + array, results).empty();
      const std::string name = (is_column ? "final." : "") + item.text();
      std::vector<std::size_t> positions = results_under(name, results);
      if (positions.empty()) positions = picker.pick(item, name);
      kept.insert(kept.end(), positions.begin(), positions.end());
    });
  }
  sort_and_drop_repeats(kept);
  return kept;
}

}  // namespace simrun::observe
