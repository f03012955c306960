#pragma once

#include <cstdint>

#include "core/namespaces.hpp"

namespace simrun::core {

/// What tells apart quantities of one dimension: a temperature from a difference of two, and hertz from radians a
/// second.
enum class QuantityKind : std::uint8_t {
  unknown,
  scale_temperature,       ///< a point on the Celsius or the Fahrenheit scale
  kelvin_temperature,      ///< in kelvin, and large enough that it is more likely a point than a difference
  temperature_difference,  ///< between two points
  likely_difference,       ///< a point less a `kelvin_temperature`
  temperature_sum,         ///< of two points on a scale, which means nothing until it is halved or one is taken away
  angular,                 ///< counts radians, as rad/s and rpm do
  cyclic,                  ///< counts turns, as Hz does
};

}  // namespace simrun::core
