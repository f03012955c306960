#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "core/math/simd.hpp"
#include "sim/model.hpp"

namespace simrun::sim {

/// Runs of one model that differ only in their parameters and random keys.
struct RunSeries {
  struct Member {
    RandomKey key;
    std::span<const double> parameters;
    Sink* table;  ///< null if no rows are wanted
  };

  std::size_t count;
  std::function<Member(std::size_t)> member;
  /// Takes the report of run k, which has the reason if it failed. Runs end in any order.
  std::function<void(std::size_t, RunResults&)> finished;
  /// Called now and then. It may throw to end the work.
  std::function<void()> poll;
};

/// How many runs go on at a time.
constexpr std::size_t interleaved_run_count = 4 * lane_count;

/// Makes ordinary runs, several at a time, of a model whose `LanePlan` has no obstacle. They take their uneventful
/// steps together in SIMD lanes, and each leaves its lane for any step that its solver must see. So step control,
/// events and measures are those of a run alone. Returns how many steps the lanes took.
std::uint64_t run_interleaved(const Model& model, const RunSeries& series);

}  // namespace simrun::sim
