#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

#include "ode/system.hpp"

namespace simrun::ode {

/// Gives `delay` its meaning in a system, and adds to that system's delays.
class DelayBuilder {
 public:
  DelayBuilder(System& system, Expr start_time) : system_(&system), start_time_(start_time) {}

  /// What `subject` was a time `lag` ago. Before the start, that is what it was at the start.
  Expr operator()(Expr subject, double lag);

 private:
  Expr delayed_state(std::uint32_t state, double lag);

  System* system_;
  Expr start_time_;
  std::map<std::pair<std::uint32_t, double>, Expr> made_;
  std::unordered_map<NodeId, std::size_t> by_handle_;
};

}  // namespace simrun::ode
