#include "study/nested.hpp"

#include <algorithm>
#include <utility>

namespace simrun::study {
namespace {

class Nested final : public Experiment {
 public:
  Nested(std::unique_ptr<Design> design, std::unique_ptr<Experiment> inner, const Workshop& workshop)
      : design_(std::move(design)), inner_(std::move(inner)), workshop_(workshop) {
    results = design_->findings;
    headlines = design_->headlines;
  }

  void run(Batch& batch, const Halt& halt) const override {
    for (std::size_t i = 0; i < batch.count; ++i) {
      Report report;
      Threads threads;
      carry_out({*design_, *inner_, workshop_, batch.point(i), halt}, {0, design_->count}, threads, report);
      std::ranges::copy(report.results, batch.results_of(i).begin());
      add_stats(batch.stats, report.stats);
      if (!report.error.empty()) batch.remark(i, Remark::Kind::failure, "", report.error);
      for (const Warning& warning : report.warnings)
        batch.remark(i, Remark::Kind::warning, warning.code, warning.message);
      for (const Check& check : report.checks) batch.remark(i, Remark::Kind::failed_check, check.name, check.message);
      for (const std::string& note : report.notes) batch.remark(i, Remark::Kind::note, note, note);
    }
  }

 private:
  std::unique_ptr<Design> design_;
  std::unique_ptr<Experiment> inner_;
  const Workshop& workshop_;
};

class Paired final : public Experiment {
 public:
  Paired(std::unique_ptr<Experiment> inner, std::size_t factor) : inner_(std::move(inner)), factor_(factor) {
    results = inner_->results;
    headlines = inner_->headlines;
    for (const Named& result : inner_->results) results.push_back({result.name + ".change", result.term});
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
  std::unique_ptr<Experiment> inner_;
  std::size_t factor_;
};

}  // namespace

Roll carry_out(const Work& work, Range range, Executor& executor, Report& report, const Onlooker& onlooker) {
  const Design& design = work.design;
  const std::unique_ptr<Tally> tally = design.tally();
  Roll roll(design.noun);
  executor.run(work, range, [&](Batch& batch) {
    if (onlooker.judge) onlooker.judge(batch);
    roll.add(batch);
    for (std::size_t i = 0; i < batch.count; ++i) tally->add(batch.first + i, batch.point(i), batch.results_of(i));
    // A part of a study cannot tell whether the whole has enough.
    const bool may_stop = range.end - range.first == design.count && design.next_pause(batch.first) == roll.members();
    if (onlooker.pass_on) onlooker.pass_on(batch);
    return !(may_stop && tally->has_enough());
  });
  roll.conclude(report);
  tally->conclude(report);
  if (onlooker.datasets != nullptr) *onlooker.datasets = tally->datasets();
  return roll;
}

std::unique_ptr<Experiment> nested(std::unique_ptr<Design> design, std::unique_ptr<Experiment> inner,
                                   const Workshop& workshop) {
  return std::make_unique<Nested>(std::move(design), std::move(inner), workshop);
}

std::unique_ptr<Experiment> paired(std::unique_ptr<Experiment> inner, std::size_t factor) {
  return std::make_unique<Paired>(std::move(inner), factor);
}

void adopt_remarks(const Batch& from, Batch& to, std::size_t i) {
  for (const Remark& remark : from.remarks) to.remark(i, remark.kind, remark.topic, remark.message);
}

}  // namespace simrun::study
