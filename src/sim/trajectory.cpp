#include "sim/trajectory.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace simrun::sim {

void TableSet::add_table(const OutputSpec& spec, std::unique_ptr<FrameReader> reader, Sink& sink,
                         RowSampler::NonFiniteHandler on_non_finite) {
  if (!on_non_finite) {
    on_non_finite = [this, &spec, warned = std::vector<bool>(spec.headings.size())](std::size_t k,
                                                                                    const StateView& at) mutable {
      if (warned[k]) return;
      warned[k] = true;
      report_.warnings.push_back({"not_finite", fmt::format("the column {} has no finite value at t = {}",
                                                            spec.headings[k].name, rounded_text(at.time))});
    };
  }
  table_.emplace(spec, std::move(reader), span_, sink, std::move(on_non_finite));
}

void TableSet::add_trace(const OutputSpec& spec, std::unique_ptr<FrameReader> reader, Sink& sink) {
  trace_.emplace(spec, std::move(reader), span_, sink, nullptr);
}

double TableSet::next_time_of_interest() const {
  const double time = table_ ? table_->next_time_of_interest() : span_.never();
  return trace_ ? span_.earlier(time, trace_->next_time_of_interest()) : time;
}

void TableSet::on_span(const StepSegment& span) {
  if (table_) table_->on_span(span);
  if (trace_) trace_->on_span(span);
}

void TableSet::on_interval(double start, double end, bool starts_row, bool curved) {
  // In a step from 0 to 1 with no states, a fraction is its own time, exactly.
  step_.end_time = 1;
  if (start != end) on_span({{nullptr, start}, this, start, end, end, starts_row, curved});
}

void TableSet::on_jump(const StateView& before) {
  if (table_) table_->on_jump(before);
  if (trace_) trace_->on_jump(before);
}

void TableSet::on_end(const StateView& last, bool complete) {
  if (table_) table_->on_end(last, complete);
  if (trace_) trace_->on_end(last, complete);
}

void MeasureSet::add(std::span<const Measure> measures, std::size_t state_count, std::span<const double> parameters,
                     std::string_view remedy) {
  for (const Measure& measure : measures) {
    accumulators_.push_back(make_accumulator({measure, span_, state_count, parameters}));
    first_slots_.push_back(first_slots_.back() + lane_slot_count(measure));
  }
  remedy_ = remedy;
}

void MeasureSet::reinitialize() {
  for (const auto& accumulator : accumulators_) accumulator->reinitialize();
  is_unresolved_ = false;
}

Expr MeasureSet::trace_step(const ExprContext& view, const TracedStep& step, std::span<Expr> slots) const {
  Expr holds = literal(1, step.start_time);
  for (std::size_t m = 0; m < size(); ++m) {
    if (has_slots(m))
      holds = holds * trace_measure(accumulators_[m]->measure(), view, step, slots.subspan(first_slots_[m]));
  }
  return holds;
}

double MeasureSet::next_fixed_time(double now) const {
  double time = span_.never();
  for (const auto& accumulator : accumulators_) time = span_.earlier(time, accumulator->next_fixed_time(now));
  return time;
}

void MeasureSet::save(double now, LaneView slots) const {
  for (std::size_t m = 0; m < size(); ++m) {
    if (has_slots(m)) accumulators_[m]->save(now, slots.from(first_slots_[m]));
  }
}

void MeasureSet::take_hints(LaneView slots, double end_time) {
  for (std::size_t m = 0; m < size(); ++m) {
    if (has_slots(m)) accumulators_[m]->take_hint(slots.from(first_slots_[m]), end_time);
  }
}

void MeasureSet::restore(LaneView slots) {
  for (std::size_t m = 0; m < size(); ++m) {
    if (has_slots(m)) accumulators_[m]->restore(slots.from(first_slots_[m]));
  }
}

double MeasureSet::next_time_of_interest() const {
  double time = span_.never();
  for (const auto& accumulator : accumulators_) time = span_.earlier(time, accumulator->next_time_of_interest());
  return time;
}

void MeasureSet::on_span(const StepSegment& span) {
  for (const auto& accumulator : accumulators_) accumulator->on_span(span);
}

void MeasureSet::on_jump(const StateView& before) {
  for (const auto& accumulator : accumulators_) accumulator->on_jump(before);
}

void MeasureSet::on_end(const StateView& last) {
  for (const auto& accumulator : accumulators_) accumulator->on_end(last);
}

double MeasureSet::result(std::size_t m) {
  const MeasureAccumulator& accumulator = *accumulators_[m];
  const std::string& name = accumulator.measure().result.name;
  if (!std::isnan(accumulator.time_without_value())) {
    report_.warnings.push_back(
        {"not_finite", fmt::format("{} has no value, because its expression is not a finite number at t = {}", name,
                                   rounded_text(accumulator.time_without_value()))});
    return not_a_number;
  }
  if (is_unresolved_ || accumulator.was_cut_short()) {
    report_.warnings.push_back(
        {"unresolved", fmt::format("{} changes too wildly to follow, so it may be inexact{}", name, remedy_)});
  }
  return accumulator.result();
}

void Trajectory::finish(bool complete) {
  std::vector<double>& results = report_.results;
  const std::size_t count = schema_.results.size();
  const StateView last = now();
  report_.stats = stats();
  const std::vector<double> final_values = values();
  results.assign(final_values.begin(), final_values.end());  // a report that is used again keeps its memory
  if (complete) {
    measures_.on_end(last);
    finalize(last);
    while (results.size() < count) results.push_back(measures_.result(measures_.size() - (count - results.size())));
  }
  results.resize(count, not_a_number);
  tables_.on_end(last, complete);
}

}  // namespace simrun::sim
