#pragma once

#include <cstddef>
#include <vector>

#include "scenario/build_context.hpp"

namespace simrun::scenario {

/// A list or a matrix from a data file. Each number is a parameter of the graph, in SI.
struct DataArray {
  std::vector<TypedExpr> values;  ///< row by row
  std::size_t row_length = 0;     ///< 0 for a list
};

FieldSchema data_array_field();

/// The `column` of the entry's `file`, or else all its numbers: a list if they are one row or one column.
DataArray read_data_array(BuildContext& reader, const ConfigNode& entry);

}  // namespace simrun::scenario
