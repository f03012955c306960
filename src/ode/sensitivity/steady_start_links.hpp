#pragma once

#include "ode/sensitivity/linear_tape.hpp"

namespace simrun::ode::sensitivity {

/// If the run starts from a steady state, gives the states its derivatives in place of those of the written values.
void link_steady_start(const CheckpointReplay& replay, LinearTape& tape);

}  // namespace simrun::ode::sensitivity
