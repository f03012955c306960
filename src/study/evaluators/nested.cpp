#include "study/evaluators/nested.hpp"

#include <algorithm>
#include <utility>

namespace simrun::study {
namespace {

class Nested final : public MemberEvaluator {
 public:
  Nested(std::unique_ptr<Design> design, std::unique_ptr<MemberEvaluator> inner, const ModelCache& model_cache)
      : design_(std::move(design)), inner_(std::move(inner)), model_cache_(model_cache) {
    results = design_->findings;
    headlines = design_->headlines;
  }

  void run(Batch& batch, const Halt& halt) const override {
    for (std::size_t i = 0; i < batch.count; ++i) {
      RunResults report;
      ThreadExecutor threads;
      run_design({*design_, *inner_, model_cache_, batch.point(i), halt}, {0, design_->count}, threads, report);
      std::ranges::copy(report.results, batch.results_of(i).begin());
      add_stats(batch.stats, report.stats);
      if (!report.error.empty()) batch.remark(i, MemberMessage::Kind::failure, "", report.error);
      for (const Warning& warning : report.warnings)
        batch.remark(i, MemberMessage::Kind::warning, warning.code, warning.message);
      for (const Check& check : report.checks)
        batch.remark(i, MemberMessage::Kind::failed_check, check.name, check.message);
      for (const std::string& note : report.notes) batch.remark(i, MemberMessage::Kind::note, note, note);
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
    headlines = inner_->headlines;
    for (const OutputVariable& result : inner_->results) results.push_back({result.name + ".change", result.term});
  }

  std::size_t grain() const override { return inner_->grain(); }

  void run(Batch& batch, const Halt& halt) const override {
    const std::size_t width = inner_->results.size();
    Batch own;
    own.reset(batch.first, batch.count, batch.point_width, width);
    own.points = batch.points;
    Batch base = own;
    for (std::size_t i = 0; i < base.count; ++i) base.point(i)[factor_] = 0;
    inner_->run(own, halt);
    const bool is_base = batch.point(0)[factor_] == 0;
    if (!is_base) inner_->run(base, halt);
    for (std::size_t i = 0; i < batch.count; ++i) {
      const std::span<double> found = batch.results_of(i);
      for (std::size_t k = 0; k < width; ++k) {
        found[k] = own.results_of(i)[k];
        found[width + k] = found[k] - (is_base ? own : base).results_of(i)[k];
      }
    }
    batch.remarks = std::move(own.remarks);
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
  const std::unique_ptr<Aggregator> tally = design.tally();
  MemberLog roll(design.noun);
  executor.run(work, range, [&](Batch& batch) {
    if (callbacks.judge) callbacks.judge(batch);
    roll.add(batch);
    for (std::size_t i = 0; i < batch.count; ++i) tally->add(batch.first + i, batch.point(i), batch.results_of(i));
    // A part of a study cannot tell whether the whole has enough.
    const bool may_stop = range.end - range.first == design.count && design.next_pause(batch.first) == roll.members();
    if (callbacks.pass_on) callbacks.pass_on(batch);
    return !(may_stop && tally->has_enough());
  });
  roll.finalize(report);
  tally->finalize(report);
  if (callbacks.datasets != nullptr) *callbacks.datasets = tally->datasets();
  return roll;
}

std::unique_ptr<MemberEvaluator> nested(std::unique_ptr<Design> design, std::unique_ptr<MemberEvaluator> inner,
                                        const ModelCache& model_cache) {
  return std::make_unique<Nested>(std::move(design), std::move(inner), model_cache);
}

std::unique_ptr<MemberEvaluator> paired(std::unique_ptr<MemberEvaluator> inner, std::size_t factor) {
  return std::make_unique<Paired>(std::move(inner), factor);
}

void adopt_remarks(const Batch& from, Batch& to, std::size_t i) {
  for (const MemberMessage& remark : from.remarks) to.remark(i, remark.kind, remark.topic, remark.message);
}

}  // namespace simrun::study
