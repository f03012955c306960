#include "ode/sensitivity/steady_start_links.hpp"

#include "ode/constraints/constraints.hpp"

namespace simrun::ode::sensitivity {

void link_steady_start(const CheckpointReplay& replay, LinearTape& tape) {
  const Linearizer& code = replay.linearizer;
  if (!code.system.steady_start) return;
  const auto sensitivities = code.system.steady_start->sensitivities(replay.parameters, code.parameter_handles);
  if (!sensitivities) throw NotDifferentiable("the steady state is singular, or a slope is infinite there");
  for (std::size_t j = 0; j < sensitivities->size(); ++j) {
    for (std::uint32_t i = 0; i < (*sensitivities)[j].size(); ++i) {
      if (j == 0) tape.updates.push_back({i, i, 0});
      tape.updates.push_back({i, code.slots.parameter(j), (*sensitivities)[j][i]});
    }
  }
}

}  // namespace simrun::ode::sensitivity
