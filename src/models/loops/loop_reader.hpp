#pragma once

#include "sim/model.hpp"

namespace simrun::models::loops {

/// Smaller models stay unrolled. One with switches or roots does for longer, since loops do not locate every corner.
constexpr double min_elements = 2'000;
constexpr double min_rough_elements = 20'000;

/// What decides whether loops are worth their differences from the unrolled model.
struct LoopPolicy {
  double elements = 0;       ///< of the states
  bool is_required = false;  ///< by the scenario, or by its size
  bool wants_derivatives = false;
  double events = 0;  ///< in ranges
};

/// Reads an `equations` model into loops. Throws `Unsupported`; errors are thrown or recorded.
std::unique_ptr<Model> read_as_loops(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy);
/// The same for a `recurrence`.
std::unique_ptr<Model> read_recurrence_as_loops(BuildContext& reader, const ConfigNode& scenario,
                                                const LoopPolicy& policy);

}  // namespace simrun::models::loops
