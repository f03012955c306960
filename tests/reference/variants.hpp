#pragma once

#include "random.hpp"
#include "scenario.hpp"

namespace reference {

// Makes some scenarios rings of coupled cells, and gives some a nonnegative state. The others are left as they are.
Scenario draw_variant(Scenario scenario, Random& random);

}  // namespace reference
