#include "sim/listed_results.hpp"

#include <cmath>
#include <utility>

namespace simrun::sim {
namespace {

void list_elements(const Execution& execution, const WholeArray& array, std::size_t max_values, ListedResults& list) {
  const ElementRange& range = *array.elements;
  const std::span named = std::span(execution.results().values).subspan(array.first_column, array.column_count);
  const std::size_t before = list.values.size();
  ElementResults all(execution, array, "");
  std::size_t offset = 0;
  for (std::size_t count = 0; offset < range.size() && count < max_values; ++offset) {
    const std::span<const double> values = all.values().subspan(offset * array.stride, array.stride);
    count += std::isfinite(values.front()) ? 1 : 0;
    for (const double value : values) {
      const auto [name, unit] = all.next_name_and_unit();
      list.values.push_back({std::string(name), std::isfinite(value) ? std::optional(value) : std::nullopt, unit});
    }
  }
  for (const Result& result : named) {
    const std::string_view element = std::string_view(result.name).substr(0, result.name.rfind(']') + 1);
    if (range.box.offset_of(split_element_name(element).second) >= offset) list.values.push_back(result);
  }
  list.left_out += all.values().size() - (list.values.size() - before);
}

}  // namespace

ElementResults::ElementResults(const Execution& execution, const WholeArray& array, const std::string& quote)
    : values_(execution.element_values().subspan(array.stride * array.elements->start,
                                                 array.stride * array.elements->size())),
      first_(std::span(execution.results().values).subspan(array.first_column, array.stride)) {
  for (const Result& result : first_)
    names_.emplace_back(quote + "final." + array.elements->array, array.elements->box,
                        result.name.substr(result.name.rfind(']') + 1) + quote);
}

std::pair<std::string_view, const std::string&> ElementResults::next_name_and_unit() {
  const std::size_t k = std::exchange(next_, next_ + 1 < names_.size() ? next_ + 1 : 0);
  return {names_[k].next(), first_[k].unit};
}

void visit_results(const Execution& execution, ResultChoice choice,
                   const std::function<void(const Result&, const WholeArray* array)>& visit) {
  const std::vector<Result>& values = execution.results().values;
  const OutputSchema& schema = execution.compiled().model->output_schema();
  const auto& chosen = execution.compiled().kept_results;
  const auto* const kept = choice == ResultChoice::kept && chosen ? &*chosen : nullptr;
  const bool is_narrowed = kept != nullptr;
  for (std::size_t k = 0; k < (is_narrowed ? kept->size() : values.size()); ++k) {
    const std::size_t position = is_narrowed ? (*kept)[k] : k;
    if (position >= values.size()) continue;
    const WholeArray* array = schema.whole_array_of(position);
    if (array != nullptr && is_narrowed && !array->is_kept) array = nullptr;
    if (array == nullptr || position == array->first_column) visit(values[position], array);
  }
}

ListedResults listed_results(const Execution& execution, ResultChoice choice, std::size_t max_values) {
  const std::size_t columns = execution.compiled().model->output_schema().columns.size();
  ListedResults list;
  visit_results(execution, choice, [&](const Result& result, const WholeArray* array) {
    array != nullptr ? list_elements(execution, *array, max_values, list) : list.values.push_back(result);
    if (std::cmp_less(&result - execution.results().values.data(), columns)) list.final_count = list.values.size();
  });
  return list;
}

}  // namespace simrun::sim
