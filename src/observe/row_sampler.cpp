#include "observe/row_sampler.hpp"

#include <algorithm>
#include <cmath>

#include "observe/element_range.hpp"

namespace simrun::observe {
namespace {

void convert(std::span<double> row, const OutputSpec& spec) {
  for (std::size_t k = 0, cell = 0; cell < row.size(); ++k) {
    const std::size_t end = cell + (k < spec.headings.size() ? cell_count(spec.headings[k]) : 1);
    for (const auto& unit = spec.units[k]; unit && cell < end; ++cell) row[cell] = unit->from_si(row[cell]);
    cell = end;
  }
}

}  // namespace

RowSampler::RowSampler(const OutputSpec& spec, std::unique_ptr<FrameReader> reader, TimeSpan span, Sink& sink,
                       NonFiniteHandler on_non_finite)
    : spec_(spec),
      reader_(std::move(reader)),
      rows_per_frame_(reader_->rows_per_frame()),
      span_(span),
      sink_(sink),
      on_non_finite_(std::move(on_non_finite)),
      converts_(std::ranges::any_of(spec.units, [](const auto& unit) { return unit.has_value(); })),
      next_time_(span.start),
      rights_(deepest + 1) {
  if (spec.every) clock_.emplace(span.start, span.direction() * *spec.every);
  schedule_next();
}

void RowSampler::schedule_next() {
  if (clock_) next_time_ = clock_->at(static_cast<double>(written_));
  if (spec_.at) next_time_ = written_ < spec_.at->size() ? (*spec_.at)[written_] : span_.never();
}

StateView RowSampler::inside(const StepSegment& span, double theta, double time) {
  const Interpolant& step = span.source->interpolant();
  state_.resize(step.size);
  step.fill(theta, state_.data());
  return span.first.moved_to(time, state_.data());
}

const RowSampler::Frame& RowSampler::read(const StateView& at, Frame& frame) {
  frame.clear();
  for (std::size_t r = 0; r < rows_per_frame_; ++r) {
    const std::span<const double> row = reader_->read(at, r);
    frame.insert(frame.end(), row.begin(), row.end());
  }
  return frame;
}

bool RowSampler::repeats_jump(const StateView& at) {
  const auto is_same_cell = [](double a, double b) { return a == b || (!std::isfinite(a) && !std::isfinite(b)); };
  return !before_jump_.empty() && std::ranges::equal(read(at, probe_), before_jump_, is_same_cell);
}

void RowSampler::write(const StateView& at) {
  const std::size_t rows = reader_->rows_at(at.time);
  for (std::size_t r = 0; r < rows; ++r) {
    const std::span<double> row = reader_->read(at, r);
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (std::isfinite(row[k]) || !on_non_finite_) continue;
      on_non_finite_(k, at);
      has_had_gap_.resize(std::max(has_had_gap_.size(), row.size()));
      has_had_gap_[k] = true;
    }
    if (converts_) convert(row, spec_);
    last_time_ = at.time;
    is_mid_frame_ = r + 1 < rows;
    if (!row.empty()) sink_.row(row);
  }
}

bool RowSampler::can_write_as_it_is(const Frame& frame) const {
  return rows_per_frame_ == 1 && !converts_ && !frame.empty() && all_finite(frame.data(), frame.size());
}

void RowSampler::on_span(const StepSegment& span) {
  if (!is_scheduled()) {
    if (span.starts_row && !(spec_.omits_repeats && repeats_jump(span.first))) write(span.first);
    before_jump_.clear();
    if (!span.curved) return;
    read(span.first, left_);
    read(inside(span, span.to, span.end_time), rights_[0]);
    ranges_.resize(left_.size() / rows_per_frame_, {infinity, -infinity});
    return refine(span, span.from, span.to, 0);
  }
  // A frame at the span's end waits for the next span, which starts after any events there.
  while (span_.before(next_time_, span.end_time) && !span.ends_at(next_time_)) {
    if (span_.before(span.first.time, next_time_)) {
      write(inside(span, span.source->last_step().fraction_at(next_time_), next_time_));
    } else {
      write(span.first.moved_to(next_time_, span.first.state));
    }
    ++written_;
    schedule_next();
  }
}

