#include "models/loops/range_declaration.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "scenario/arrays/array_declaration.hpp"

namespace simrun::models::loops {
namespace {

Subscripts corner_at(const AxisNumbers& indices, std::size_t rank) {
  Subscripts corner;
  for (std::size_t axis = 0; axis < rank; ++axis) corner = corner.then(static_cast<std::int32_t>(indices[axis]));
  return corner;
}

IndexBox enclosing(const IndexBox& a, const IndexBox& b) {
  IndexBox both;
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    both.first[axis] = std::min(a.first[axis], b.first[axis]);
    both.counts[axis] = std::max(a.last(axis), b.last(axis)) + 1 - both.first[axis];
  }
  return both;
}

[[noreturn]] void refuse_gaps(const std::string& name) {
  throw Unsupported("an array with gaps or with rows of different lengths, such as " + quote(name));
}

}  // namespace

bool IndexBox::empty() const { return std::ranges::min(counts) <= 0; }

double IndexBox::size() const {
  double product = 1;
  for (const std::int64_t count : counts) product *= static_cast<double>(std::max<std::int64_t>(count, 0));
  return product;
}

bool IndexBox::contains(Subscripts element) const { return !intersection(*this, box_around(element)).empty(); }

std::int64_t IndexBox::offset_of(Subscripts element) const {
  return static_cast<std::int64_t>(subscripts(element.rank).offset_of(element));
}

Subscripts IndexBox::lowest(std::size_t rank) const { return corner_at(first, rank); }
Subscripts IndexBox::highest(std::size_t rank) const { return corner_at({last(0), last(1), last(2)}, rank); }

std::array<IndexBox, 2> IndexBox::split(std::size_t axis, std::int64_t index) const {
  std::array parts{*this, *this};
  parts[0].counts[axis] = index - first[axis];
  parts[1].first[axis] = index;
  parts[1].counts[axis] -= parts[0].counts[axis];
  return parts;
}

IndexBox box_around(Subscripts element) {
  IndexBox box;
  std::ranges::copy(element.at, box.first.begin());
  return box;
}

IndexBox intersection(const IndexBox& a, const IndexBox& b) {
  IndexBox common;
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    common.first[axis] = std::max(a.first[axis], b.first[axis]);
    common.counts[axis] = std::min(a.last(axis), b.last(axis)) + 1 - common.first[axis];
  }
  return common;
}

void for_each_element(const IndexBox& box, std::size_t rank, const std::function<void(Subscripts)>& visit) {
  AxisNumbers point{};
  do {
    Subscripts element = box.lowest(rank);
    for (std::size_t k = 0; k < rank; ++k) element.at[k] += static_cast<std::int32_t>(point[k]);
    visit(element);
  } while (next_point(point, box.counts));
}

std::vector<IndexBox> without(const std::vector<IndexBox>& boxes, const IndexBox& hole) {
  std::vector<IndexBox> left;
  for (IndexBox box : boxes) {
    const IndexBox common = intersection(box, hole);
    if (common.empty()) left.push_back(box);
    for (std::size_t axis = 0; axis < max_axes && !common.empty(); ++axis) {
      const auto [before, rest] = box.split(axis, common.first[axis]);
      const auto [middle, after] = rest.split(axis, common.last(axis) + 1);
      left.insert(left.end(), {before, after});
      box = middle;
    }
  }
  std::erase_if(left, [](const IndexBox& box) { return box.empty(); });
  return left;
}

IndexBox box_of(const std::string& name, std::span<const Subscripts> elements) {
  if (elements.empty()) refuse_gaps(name);
  SubscriptBox ends{elements.front(), elements.front()};
  for (const Subscripts element : elements) {
    for (std::size_t k = 1; k < element.rank; ++k) {
      ends.lowest.at[k] = std::min(ends.lowest.at[k], element.at[k]);
      ends.highest.at[k] = std::max(ends.highest.at[k], element.at[k]);
    }
  }
  ends.highest.at[0] = elements.back().at[0];
  const IndexBox box = enclosing(box_around(ends.lowest), box_around(ends.highest));
  if (box.size() != static_cast<double>(elements.size())) refuse_gaps(name);
  return box;
}

