#include "sim/listed_results.hpp"

#include <cmath>
#include <utility>

#include "observe/element_range.hpp"

namespace simrun::sim {
namespace {

void list_elements(const Execution& execution, const WholeArray& array, std::size_t max_values, ListedResults& list) {
  const ElementRange& range = *array.elements;
  const std::span named = std::span(execution.results().values).subspan(array.first_column, array.column_count);
  const std::size_t before = list.values.size();
  ElementSpeller names("final." + range.array, range.box, "");
  std::size_t offset = 0;
  for (std::size_t count = 0; offset < range.size() && count < max_values; ++offset) {
    const double value = execution.element_values()[range.start + offset];
    count += std::isfinite(value) ? 1 : 0;
    list.values.push_back(
        {std::string(names.next()), std::isfinite(value) ? std::optional(value) : std::nullopt, named.front().unit});
  }
  for (const Result& result : named) {
    if (range.box.offset_of(split_element_name(result.name).second) >= offset) list.values.push_back(result);
  }
  list.left_out += range.size() - (list.values.size() - before);
}

}  // namespace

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
