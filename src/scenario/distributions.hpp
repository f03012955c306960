#pragma once

#include <string>

#include "core/distribution.hpp"
#include "scenario/reader.hpp"

namespace simrun {

/// A plain value, or a distribution of values with the given dimension.
Field distribution_field(std::string name, std::optional<Dimension> dimension, std::string help);

/// How far from its unit's zero a value is, so that a spread of "2 degC" is 2 K.
double as_difference(double value, const Entry& entry);

Distribution read_distribution(Reader& reader, const Entry& entry);

/// One of durations or counts. It is refused if it gives values below 0, unless that is rarer than one in a million.
Distribution read_nonnegative_distribution(Reader& reader, const Entry& entry);

}  // namespace simrun
