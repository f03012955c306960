#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "sim/model.hpp"

namespace simrun::sim {

/// Runs of one model that differ only in their parameters and random keys, and write no tables.
struct RunSeries {
  std::size_t count;
  /// The setup of run k, which is to fill in this report.
  std::function<RunSetup(std::size_t, RunResults&)> setup;
  /// Takes the report of run k, which has the reason if it failed. Runs end in any order.
  std::function<void(std::size_t, RunResults&)> finished;
  /// Called now and then. It may throw to end the work.
  std::function<void()> poll;
};

/// How many runs go on at a time.
std::size_t interleaved_run_count(const Method& method);

/// Makes ordinary runs, several at a time, of a model whose `LanePlan` has no obstacle. Each run goes on until its
/// solver needs a call of a method's machine code; the calls are made together in SIMD lanes; and each solver carries
/// on from there. So step control, events and measures are those of a run alone. Returns how many steps the lanes took.
std::uint64_t run_interleaved(const Model& model, const RunSeries& series);

}  // namespace simrun::sim
