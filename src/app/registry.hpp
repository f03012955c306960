#pragma once

#include "run/plan.hpp"

namespace simrun {

const Registry& registry();

}  // namespace simrun
