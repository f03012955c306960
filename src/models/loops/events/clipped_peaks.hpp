#pragma once

#include "models/loops/loop_bodies.hpp"

namespace simrun::models::loops {

/// True for max(c, g) where c is steady and g has a peak, as in max(0, 1 - abs(x)), and for min(c, g) where g has a
/// valley. Such a term is flat on both sides of a pulse, so the control of the error may never see it.
/// A clamp and a limiter such as minmod are monotone in each value that they read, and do not count.
bool is_clipped_peak(LoopBodies& bodies, Expr corner);

}  // namespace simrun::models::loops
