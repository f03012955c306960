#pragma once

#include <cstddef>

#include "core/namespaces.hpp"

/// Input past one of these is refused. docs/limits.md states them for users.
namespace simrun::core::limits {

constexpr std::size_t file_bytes = std::size_t{256} << 20;
constexpr std::size_t json_depth = 64;
constexpr std::size_t expression_depth = 200;
constexpr std::size_t extends_chain = 32;
constexpr std::size_t text_bytes = 10'000'000;
constexpr std::size_t json_values = 5'000'000;
constexpr std::size_t table_columns = 1'000'000;
constexpr int title_lines = 1'000;
constexpr std::size_t diagnostics = 50;
constexpr std::size_t graph_nodes = 50'000'000;
constexpr double array_elements = 2e6;  ///< of one key that is unrolled, or one data file
constexpr double loop_elements = 5e7;   ///< of the states that loops advance
constexpr double sum_terms = 1e7;       ///< of one expression, over all the elements that it is for
constexpr double array_index = 1e9;
constexpr std::size_t nested_calls = 100'000;  ///< that one call of a user's function may lead to
constexpr std::size_t part_depth = 12;
constexpr std::size_t parts = 10'000;
constexpr std::size_t lag = 10'000;
constexpr std::size_t firings_at_one_instant = 1'000;
constexpr std::size_t sliding_modes = 10'000;
constexpr double unknowns = 1000;
constexpr double jumps = 1e10;
constexpr double customers = 5e6;
constexpr double rows = 1e10;
constexpr std::size_t member_cells = std::size_t{1} << 24;
constexpr std::size_t band_cells = 500'000;
constexpr std::size_t variants = 1000;
constexpr double members = 1e9;
constexpr double threads = 1024;
constexpr double breakpoints_in_a_step = 1e9;

/// By a forecast from those that a fraction of the step has had, once they are enough to go on.
constexpr bool are_too_many_breakpoints(std::size_t passed, double fraction) {
  return passed > 2'000'000 && static_cast<double>(passed) > fraction * breakpoints_in_a_step;
}

}  // namespace simrun::core::limits
