#pragma once

#include <atomic>
#include <functional>

#include "sim/run_options.hpp"
#include "study/designs/design.hpp"

namespace simrun::study {

using MemberRange = MemberRange;

/// All that is needed to run any members of a study.
struct StudyJob {
  /// Empties a batch, and gives it the points of these members.
  void set_up(Batch& batch, std::uint64_t first, std::size_t count) const;

  const Design& design;
  const MemberEvaluator& evaluator;
  const ModelCache& model_cache;
  Point origin;
  const StopToken& stop_token;
};

/// Takes finished batches in order. False once it wants no more.
using BatchConsumer = std::function<bool(Batch&)>;

/// Evaluates a range of members: on threads, on other machines, or from stored records.
class Executor {
 public:
  virtual ~Executor() = default;
  /// No batch may pass one of the design's pauses.
  virtual void run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) = 0;
};

class ThreadExecutor final : public Executor {
 public:
  void run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) override;
};

/// Cuts a range into batches that take a few milliseconds each, and fit in bounded memory.
class BatchPartitioner {
 public:
  BatchPartitioner(const StudyJob& work, MemberRange range, std::size_t workers, double seconds_each);

  /// The next batch's members. None at the end.
  MemberRange next();
  /// It may be called while `next` is.
  void learn(const Batch& batch, double seconds);

 private:
  const StudyJob& work_;
  MemberRange left_;
  std::size_t workers_;
  double seconds_each_;
  std::atomic<std::size_t> size_ = 1;
};

/// A batch's time, for `BatchPartitioner::learn`.
double seconds_to_run(const StudyJob& work, Batch& batch);

}  // namespace simrun::study
