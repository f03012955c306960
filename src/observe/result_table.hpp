#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::observe {

/// A model's results, laid out for people. The writer picks the units, and leaves out what has nothing to show.
struct ResultTable {
  enum class Kind : std::uint8_t { count, fraction, time, rate };

  struct Column {
    std::string heading;
    Kind kind = Kind::count;
    bool shows_margin = false;  ///< from the result NAME.batch_ci_high
  };

  /// The names of the results whose sum it shows. They need not exist.
  using Cell = std::vector<std::string>;

  struct Row {
    std::string label;
    bool is_part = false;  ///< of the last row that is not; it is indented, and left out if it has only zeros
    std::vector<Cell> cells{};
  };

  std::vector<Column> columns;
  std::vector<Row> rows{};
  std::size_t result_count = 0;  ///< it stands in for this many leading results, and the rest are listed under it
};

}  // namespace simrun::observe