void RowSampler::on_jump(const StateView& before) {
  if (is_scheduled() || (!before_jump_.empty() && before_jump_.front() == before.time)) return;
  read(before, before_jump_);
  write(before);
}

void RowSampler::on_end(StateView last, bool complete) {
  if (is_mid_frame_) return;
  if (spec_.at) {
    if (!same_output_time(next_time_, last.time)) return;
    last = last.moved_to(next_time_, last.state);
  } else if (last.time == last_time_ ? before_jump_.empty() || repeats_jump(last)
                                     : span_.before(last.time, last_time_)) {
    return;  // a run that broke off inside a step has frames beyond its last good state
  }
  if (!complete && on_non_finite_) {
    if (opens_gap(last)) return;
    on_non_finite_ = nullptr;  // it may throw, and the run has ended
  }
  write(last);
}

bool RowSampler::opens_gap(const StateView& at) {
  for (std::size_t r = 0; r < rows_per_frame_; ++r) {
    const std::span<const double> row = reader_->read(at, r);
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (!std::isfinite(row[k]) && (k >= has_had_gap_.size() || !has_had_gap_[k])) return true;
    }
  }
  return false;
}

/// Bisects a segment until the chord between its ends is within a thousandth of each column's range.
/// The probes are off centre, so that a wave whose period divides the segment cannot look flat.
void RowSampler::refine(const StepSegment& span, double from, double to, std::size_t depth) {
  const Interpolant& step = span.source->last_step();
  bool is_straight = true;
  for (const double fraction : {0.382, 0.707}) {
    const double theta = from + fraction * (to - from);
    read(inside(span, theta, step.time_at(theta)), probe_);
    is_straight = is_on_chord(rights_[depth], fraction, depth >= 3 ? 1e-9 : 0) && is_straight;
  }
  const double middle = (from + to) / 2;
  const double time = step.time_at(middle);
  if (is_straight || depth == deepest || same_output_time(time, left_.front())) return;
  read(inside(span, middle, time), rights_[depth + 1]);
  refine(span, from, middle, depth + 1);
  if (can_write_as_it_is(rights_[depth + 1])) {
    last_time_ = time;
    sink_.row(rights_[depth + 1]);
  } else {
    write(inside(span, middle, time));
  }
  left_.swap(rights_[depth + 1]);
  rights_[depth + 1] = rights_[depth];
  refine(span, middle, to, depth + 1);
}

/// Compares `probe_` with the chord from `left_` to `right`, after widening the columns' ranges by all three.
bool RowSampler::is_on_chord(const Frame& right, double fraction, double floor) {
  const std::size_t width = ranges_.size();
  bool is_on = true;
  for (std::size_t k = 1; k < width; ++k) {
    Interval& range = ranges_[k];
    double excess = -infinity;
    for (std::size_t i = k; i < probe_.size(); i += width) {
      if (!std::isfinite(left_[i] + probe_[i] + right[i])) {
        // Close in on the edge of a gap in the column.
        is_on = is_on && !std::isfinite(left_[i]) && !std::isfinite(probe_[i]) && !std::isfinite(right[i]);
        continue;
      }
      range = {std::min({range.low, left_[i], probe_[i], right[i]}),
               std::max({range.high, left_[i], probe_[i], right[i]})};
      const double miss = std::abs(left_[i] + fraction * (right[i] - left_[i]) - probe_[i]);
      excess = std::max(excess, miss - 1e-6 * std::abs(probe_[i]));
    }
    is_on = is_on && !(excess > 1e-3 * range.width() + floor);
  }
  return is_on;
}

}  // namespace simrun::observe
