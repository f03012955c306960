#include "scenario/arrays/array_key.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"

namespace simrun::scenario {
namespace {

/// Gives each element of `key` one more index.
void add_subscript(BuildContext& reader, const ParsedKey::Subscript& subscript, ArrayKey& key) {
  const auto bound = [&](const ParsedExpr& syntax, Subscripts outer) {
    const TypedExpr term =
        build_term(syntax, reader.graph(), reader.parameters, key.indices_at(outer), key.elements.size());
    try {
      return index_from(term);
    } catch (const TextError& error) {
      throw TextError(error.what(), syntax.items.front().offset);
    }
  };
  const std::size_t offset = subscript.first.items.front().offset;
  if (!subscript.variable.empty() && std::ranges::count(key.variables, subscript.variable) > 0)
    throw TextError(quote(subscript.variable) + " is already an index here; choose another name", offset);
  std::vector<Subscripts> longer;
  for (const Subscripts outer : key.elements) {
    const std::int32_t first = bound(subscript.first, outer);
    const std::int32_t last = subscript.last ? bound(*subscript.last, outer) : first;
    if (static_cast<double>(longer.size()) + 1.0 + last - first > limits::array_elements) {
      throw TextError(
          fmt::format("this key has more than {} elements, which is the limit", rounded_text(limits::array_elements)),
          offset);
    }
    for (std::int32_t index = first; index <= last; ++index) longer.push_back(outer.then(index));
  }
  key.elements = std::move(longer);
  key.variables.at(key.rank++) = subscript.variable;
  key.has_range = key.has_range || subscript.last.has_value();
}

}  // namespace

std::string array_name_in(const std::string& key) {
  const std::size_t bracket = key.find('[');
  const std::string_view name = trimmed(std::string_view(key).substr(0, bracket));
  return bracket == std::string::npos || name.empty() ? key : std::string(name);
}

ArrayKey::ArrayKey(BuildContext& reader, const ConfigNode& entry, const std::string& text)
    : name(array_name_in(text)), elements(1) {
  if (name == text) return;  // which may start with a bracket, as a concentration does
  try {
    for (const ParsedKey::Subscript& subscript : parse_key(text).subscripts) add_subscript(reader, subscript, *this);
  } catch (const TextError& error) {
    throw InputError(Diagnostic{entry.location(), entry.path(), error.what(), plain_symbols(text), error.offset()});
  }
}

std::array<IndexValue, Subscripts::max> ArrayKey::indices_at(Subscripts subscripts) const {
  std::array<IndexValue, Subscripts::max> indices;
  for (std::size_t k = 0; k < indices.size(); ++k) indices[k] = {variables[k], static_cast<double>(subscripts.at[k])};
  return indices;
}

std::vector<std::string> names_in_key(const std::string& key) {
  std::vector<std::string> names;
  if (key.find('[') == std::string::npos) return names;
  const auto add_names = [&](const ParsedExpr& syntax) {
    for (const PostfixOp& item : syntax.items) {
      if (item.kind == PostfixOp::Kind::name || item.kind == PostfixOp::Kind::indexed) names.push_back(item.word);
    }
  };
  try {
    for (const ParsedKey::Subscript& subscript : parse_key(key).subscripts) {
      add_names(subscript.first);
      if (subscript.last) add_names(*subscript.last);
    }
  } catch (const TextError&) {
    return {};  // reading the key reports it
  }
  return names;
}

NameSelector::NameSelector(BuildContext& reader, std::vector<std::string> names, std::string noun)
    : reader_(reader), names_(std::move(names)), noun_(std::move(noun)) {}

const NameSelector::Array& NameSelector::array_called(const ConfigNode& entry, const std::string& name,
                                                      const std::string& text) {
  for (std::size_t i = arrays_.empty() ? 0 : names_.size(); i < names_.size(); ++i) {
    const auto [array, subscripts] = split_element_name(names_[i]);
    Array& elements = arrays_[std::string(array)];
    elements.emplace_hint(elements.end(), subscripts, i);
  }
  if (const auto found = arrays_.find(name); found != arrays_.end()) return found->second;
  std::vector<std::string> known;
  for (const std::string& each : names_) {
    const std::string_view array = split_element_name(each).first;
    if (known.empty() || known.back() != array) known.emplace_back(array);
  }
  entry.fail(fmt::format("there is no {} {}{}", noun_, quote(text), suggestion(name, known)));
}

std::vector<std::size_t> NameSelector::pick(const ConfigNode& entry, const std::string& text) {
  const Array& array = array_called(entry, array_name_in(text), text);
  const ArrayKey key(reader_, entry, text);
  std::vector<std::size_t> positions;
  if (key.rank == 0) {
    // A table of bodies has the column x beside x[0], x[1] and so on.
    if (array.begin()->first.rank == 0) return {array.begin()->second};
    for (const auto& element : array) positions.push_back(element.second);
    return positions;
  }
  for (const Subscripts subscripts : key.elements) {
    const auto found = array.find(subscripts);
    if (found != array.end()) {
      positions.push_back(found->second);
      continue;
    }
    const std::string extent =
        array.rbegin()->first.rank == 0
            ? "is not an array"
            : fmt::format("runs from {} to {}", names_[array.upper_bound({})->second], names_[array.rbegin()->second]);
    entry.fail(
        fmt::format("there is no {} {}; {} {}", noun_, quote(element_name(key.name, subscripts)), key.name, extent));
  }
  if (positions.empty()) entry.fail("the range of " + quote(text) + " is empty; a range is written first..last");
  return positions;
}

}  // namespace simrun::scenario
