#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "core/namespaces.hpp"

namespace simrun::study {
class Executor;
}  // namespace simrun::study

namespace simrun::sim {

/// The members of a study from `first` up to `end`.
struct MemberRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

/// Options for one run of a compiled scenario, which itself stays constant.
struct RunOptions {
  /// Values for the graph's parameters in place of its own, unless empty. They must outlive the run.
  std::span<const double> parameters{};
  /// The stop token. It is polled after each `advance` and while a study waits, and interrupts the run once true.
  std::function<bool()> stop{};
  /// What runs an ensemble's members; by default, this machine's threads.
  std::shared_ptr<study::Executor> executor{};
  /// The part of an ensemble to run; by default, all of it.
  std::optional<MemberRange> range{};
  /// If true, a study's `advance` returns after a moment even if no member has finished, so that progress can be shown.
  bool returns_on_timeout = false;
};

}  // namespace simrun::sim
