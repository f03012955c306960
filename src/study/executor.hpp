#pragma once

#include <atomic>
#include <functional>

#include "run/run_options.hpp"
#include "study/design.hpp"

namespace simrun::study {

using Range = MemberRange;

/// All that is needed to run any members of a study.
struct Work {
  /// Empties a batch, and gives it the points of these members.
  void set_up(Batch& batch, std::uint64_t first, std::size_t count) const;

  const Design& design;
  const Experiment& experiment;
  const Workshop& workshop;
  Point origin;
  const Halt& halt;
};

/// Takes finished batches in order. False once it wants no more.
using Deliver = std::function<bool(Batch&)>;

/// Gets members run: on threads, on other machines, or by reading what was found before.
class Executor {
 public:
  virtual ~Executor() = default;
  /// No batch may pass one of the design's pauses.
  virtual void run(const Work& work, Range range, const Deliver& deliver) = 0;
};

class Threads final : public Executor {
 public:
  void run(const Work& work, Range range, const Deliver& deliver) override;
};

/// Cuts a range into batches that take a few milliseconds each, and fit in bounded memory.
class Cutter {
 public:
  Cutter(const Work& work, Range range, std::size_t workers, double seconds_each);

  /// The next batch's members. None at the end.
  Range next();
  /// It may be called while `next` is.
  void learn(const Batch& batch, double seconds);

 private:
  const Work& work_;
  Range left_;
  std::size_t workers_;
  double seconds_each_;
  std::atomic<std::size_t> size_ = 1;
};

/// A batch's time, for `Cutter::learn`.
double seconds_to_run(const Work& work, Batch& batch);

}  // namespace simrun::study
