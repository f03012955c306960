#pragma once

#include <string>

#include "core/random/distribution.hpp"
#include "scenario/build_context.hpp"

namespace simrun::scenario {

/// A plain value, or a distribution of values with the given dimension.
FieldSchema distribution_field(std::string name, std::optional<Dimension> dimension, std::string help);

/// How far from its unit's zero a value is, so that a spread of "2 degC" is 2 K.
double as_difference(double value, const ConfigNode& entry);

Distribution read_distribution(BuildContext& reader, const ConfigNode& entry);

/// One of durations or counts. It is refused if it gives values below 0, unless that is rarer than one in a million.
Distribution read_nonnegative_distribution(BuildContext& reader, const ConfigNode& entry);

}  // namespace simrun::scenario
