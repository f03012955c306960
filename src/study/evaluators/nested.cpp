#include "study/evaluators/nested.hpp"

#include <algorithm>
#include <utility>

namespace simrun::study {
namespace {

class Nested final : public MemberEvaluator {
 public:
  Nested(std::unique_ptr<Design> design, std::unique_ptr<MemberEvaluator> inner, const ModelCache& model_cache)
      : design_(std::move(design)), inner_(std::move(inner)), model_cache_(model_cache) {
    results = design_->statistics;
    key_results = design_->key_results;
  }

  void run(Batch& batch, const StopToken& stop_token) const override {
    for (std::size_t i = 0; i < batch.count; ++i) {
      RunResults report;
      ThreadExecutor threads;
      const MemberLog member_log = run_design({*design_, *inner_, model_cache_, batch.point(i), stop_token},
                                              {0, design_->count}, threads, report);
      std::ranges::copy(report.results, batch.results_of(i).begin());
      add_stats(batch.stats, report.stats);
      if (!report.error.empty()) batch.add_message(i, MemberMessage::Kind::failure, "", report.error);
      for (const Warning& warning : report.warnings)
        batch.add_message(i, MemberMessage::Kind::warning, warning.code, warning.message);
      for (const Check& check : report.checks) {
        batch.add_message(i, MemberMessage::Kind::failed_check, check.name, check.message);
        batch.messages.back().excess = member_log.worst_excess(check.name);
      }
      for (const std::string& note : report.notes) batch.add_message(i, MemberMessage::Kind::note, note, note);
    }
  }

 private:
  std::unique_ptr<Design> design_;
  std::unique_ptr<MemberEvaluator> inner_;
  const ModelCache& model_cache_;
};

class Paired final : public MemberEvaluator {
 public:
  Paired(std::unique_ptr<MemberEvaluator> inner, std::size_t factor) : inner_(std::move(inner)), factor_(factor) {
    results = inner_->results;
    key_results = inner_->key_results;
    for (const OutputVariable& result : inner_->results) results.push_back({result.name + ".change", result.term});
  }

  std::size_t grain() const override { return inner_->grain(); }

  void run(Batch& batch, const StopToken& stop_token) const override {
    const std::size_t width = inner_->results.size();
    Batch own;
    own.reset(batch.first, batch.count, batch.point_width, width);
    own.points = batch.points;
    Batch base = own;
    for (std::size_t i = 0; i < base.count; ++i) base.point(i)[factor_] = 0;
    inner_->run(own, stop_token);
    const bool is_base = batch.point(0)[factor_] == 0;
    if (!is_base) inner_->run(base, stop_token);
    for (std::size_t i = 0; i < batch.count; ++i) {
      const std::span<double> found = batch.results_of(i);
      for (std::size_t k = 0; k < width; ++k) {
        found[k] = own.results_of(i)[k];
        found[width + k] = found[k] - (is_base ? own : base).results_of(i)[k];
      }
    }
    batch.messages = std::move(own.messages);
    add_stats(batch.stats, own.stats);
    add_stats(batch.stats, base.stats);
  }

 private:
  std::unique_ptr<MemberEvaluator> inner_;
  std::size_t factor_;
};

}  // namespace

MemberLog run_design(const StudyJob& work, MemberRange range, Executor& executor, RunResults& report,
                     const BatchCallbacks& callbacks) {
  const Design& design = work.design;
  const std::unique_ptr<Aggregator> aggregator = design.make_aggregator();
  MemberLog member_log(design.noun);
  executor.run(work, range, [&](Batch& batch) {
    if (callbacks.check_members) callbacks.check_members(batch);
    member_log.add(batch);
    for (std::size_t i = 0; i < batch.count; ++i) aggregator->add(batch.first + i, batch.point(i), batch.results_of(i));
    // A part of a study cannot tell whether the whole has enough.
    const bool may_stop =
        range.end - range.first == design.count && design.next_pause(batch.first) == member_log.members();
    if (callbacks.pass_on) callbacks.pass_on(batch);
    return !(may_stop && aggregator->has_enough());
  });
  member_log.finalize(report);
  aggregator->finalize(report);
  if (callbacks.datasets != nullptr) *callbacks.datasets = aggregator->datasets();
  return member_log;
}

std::unique_ptr<MemberEvaluator> nested(std::unique_ptr<Design> design, std::unique_ptr<MemberEvaluator> inner,
                                        const ModelCache& model_cache) {
  return std::make_unique<Nested>(std::move(design), std::move(inner), model_cache);
}

std::unique_ptr<MemberEvaluator> paired(std::unique_ptr<MemberEvaluator> inner, std::size_t factor) {
  return std::make_unique<Paired>(std::move(inner), factor);
}

void adopt_messages(const Batch& from, Batch& to, std::size_t i) {
  for (const MemberMessage& entry : from.messages) to.messages.emplace_back(entry).member = to.first + i;
}

}  // namespace simrun::study
