#pragma once

#include "models/bodies/body_model.hpp"
#include "models/bodies/frames.hpp"

namespace simrun {

/// The rows that the figures draw.
FramePlan plan_trace(const World& world);

void illustrate_bodies(const World& world, const Mechanics& mechanics, plot::Gallery& gallery);

}  // namespace simrun
