#include "sim/graph/process.hpp"

#include "ode/solver.hpp"

namespace simrun::sim {

DiscreteProcess::DiscreteProcess(const ProcessSetup& setup)
    : setup_(setup), state_(initial_state(setup.system, setup.view, setup.parameters)), next_(state_) {}

bool DiscreteProcess::advance(std::size_t max_steps) {
  for (; max_steps > 0 && !is_done(); --max_steps) {
    next_ = state_;
    find_next(next_);
    if (n_ + 1 >= setup_.observer.next_time_of_interest()) {
      step_ = {n_, n_ + 1, state_.size(), state_.data(), state_.data(), nullptr, 0, true};
      setup_.observer.on_span({now(), this, 0, 1, n_ + 1});
    }
    state_.swap(next_);
    ++n_;
  }
  return !is_done();
}

Stats DiscreteProcess::stats() const {
  Stats stats;
  stats.steps = stats.evaluations = static_cast<std::uint64_t>(n_);
  return stats;
}

}  // namespace simrun::sim
