#include "expr/parse/subscripts.hpp"

#include <algorithm>
#include <charconv>

namespace simrun::expr {

Subscripts Subscripts::then(std::int32_t index) const {
  Subscripts longer = *this;
  longer.at.at(longer.rank++) = index;
  return longer;
}

std::size_t SubscriptsHash::operator()(Subscripts subscripts) const {
  // A row's elements get neighbouring buckets. Rows are scattered, since at a fixed distance they could pile up.
  std::uint64_t hash = 0;
  for (std::size_t k = 0; k < subscripts.rank; ++k) {
    hash *= 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 32U) + static_cast<std::uint32_t>(subscripts.at[k]);
  }
  return hash;
}

const char* index_count_text(std::size_t rank) {
  return std::array{"no index", "one index", "two indices", "three indices"}.at(rank);
}

std::string element_name(std::string_view array, Subscripts subscripts) {
  std::string name(array);
  for (std::size_t k = 0; k < subscripts.rank; ++k)
    name.append("[").append(std::to_string(subscripts.at[k])).append("]");
  return name;
}

std::pair<std::string_view, Subscripts> split_element_name(std::string_view name) {
  const std::string_view array = name.substr(0, name.find('['));
  Subscripts subscripts;
  for (std::string_view rest = name.substr(array.size()); !rest.empty();) {
    const std::size_t close = rest.find(']');
    if (rest.front() != '[' || close == std::string_view::npos || subscripts.rank == Subscripts::max) return {name, {}};
    std::int32_t index = 0;
    const auto [end, error] = std::from_chars(&rest[1], &rest[close], index);
    if (error != std::errc{} || end != &rest[close]) return {name, {}};
    subscripts = subscripts.then(index);
    rest.remove_prefix(close + 1);
  }
  return {array, subscripts};
}

}  // namespace simrun::expr
