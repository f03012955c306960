#pragma once

#include <cstdint>
#include <vector>

#include "ode/sensitivity/checkpoint_replay.hpp"

namespace simrun::ode::sensitivity {

/// A number that is read off a run.
struct OutputFunctional {
  enum class Kind : std::uint8_t {
    constant,
    at_end,
    at_time,       ///< a fixed time, after that instant's events
    before_time,   ///< or before them
    extreme,       ///< the subject has its highest or lowest `value` at `time`
    extreme_time,  ///< that time itself
    instant_time,  ///< the time of the instant at `time`
    first_firing,
    last_firing,
  };

  Kind kind = Kind::constant;
  Expr subject{};
  double time = 0;
  double value = 0;
  std::size_t event = 0;
  bool is_at_edge = false;  ///< an extreme lies at an end of its window
};

/// z[to] += factor*z[from], or where the two are one, z[to] = 0.
struct ElementaryUpdate {
  std::uint32_t to;
  std::uint32_t from;
  double factor;
};

/// A part of a stretch, which comes after the links before `after_links`.
struct ContinuousSegment {
  std::size_t after_links;
  std::size_t stretch;
  double from;
  double to;
};

/// How small changes of the parameters pass through a run to its probes, as linear steps on one vector. The forward
/// method takes them in order, and the adjoint method takes their transposes in reverse.
///
/// Between instants the vector holds the states' changes at a fixed time. Inside one it holds the change of the
/// instant's time, and the states' changes as they move with it.
struct LinearTape {
  /// Throws `NotDifferentiable`. The outputs are the probes, and then `more` for the caller to link.
  LinearTape(CheckpointReplay& replay, const std::vector<OutputFunctional>& probes, std::size_t more);

  /// Adds row k of `slopes` to a slot. `values` is what its kernel gave.
  void add_row(std::uint32_t to, const SparseJacobianKernel& slopes, std::size_t k, const std::vector<double>& values,
               double factor = 1);
  std::uint32_t output(std::size_t k) const { return first_output + static_cast<std::uint32_t>(k); }

  std::uint32_t first_output;
  std::uint32_t size;
  std::vector<ElementaryUpdate> links;
  std::vector<ContinuousSegment> legs;
  /// For each parameter, whether it would part two things that happen at one instant. Its derivatives are then void.
  std::vector<bool> parts_instant;
  /// For each parameter that moves a scheduled instant, a change that is about as long as what happens there.
  /// Infinite for the others.
  std::vector<double> time_scales;
};

/// An expression with the switches that a regime has held on their pieces, and any others left free.
Expr held_as_in(const CompiledMode& compiled_mode, Expr expression);
/// True if the regime has all the expression's switches.
bool is_followed_by(const CompiledMode& compiled_mode, Expr expression);

}  // namespace simrun::ode::sensitivity
