#pragma once

#include <optional>
#include <vector>

#include "observe/output_schema.hpp"

namespace simrun::observe {

/// The positions of the results that `output.results` lists, in order; nothing if it is absent. An item is a result,
/// an array or a range of them, or a column, which stands for its final value. Errors are recorded.
std::optional<std::vector<std::size_t>> read_kept_results(BuildContext& reader, const ConfigNode& list,
                                                          const std::vector<OutputVariable>& results);

}  // namespace simrun::observe
