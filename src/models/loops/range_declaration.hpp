#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "expr/parse/subscript_box.hpp"
#include "ode/loops/loop.hpp"
#include "scenario/arrays/array_key.hpp"

namespace simrun::models::loops {

/// The model has something that loops cannot do. The message completes "loops do not take ...".
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A range on each axis. An axis that is not in use has the one index 0.
struct IndexBox {
  auto operator<=>(const IndexBox&) const = default;

  std::int64_t last(std::size_t axis) const { return first[axis] + counts[axis] - 1; }
  bool empty() const;
  /// As a real number, which cannot overflow.
  double size() const;
  bool contains(Subscripts element) const;
  /// The position of an element, row by row.
  std::int64_t offset_of(Subscripts element) const;
  Subscripts lowest(std::size_t rank) const;
  Subscripts highest(std::size_t rank) const;
  SubscriptBox subscripts(std::size_t rank) const { return {lowest(rank), highest(rank)}; }
  /// The part before `index` on an axis, and the rest.
  std::array<IndexBox, 2> split(std::size_t axis, std::int64_t index) const;

  AxisNumbers first{};
  AxisNumbers counts{1, 1, 1, 1, 1, 1};
};

IndexBox box_around(Subscripts element);
IndexBox intersection(const IndexBox& a, const IndexBox& b);
/// Calls `visit` for each element of a box, in order.
void for_each_element(const IndexBox& box, std::size_t rank, const std::function<void(Subscripts)>& visit);
/// What is left of `boxes` without `hole`.
std::vector<IndexBox> without(const std::vector<IndexBox>& boxes, const IndexBox& hole);
/// Elements, in order, that fill a box. Throws `Unsupported` if they do not.
IndexBox box_of(const std::string& name, std::span<const Subscripts> elements);

/// An `ArrayKey` that does not list its elements.
struct RangeKey {
  /// Throws `Unsupported` for a range whose ends depend on an earlier index.
  RangeKey(BuildContext& reader, const ConfigNode& source) : RangeKey(reader, source, source.key()) {}
  /// For a key that is written as `text`.
  RangeKey(BuildContext& reader, ConfigNode source, const std::string& text);

  /// True if the entry's expression does.
  bool reads_index() const;
  /// The same range, for another expression.
  RangeKey with_entry(const ConfigNode& other) const;
  /// Adds an axis for one subscript of a key. Throws `TextError`.
  void add_axis(BuildContext& reader, const ParsedKey::Subscript& subscript, const std::string& text);

  ConfigNode entry;
  std::size_t rank = 0;
  bool has_range = false;
  std::array<std::string, Subscripts::max> variables;
  IndexBox box;
};

/// An `ArrayDeclaration` that does not list its elements: the keys of one name, cut into boxes that do not overlap.
struct RangeDeclaration {
  struct Block {
    std::size_t key;
    IndexBox box;
  };

  RangeDeclaration(BuildContext& reader, const std::vector<ConfigNode>& entries);

  /// Throws `Unsupported` unless the blocks fill `bounds`.
  void require_full() const;
  /// Null if no key stands for the element.
  const RangeKey* key_of(Subscripts subscripts) const;

  std::string name;
  std::size_t rank = 0;
  std::vector<RangeKey> keys;
  std::vector<Block> blocks;
  IndexBox bounds;
};

/// Throws the error in an entry's expression as an `InputError`.
[[noreturn]] void fail_in_text(const ConfigNode& entry, const std::string& text, const TextError& error);

}  // namespace simrun::models::loops
