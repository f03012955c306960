#pragma once

#include "random.hpp"
#include "scenario.hpp"

namespace reference {

// A small scenario, full of switches and of round numbers that meet each other.
Scenario generate(Random& random);

}  // namespace reference
