#pragma once

#include <functional>

#include "sim/lanes/batch_runner.hpp"
#include "study/evaluators/member_evaluator.hpp"
#include "study/instances/model_cache.hpp"

namespace simrun::study {

/// One run for each member.
class SingleRunEvaluator final : public MemberEvaluator {
 public:
  /// `sample` is the compiled scenario of any member.
  SingleRunEvaluator(const ModelCache& model_cache, const CompiledScenario& sample, bool keeps_rows);

  void run(Batch& batch, const StopToken& stop_token) const override;
  std::size_t grain() const override { return sample_plan_.grain; }

  /// Prepares member i, or records why its scenario is refused and gives false.
  bool prepare(Batch& batch, std::size_t i, ModelInstance& instance) const;
  void run_alone(Batch& batch, std::size_t i, const ModelInstance& instance, const StopToken& stop_token) const;
  /// The same, where `make_run` takes the run from its setup to its end.
  void run_by(Batch& batch, std::size_t i, const ModelInstance& instance,
              const std::function<void(const RunSetup&)>& make_run) const;

 private:
  /// Records the outcome of member i: the results of its report, with formulas, warnings and checks.
  void record(Batch& batch, std::size_t i, const ModelInstance& instance, RunResults& report) const;
  void record_elements(const SpecializedModel& member, const RunResults& report, std::span<double> elements) const;
  /// Runs the members from i on that share the instance's model, and returns the first that does not.
  std::size_t run_in_lanes(Batch& batch, std::size_t i, ModelInstance& instance, const LanePlan& plan,
                           const StopToken& stop_token) const;

  const ModelCache& model_cache_;
  bool keeps_rows_;
  LanePlan sample_plan_;
};

/// Takes a run to its end, and finishes it. If it fails, the reason is left in the report.
void run_to_end(Run& run, RunResults& report, const StopToken& stop_token);

}  // namespace simrun::study
