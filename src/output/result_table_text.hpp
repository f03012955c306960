#pragma once

#include <string>

#include "observe/result_table.hpp"
#include "simrun/results.hpp"

namespace simrun::output {

/// Each line starts with a line break.
std::string result_table_text(const ResultTable& table, const Results& results);

}  // namespace simrun::output
