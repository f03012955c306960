#pragma once

#include <cstddef>
#include <vector>

#include "scenario/reader.hpp"

namespace simrun {

/// A list or a matrix from a data file. Each number is a parameter of the graph, in SI.
struct DataArray {
  std::vector<Term> values;    ///< row by row
  std::size_t row_length = 0;  ///< 0 for a list
};

Field data_array_field();

/// The `column` of the entry's `file`, or else all its numbers: a list if they are one row or one column.
DataArray read_data_array(Reader& reader, const Entry& entry);

}  // namespace simrun
