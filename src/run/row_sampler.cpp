#include "run/row_sampler.hpp"

#include <algorithm>
#include <cmath>

namespace simrun {

RowSampler::RowSampler(const TablePlan& plan, Gauge gauge, TimeSpan span, std::size_t state_count, Sink& sink,
                       Complaint complain)
    : plan_(plan),
      gauge_(std::move(gauge)),
      span_(span),
      sink_(sink),
      complain_(std::move(complain)),
      converts_(std::ranges::any_of(plan.units, [](const auto& unit) { return unit.has_value(); })),
      next_time_(span.start),
      state_(state_count),
      ranges_(plan.columns.size(), {infinity, -infinity}),
      rights_(deepest + 1) {
  if (plan.every) clock_.emplace(span.start, span.direction() * *plan.every);
  held_.reserve(plan.columns.size());
  schedule_next();
}

void RowSampler::schedule_next() {
  if (clock_) next_time_ = clock_->at(static_cast<double>(written_));
  if (plan_.at) next_time_ = written_ < plan_.at->size() ? (*plan_.at)[written_] : span_.never();
}

std::span<double> RowSampler::read(const Snapshot& at) {
  const std::span<double> row = gauge_.read(at);
  for (std::size_t k = 0; complain_ && k < row.size(); ++k) {
    if (!std::isfinite(row[k])) complain_(k, at);
  }
  return row;
}

Snapshot RowSampler::inside(const Span& span, double place, double time) {
  span.source->interpolant().fill(place, state_.data());
  return span.first.moved_to(time, state_.data());
}

void RowSampler::write(std::span<double> row) {
  const double time = row.front();
  for (std::size_t k = 0; converts_ && k < row.size(); ++k) {
    if (const auto& unit = plan_.units[k]) row[k] = unit->from_si(row[k]);
  }
  sink_.row(row);
  last_time_ = time;
}

void RowSampler::write_held_row() {
  if (!held_.empty()) write(held_);
  held_.clear();
}

void RowSampler::on_span(const Span& span) {
  if (!is_scheduled()) {
    write_held_row();
    if (span.starts_row) write(read(span.first));
    if (span.curved) write_smooth_rows(span);
    return;
  }
  // A row at the span's end waits for the next span, which starts after any events there.
  while (span_.before(next_time_, span.end_time) && !span.ends_at(next_time_)) {
    if (span_.before(span.first.time, next_time_)) {
      write(read(inside(span, span.source->last_step().fraction_at(next_time_), next_time_)));
    } else {
      write(read(span.first.moved_to(next_time_, span.first.state)));
    }
    ++written_;
    schedule_next();
  }
}

void RowSampler::on_jump(const Snapshot& before) {
  if (is_scheduled() || (!held_.empty() && held_.front() == before.time)) return;
  write_held_row();
  const std::span<double> row = read(before);
  held_.assign(row.begin(), row.end());
}

void RowSampler::on_end(const Snapshot& last) {
  if (plan_.at) {
    if (one_row_time(next_time_, last.time)) write(read(last.moved_to(next_time_, last.state)));
    return;
  }
  // A run that broke off inside a step has rows beyond its last good state.
  if (span_.before(last.time, last_time_) || (last.time == last_time_ && held_.empty())) return;
  const std::span<double> row = read(last);
  const auto is_same_cell = [](double a, double b) { return a == b || (!std::isfinite(a) && !std::isfinite(b)); };
  if (!std::ranges::equal(row, held_, is_same_cell)) write_held_row();
  write(row);
}

void RowSampler::write_smooth_rows(const Span& span) {
  const std::span<double> first = gauge_.read(span.first);
  left_.assign(first.begin(), first.end());
  const std::span<double> last = gauge_.read(inside(span, span.to, span.end_time));
  rights_[0].assign(last.begin(), last.end());
  refine(span, span.from, span.to, 0);
}

/// Halves a stretch until a straight line between its ends is within a thousandth of each column's range.
/// The probes are off centre, so that a wave whose period divides the stretch cannot look flat.
void RowSampler::refine(const Span& span, double from, double to, std::size_t depth) {
  const Interpolant& step = span.source->last_step();
  const std::vector<double>& right = rights_[depth];
  bool straight = true;
  for (const double share : {0.382, 0.707}) {
    const double place = from + share * (to - from);
    const std::span<double> probe = gauge_.read(inside(span, place, step.time_at(place)));
    for (std::size_t k = 1; k < probe.size(); ++k) {
      if (!std::isfinite(left_[k] + probe[k] + right[k])) {
        // Close in on the edge of a gap in the column.
        straight = straight && !std::isfinite(left_[k]) && !std::isfinite(probe[k]) && !std::isfinite(right[k]);
        continue;
      }
      Interval& range = ranges_[k];
      range = {std::min({range.low, left_[k], probe[k], right[k]}),
               std::max({range.high, left_[k], probe[k], right[k]})};
      const double miss = std::abs(left_[k] + share * (right[k] - left_[k]) - probe[k]);
      straight = straight && !(miss > 1e-3 * range.width() + 1e-6 * std::abs(probe[k]) + (depth >= 3 ? 1e-9 : 0));
    }
  }
  const double middle = (from + to) / 2;
  const double time = step.time_at(middle);
  if (straight || depth == deepest || one_row_time(time, left_.front())) return;
  const std::span<double> row = gauge_.read(inside(span, middle, time));
  rights_[depth + 1].assign(row.begin(), row.end());
  refine(span, from, middle, depth + 1);
  const std::span<double> again = read(inside(span, middle, time));
  left_.assign(again.begin(), again.end());
  write(again);
  rights_[depth + 1] = right;
  refine(span, middle, to, depth + 1);
}

}  // namespace simrun
