#include "ode/sensitivity/steady_start_links.hpp"

#include "ode/constraints/constraints.hpp"

namespace simrun::ode::sensitivity {

void link_steady_start(const CheckpointReplay& replay, LinearTape& tape) {
  const Linearizer& code = replay.linearizer;
  if (!code.system.steady_start) return;
  const auto slopes = code.system.steady_start->slopes(replay.parameters, code.parameter_handles);
  if (!slopes) throw NotDifferentiable("the steady state is singular, or a slope is infinite there");
  for (std::size_t j = 0; j < slopes->size(); ++j) {
    for (std::uint32_t i = 0; i < (*slopes)[j].size(); ++i) {
      if (j == 0) tape.links.push_back({i, i, 0});
      tape.links.push_back({i, code.slots.parameter(j), (*slopes)[j][i]});
    }
  }
}

}  // namespace simrun::ode::sensitivity
