#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "expr/parse/subscript_box.hpp"
#include "observe/sink.hpp"

namespace simrun::observe {

/// All the elements of a large array, which have no names until they are written.
struct ElementRange {
  std::size_t size() const { return box.size(); }
  std::string name_of(std::size_t offset) const { return element_name(array, box.at(offset)); }

  std::string array;
  SubscriptBox box;
  std::size_t start = 0;  ///< of its numbers, among a run's `element_values`
};

/// Spells the elements of a box in order, with the same text on either side of their subscripts.
class ElementSpeller {
 public:
  ElementSpeller(std::string_view before, const SubscriptBox& box, std::string_view after);

  /// Good until the next call.
  std::string_view next();

 private:
  std::string before_;
  SubscriptBox box_;
  std::string after_;
  std::size_t offset_ = 0;
  std::int32_t last_index_;
  std::size_t row_length_ = 0;  ///< of the text before the last index
  std::string text_;
};

/// How many cells of a row a heading stands for.
inline std::size_t cell_count(const ColumnInfo& heading) { return heading.elements ? heading.elements->size() : 1; }

/// A heading for each cell.
std::vector<ColumnInfo> with_each_element(const std::vector<ColumnInfo>& headings);

}  // namespace simrun::observe