void fail_in_text(const ConfigNode& entry, const std::string& text, const TextError& error) {
  throw InputError(Diagnostic{entry.location(), entry.path(), error.what(), plain_symbols(text), error.offset()});
}

RangeKey::RangeKey(BuildContext& reader, ConfigNode source, const std::string& text) : entry(std::move(source)) {
  if (text.find('[') == std::string::npos) return;
  try {
    for (const ParsedKey::Subscript& subscript : parse_key(text).subscripts) add_axis(reader, subscript, text);
  } catch (const TextError& error) {
    fail_in_text(entry, text, error);
  }
}

bool RangeKey::reads_index() const {
  return std::ranges::any_of(names_in(entry),
                             [&](const std::string& name) { return std::ranges::count(variables, name) > 0; });
}

RangeKey RangeKey::with_entry(const ConfigNode& other) const {
  RangeKey copy = *this;
  copy.entry = other;
  return copy;
}

void RangeKey::add_axis(BuildContext& reader, const ParsedKey::Subscript& subscript, const std::string& text) {
  const auto bound = [&](const ParsedExpr& syntax) {
    for (const PostfixOp& item : syntax.items) {
      if (item.kind == PostfixOp::Kind::name && std::ranges::count(variables, item.word) > 0)
        throw Unsupported("a range whose ends depend on an index, as in " + quote(text));
    }
    return index_from(build_term(syntax, reader.graph(), reader.parameters));
  };
  if (rank == Subscripts::max)
    throw Unsupported("more than three indices in an event and its key, as in " + quote(text));
  if (!subscript.variable.empty() && std::ranges::count(variables, subscript.variable) > 0)
    throw TextError(quote(subscript.variable) + " is already an index here; choose another name", 0);
  box.first[rank] = bound(subscript.first);
  if (subscript.last) box.counts[rank] = bound(*subscript.last) + 1 - box.first[rank];
  has_range = has_range || subscript.last.has_value();
  variables.at(rank++) = subscript.variable;
}

RangeDeclaration::RangeDeclaration(BuildContext& reader, const std::vector<ConfigNode>& entries)
    : name(array_name_in(entries.front().key())) {
  constexpr std::size_t max_keys = 1000;
  if (entries.size() > max_keys) throw Unsupported("more than 1000 keys for one array");
  for (const ConfigNode& entry : entries) keys.emplace_back(reader, entry);
  rank = keys.front().rank;
  const auto overrides = [&](std::size_t k, std::size_t other) {
    return !keys[k].has_range &&
           single_key_overrides(keys[k].entry, keys[other].entry, keys[other].has_range, k > other);
  };
  for (std::size_t k = 0; k < keys.size(); ++k) {
    if (keys[k].rank != rank)
      keys[k].entry.fail(quote(name) + " has another number of indices at " + entries.front().path());
    std::vector<IndexBox> own(keys[k].box.empty() ? 0 : 1, keys[k].box);
    for (std::size_t other = 0; other < keys.size(); ++other) {
      const IndexBox common = intersection(keys[k].box, keys[other].box);
      if (other == k || common.empty() || overrides(k, other)) continue;
      if (!overrides(other, k)) {
        keys[k].entry.fail(element_name(name, common.lowest(rank)) + " is also given by " + keys[other].entry.path() +
                           "; narrow a range, or remove one of them");
      }
      own = without(own, common);
    }
    for (const IndexBox& box : own) {
      bounds = blocks.empty() ? box : enclosing(bounds, box);
      blocks.push_back({k, box});
    }
  }
}

void RangeDeclaration::require_full() const {
  double size = 0;
  for (const Block& block : blocks) size += block.box.size();
  if (size != bounds.size()) refuse_gaps(name);
}

const RangeKey* RangeDeclaration::key_of(Subscripts subscripts) const {
  const auto block = std::ranges::find_if(blocks, [&](const Block& each) { return each.box.contains(subscripts); });
  return block != blocks.end() ? &keys[block->key] : nullptr;
}

}  // namespace simrun::models::loops
