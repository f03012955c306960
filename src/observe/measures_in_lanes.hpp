#pragma once

#include <span>

#include "observe/measure.hpp"
#include "ode/batch/traced_step.hpp"
#include "ode/observer.hpp"

/// Which steps a measure can do without, so that its run may take them in a SIMD lane and still give the same bits.
///
///     a maximum:      the subject stays at or below the best so far, or rises throughout, so that more is to come
///     a first time:   the condition is false throughout
///     a last time:    the same, or it is true around the step's end
///     an integral:    the subject keeps one polynomial formula; the lane then adds the step's part itself
namespace simrun::observe {

/// What a lane's test has shown of a step, and so of any part of it.
enum class StepHint : std::uint8_t { none, holds_nothing, improves_throughout };

/// What a measure keeps in its lane.
enum MeasureSlot : std::uint8_t {
  is_window_open = 0,
  step_hint = 1,    ///< a `StepHint` for the last step that was tested
  best_so_far = 2,  ///< of an extreme, negated for a minimum
  area_sum = 2,     ///< of an average, which has the rest too
  area_correction = 3,
  duration_sum = 4,
  duration_correction = 5,
};

/// 0 for a measure that looks only at fixed times.
std::size_t lane_slot_count(const Measure& measure);

/// The condition that a measure with slots can do without a step. They are changed to what they would be after it.
Expr trace_measure(const Measure& measure, const ExprContext& view, const TracedStep& step, std::span<Expr> slots);

}  // namespace simrun::observe
