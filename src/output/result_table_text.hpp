#pragma once

#include <functional>
#include <string>

#include "observe/result_table.hpp"
#include "simrun/results.hpp"

namespace simrun::output {

/// The unit that the scenario chose for a result, or empty text.
using ChosenUnit = std::function<std::string(const std::string& result)>;

/// Each line starts with a line break. A unit that is chosen for one result goes for its whole column.
std::string result_table_text(const ResultTable& table, const Results& results,
                              const ChosenUnit& chosen_unit = nullptr);

}  // namespace simrun::output
