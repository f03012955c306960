#pragma once

#include "scenario.hpp"

namespace reference {

// A written scenario in which each event on the clock is triggered as early as it can be, and waits by `after`.
Json with_late_events(Json written, double start);

}  // namespace reference
