#include "observe/element_range.hpp"

#include <algorithm>
#include <charconv>

namespace simrun::observe {

ElementSpeller::ElementSpeller(std::string_view before, const SubscriptBox& box, std::string_view after)
    : before_(before), box_(box), after_("]" + std::string(after)), last_index_(box.highest.at[box.rank() - 1]) {}

std::string_view ElementSpeller::next() {
  constexpr std::size_t longest_index = 11;
  if (last_index_++ == box_.highest.at[box_.rank() - 1]) {
    Subscripts row = box_.at(offset_);
    last_index_ = row.at[--row.rank];
    text_ = element_name(before_, row) + '[';
    row_length_ = text_.size();
    text_.resize(row_length_ + longest_index + after_.size());
  }
  ++offset_;
  char* const digits = text_.data() + row_length_;
  const char* const end = std::ranges::copy(after_, std::to_chars(digits, digits + longest_index, last_index_).ptr).out;
  return {text_.data(), static_cast<std::size_t>(end - text_.data())};
}

std::vector<ColumnInfo> with_each_element(const std::vector<ColumnInfo>& headings) {
  std::vector<ColumnInfo> all;
  for (const ColumnInfo& heading : headings) {
    if (!heading.elements) {
      all.push_back(heading);
      continue;
    }
    const ElementRange& range = *heading.elements;
    ElementSpeller names(range.array, range.box, std::string_view(heading.name).substr(range.array.size()));
    for (std::size_t k = range.size(); k > 0; --k) all.push_back({std::string(names.next())});
  }
  return all;
}

}  // namespace simrun::observe
