#include "study/designs/design.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace simrun::study {

std::vector<ProbePoint> Design::samples(Point origin, const ModelCache& model_cache) const {
  std::vector<ProbePoint> all;
  for (std::uint64_t member = 0; member < std::min<std::uint64_t>(count, 16); ++member) {
    all.push_back({{origin.begin(), origin.end()}});
    set_point(member, all.back().point, model_cache);
  }
  return all;
}

std::string shown(const Results& results, const std::string& name, int digits) {
  const auto found = std::ranges::find(results.values, name, &Result::name);
  if (found == results.values.end() || !found->value) return "none";
  return std::string(trimmed(rounded_text(found->value.value_or(0), digits) + " " + found->unit));
}

std::span<const KeyResult> first_few(const std::vector<KeyResult>& key_results) {
  return std::span(key_results).first(std::min<std::size_t>(key_results.size(), 4));
}

}  // namespace simrun::study
