#pragma once

#include <deque>

#include "expr/eval/kernel.hpp"
#include "ode/loops/loop_system.hpp"

/// Loops that are evaluated at single points, so that an event costs only what it touches.
///
/// A slot is something that an event can change: a state, or after those the branch of a switch.
namespace simrun::ode {

/// One output of a loop, as an expression of the model's graph. Its input k is the variable k of the state buffer, and
/// its signals are written out in the time and the small system's mode vector.
struct PointFunction {
  AxisNumbers counts;
  std::vector<Access> inputs;
  Access output;
  Expr value;
  Kernel kernel;
  bool is_local;  ///< it reads no long sum and no delayed value
};

struct LoopPoint {
  std::size_t function = 0;
  AxisNumbers at{};
};

class PointFunctions {
 public:
  /// `signals` has an expression for each signal. Hold the locks of both graphs.
  PointFunctions(const LoopSystem& system, std::span<const Loop> loops, Graph& model_graph, const Exprs& signals,
                 Backend backend = Backend::fastest);

  /// The one point whose output is at `address`.
  LoopPoint find(std::size_t address) const;
  const PointFunction& operator[](std::size_t k) const { return functions_[k]; }
  std::size_t size() const { return functions_.size(); }

 private:
  std::deque<PointFunction> functions_;
};

inline std::size_t address_of(const Access& access, const AxisNumbers& point) {
  return static_cast<std::size_t>(access.address_at(access.position(point)));
}

/// The same input for one point alone, whose indices are then all 0.
inline Access at_point(const Access& access, const AxisNumbers& point) {
  return {access.buffer, access.address_at(access.position(point))};
}

/// True if a loop's input is a state that has a derivative.
inline bool is_moving_state(const LoopSystem& system, const Access& input) {
  return input.buffer == state_array && system.array_of(address_of(input, {})).moves;
}

/// True if a loop's input is a long sum or a delayed value.
bool is_nonlocal(const LoopSystem& system, const Access& input);
std::optional<std::size_t> slot_of(const LoopSystem& system, const Access& input, const AxisNumbers& point);

/// For each slot, the outputs of some functions that read it, in compressed sparse rows.
class ReaderIndex {
 public:
  ReaderIndex(const LoopSystem& system, const PointFunctions& functions);

  std::span<const std::uint32_t> of(std::size_t slot) const {
    if (starts_.empty()) return {};
    return {readers_.data() + starts_[slot], readers_.data() + starts_[slot + 1]};
  }

 private:
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> readers_;
};

/// Calls `visit` with each point of a box.
template <class Visit>
void for_each_point(const AxisNumbers& counts, const Visit& visit) {
  AxisNumbers point{};
  do {
    visit(point);
  } while (next_point(point, counts));
}

}  // namespace simrun::ode
