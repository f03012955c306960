#include "study/evaluators/single_run_evaluator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "core/limits.hpp"
#include "observe/element_range.hpp"
#include "sim/lanes/interleaved_runs.hpp"
#include "sim/run_loop.hpp"

namespace simrun::study {
namespace {

/// Appends a member's table to some rows, with the columns of the whole study.
class RowKeeper final : public Sink {
 public:
  RowKeeper(std::vector<double>& rows, std::uint64_t member, const std::vector<std::size_t>& indices,
            std::size_t column_count)
      : rows_(rows),
        member_(static_cast<double>(member)),
        indices_(indices),
        column_count_(column_count),
        start_(rows_.size()) {}

  void begin(const std::vector<ColumnInfo>& /*headings*/) override {}
  void end() override {}
  void row(std::span<const double> cells) override {
    if (rows_.size() - start_ > limits::member_cells) {
      is_full_ = true;
      rows_.resize(start_);
      fail_run(fmt::format("its table has more than {} cells, which is the limit for one member; give output.every",
                           limits::member_cells));
    }
    if (is_full_) return;
    rows_.push_back(member_);
    const std::size_t first = rows_.size();
    rows_.resize(first + column_count_, not_a_number);
    for (std::size_t k = 0; k < cells.size(); ++k) {
      if (indices_[k] != nowhere) rows_[first + indices_[k]] = cells[k];
    }
  }

 private:
  std::vector<double>& rows_;
  double member_;
  const std::vector<std::size_t>& indices_;
  std::size_t column_count_;
  std::size_t start_;
  bool is_full_ = false;
};

/// The fewest members that are worth putting in lanes.
constexpr std::size_t min_lane_members = 3;
/// The cap keeps the parameters of a large batch in the cache.
constexpr std::size_t max_lane_parameters = 1U << 15U;

void note_lane_obstacle(Batch& batch, std::string_view obstacle) {
  if (batch.stats.lane_obstacle.empty()) batch.stats.lane_obstacle = obstacle;
}

}  // namespace

void run_to_end(Run& run, RunResults& report, const StopToken& stop_token) {
  const auto throw_if_halted = [&] {
    stop_token.check();
    return false;
  };
  try {
    run_loop(run, throw_if_halted, 128);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed) throw;
    report.error = error.what();
  }
  run.finish(report.error.empty());
  const std::span<const double> elements = run.element_values();
  report.elements.assign(elements.begin(), elements.end());
}

SingleRunEvaluator::SingleRunEvaluator(const ModelCache& model_cache, const CompiledScenario& sample, bool keeps_rows)
    : model_cache_(model_cache), keeps_rows_(keeps_rows), sample_plan_(plan_lanes(*sample.model)) {
  results = model_cache.results();
  whole_arrays = model_cache.whole_arrays();
}

bool SingleRunEvaluator::prepare(Batch& batch, std::size_t i, ModelInstance& instance) const {
  try {
    model_cache_.prepare(batch.point(i), instance);
    return true;
  } catch (const InputError& error) {
    // The file's name is left out, so that a shard's records do not depend on where it ran.
    std::string reason;
    for (const Diagnostic& diagnostic : error.diagnostics())
      reason +=
          (reason.empty() ? "" : "; ") + diagnostic.path + (diagnostic.path.empty() ? "" : ": ") + diagnostic.message;
    batch.add_message(i, MemberMessage::Kind::failure, "", reason);
    return false;
  }
}

void SingleRunEvaluator::record_elements(const SpecializedModel& member, const RunResults& report,
                                         std::span<double> elements) const {
  const auto finite = [](double value) { return std::isfinite(value) ? value : not_a_number; };
  const std::vector<WholeArray>& own = member.compiled.model->output_schema().whole_arrays;
  for (std::size_t a = 0; a < own.size(); ++a) {
    std::ranges::transform(std::span(report.elements).subspan(own[a].elements->start, own[a].elements->size()),
                           &elements[whole_arrays[a].elements->start], finite);
  }
  for (std::size_t k = 0; k < member.element_indices.size(); ++k) {
    if (member.element_indices[k] != nowhere) elements[member.element_indices[k]] = finite(report.results[k]);
  }
}

void SingleRunEvaluator::record(Batch& batch, std::size_t i, const ModelInstance& instance, RunResults& report) const {
  const CompiledScenario& compiled = instance.specialized->compiled;
  const bool complete = report.error.empty();
  add_stats(batch.stats, report.stats);
  if (complete) compiled.add_formulas(report, instance.parameters, true);
  const auto pass_on = [&](const Warning& warning) {
    // Those are about how the study is written, and are given once, when it is read.
    if (warning.code != "bare_number")
      batch.add_message(i, MemberMessage::Kind::warning, warning.code, warning.message);
  };
  std::ranges::for_each(compiled.warnings, pass_on);
  std::ranges::for_each(report.warnings, pass_on);
  for (const std::string& note : report.notes) batch.add_message(i, MemberMessage::Kind::note, note, note);
  if (!complete) return batch.add_message(i, MemberMessage::Kind::failure, "", report.error);

  const std::span<double> found = batch.results_of(i);
  for (std::size_t k = 0; k < report.results.size(); ++k) {
    const std::size_t index = instance.specialized->result_indices[k];
    if (index != nowhere && std::isfinite(report.results[k])) found[index] = report.results[k];
  }
  if (!whole_arrays.empty()) record_elements(*instance.specialized, report, found.subspan(results.size()));
  for (const Expectation& expectation : compiled.expectations) {
    const double value = report.results[expectation.result];
    if (!expectation.is_met_by(value)) batch.add_miss(i, expectation, compiled.results[expectation.result], value);
  }
}

