#pragma once

#include <limits>

#include "core/namespaces.hpp"

namespace simrun::core {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double epsilon = std::numeric_limits<double>::epsilon();

}  // namespace simrun::core
