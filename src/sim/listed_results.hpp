#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "observe/element_range.hpp"
#include "sim/execution.hpp"

namespace simrun::sim {

enum class ResultChoice : std::uint8_t {
  all,
  kept,  ///< by `output.results`
};

/// Visits the results of a run that has ended, in order. A whole array is one visit, which is given its first element.
void visit_results(const Execution& execution, ResultChoice choice,
                   const std::function<void(const Result&, const WholeArray* array)>& visit);

/// Spells the results of a whole array in order: those of its first element, and then the same for each of the others.
class ElementResults {
 public:
  /// `quote` goes on either side of a name.
  ElementResults(const Execution& execution, const WholeArray& array, const std::string& quote);

  std::span<const double> values() const { return values_; }
  /// The name is good until the next call.
  std::pair<std::string_view, const std::string&> next_name_and_unit();

 private:
  std::span<const double> values_;
  std::span<const Result> first_;
  std::vector<ElementSpeller> names_;
  std::size_t next_ = 0;
};

struct ListedResults {
  std::vector<Result> values;
  std::size_t final_count = 0;  ///< of those, which come first
  std::size_t left_out = 0;     ///< elements
};

/// The same results, with a name for each element. Once an array has given `max_values` that have a value, only those
/// that the scenario names follow.
ListedResults listed_results(const Execution& execution, ResultChoice choice, std::size_t max_values = SIZE_MAX);

}  // namespace simrun::sim