void SingleRunEvaluator::run_by(Batch& batch, std::size_t i, const ModelInstance& instance,
                                const std::function<void(const RunSetup&)>& make_run) const {
  RowKeeper keeper(batch.rows, batch.first + i, instance.specialized->column_indices, model_cache_.columns().size());
  note_lane_obstacle(batch, "the study makes its runs one at a time");
  RunResults report;
  make_run({instance.key, instance.parameters, {.table = keeps_rows_ ? &keeper : nullptr}, report});
  record(batch, i, instance, report);
}

void SingleRunEvaluator::run_alone(Batch& batch, std::size_t i, const ModelInstance& instance,
                                   const StopToken& stop_token) const {
  run_by(batch, i, instance, [&](const RunSetup& setup) {
    run_to_end(*instance.specialized->compiled.model->start(setup), setup.report, stop_token);
  });
}

std::size_t SingleRunEvaluator::run_in_lanes(Batch& batch, std::size_t i, ModelInstance& instance, const LanePlan& plan,
                                             const StopToken& stop_token) const {
  const std::size_t size = instance.parameters.size();
  std::vector<double> parameters;
  parameters.reserve(std::min((batch.count - i) * size, max_lane_parameters + size));
  std::size_t end = i;
  while (end < batch.count && (end - i < 16 * plan.grain || parameters.size() < max_lane_parameters) &&
         instance.specialized->is_valid_for(batch.point(end), instance.parameters)) {
    parameters.insert(parameters.end(), instance.parameters.begin(), instance.parameters.end());
    ++end;
  }
  if (end - i < min_lane_members) {
    note_lane_obstacle(batch, "too few members in a row share a compiled model");
    model_cache_.prepare(batch.point(i), instance);
    run_alone(batch, i, instance, stop_token);
    return i + 1;
  }
  const Model& model = *instance.specialized->compiled.model;
  const auto poll = [&] { stop_token.check(); };
  const auto parameters_of = [&](std::size_t k) { return std::span<const double>(parameters).subspan(k * size, size); };
  const auto record_run = [&](std::size_t k, RunResults& report) {
    std::ranges::copy(parameters_of(k), instance.parameters.begin());
    record(batch, i + k, instance, report);
  };

  const bool takes_whole_runs = plan.takes_whole_runs && !keeps_rows_;
  const LaneResults whole = takes_whole_runs ? sim::run_in_lanes(model, parameters, end - i, poll) : LaneResults{};
  add_stats(batch.stats, whole.stats);
  const std::size_t width = model.output_schema().results.size();
  std::vector<std::size_t> others;
  RunResults whole_report;
  for (std::size_t k = 0; k < end - i; ++k) {
    if (!takes_whole_runs || !whole.is_done[k]) {
      others.push_back(k);
      continue;
    }
    const std::span<const double> values = std::span(whole.results).subspan(k * width, width);
    whole_report.results.assign(values.begin(), values.end());
    whole_report.warnings.clear();
    record_run(k, whole_report);
  }
  if (others.empty()) return end;

  std::vector<std::vector<double>> rows(keeps_rows_ ? others.size() : 0);
  std::deque<RowKeeper> keepers;
  const auto member = [&](std::size_t j) {
    RunSeries::Member found{instance.key, parameters_of(others[j]), nullptr};
    found.key.replication = static_cast<std::uint64_t>(batch.point(i + others[j]).back());
    if (keeps_rows_) {
      found.table = &keepers.emplace_back(rows[j], batch.first + i + others[j], instance.specialized->column_indices,
                                          model_cache_.columns().size());
    }
    return found;
  };
  const auto finished = [&](std::size_t j, RunResults& report) { record_run(others[j], report); };
  const std::uint64_t lane_steps = run_interleaved(model, {others.size(), member, finished, poll});
  for (const std::vector<double>& own : rows) batch.rows.insert(batch.rows.end(), own.begin(), own.end());
  batch.stats.lane_steps += lane_steps;
  if (lane_steps == 0) note_lane_obstacle(batch, "the solver had to look at every step");
  return end;
}

void SingleRunEvaluator::run(Batch& batch, const StopToken& stop_token) const {
  ModelInstance instance;
  for (std::size_t i = 0; i < batch.count;) {
    stop_token.check();
    if (!prepare(batch, i, instance)) {
      ++i;
      continue;
    }
    LanePlan plan = sample_plan_;
    if (plan.obstacle.empty()) {
      plan = batch.count - i >= min_lane_members ? plan_lanes(*instance.specialized->compiled.model)
                                                 : LanePlan{"too few members run together"};
    }
    note_lane_obstacle(batch, plan.obstacle);
    if (plan.obstacle.empty()) {
      i = run_in_lanes(batch, i, instance, plan, stop_token);
    } else {
      run_alone(batch, i++, instance, stop_token);
    }
  }
  if (!std::ranges::is_sorted(batch.messages, {}, &MemberMessage::member)) batch.sort_messages();
}

}  // namespace simrun::study
