#include "study/execution/executor.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/parallel.hpp"
#include "core/stop_check.hpp"

namespace simrun::study {

void StudyJob::set_up(Batch& batch, std::uint64_t first, std::size_t count) const {
  batch.reset(first, count, origin.size(), evaluator.width());
  for (std::size_t i = 0; i < count; ++i) {
    std::ranges::copy(origin, batch.point(i).begin());
    design.set_point(first + i, batch.point(i), model_cache);
  }
}

BatchPartitioner::BatchPartitioner(const StudyJob& work, MemberRange range, std::size_t workers, double seconds_each)
    : work_(work), left_(range), workers_(workers), seconds_each_(seconds_each) {}

MemberRange BatchPartitioner::next() {
  const std::uint64_t grain = work_.evaluator.grain();
  const std::uint64_t per_worker = (left_.end - left_.first + workers_ - 1) / workers_;
  const std::uint64_t size = std::min(per_worker, std::max(grain, size_ / grain * grain));
  const std::uint64_t end = std::min({left_.first + size, left_.end, work_.design.next_pause(left_.first)});
  return {std::exchange(left_.first, end), end};
}

void BatchPartitioner::learn(const Batch& batch, double seconds) {
  constexpr double max_cells = 1U << 16U;
  const auto cells = static_cast<double>(batch.points.size() + batch.results.size() + batch.rows.size());
  const double growth = std::min({4.0, seconds_each_ / (seconds + 1e-9), max_cells / cells});
  size_ = static_cast<std::size_t>(std::max(1.0, growth * static_cast<double>(batch.count)));
}

double seconds_to_run(const StudyJob& work, Batch& batch) {
  const auto start = std::chrono::steady_clock::now();
  const auto throw_if_stopped = [&] {
    work.stop_token.check();
    return false;
  };
  const StopCheck while_members_start(throw_if_stopped);
  work.evaluator.run(batch, work.stop_token);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void ThreadExecutor::run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) {
  // Spare slots let the other threads go on while one member is slow.
  const auto slots =
      static_cast<std::size_t>(std::clamp<std::uint64_t>(range.end - range.first, 1, 8 * thread_count()));
  std::vector<Batch> batches(slots);
  std::vector<MemberRange> cuts(slots);
  // Long enough to repay starting a run for each lane, and the lanes that idle at the end.
  constexpr double seconds_each = 0.04;
  BatchPartitioner partitioner(work, range, thread_count(), seconds_each);
  std::atomic<bool> is_wanted = true;
  parallel_in_order(
      slots,
      [&](std::size_t slot) {
        const MemberRange cut = partitioner.next();
        if (!is_wanted || cut.first == cut.end) return false;
        cuts[slot] = cut;
        return true;
      },
      [&](std::size_t slot) {
        if (!is_wanted) return;
        work.set_up(batches[slot], cuts[slot].first, cuts[slot].end - cuts[slot].first);
        partitioner.learn(batches[slot], seconds_to_run(work, batches[slot]));
      },
      [&](std::size_t slot) { is_wanted = is_wanted && deliver(batches[slot]); });
}

}  // namespace simrun::study
