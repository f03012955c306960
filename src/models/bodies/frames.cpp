#include "models/bodies/frames.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace simrun {

FrameWriter::FrameWriter(const FramePlan& plan, const TimeSpan& span, Probe& probe, Sink& sink)
    : plan_(plan),
      span_(span),
      probe_(probe),
      sink_(sink),
      next_time_(span.start),
      row_(plan.readings.size()),
      ranges_(plan.readings.size(), {infinity, -infinity}) {
  if (plan.table.every) clock_.emplace(span.start, span.direction() * *plan.table.every);
  schedule_next();
}

void FrameWriter::schedule_next() {
  if (clock_) next_time_ = clock_->at(static_cast<double>(written_));
  if (const auto& at = plan_.table.at) next_time_ = written_ < at->size() ? (*at)[written_] : span_.never();
}

void FrameWriter::read_row(std::size_t id, double label, double* cells) {
  cells[0] = label;
  for (std::size_t k = 1; k < row_.size(); ++k) {
    cells[k] = probe_.read(plan_.readings[k], id);
    if (std::isfinite(cells[k]) || plan_.allows_gaps) continue;
    const std::string whose = plan_.readings[k].is_of_each_body() ? fmt::format(" of body {}", id) : "";
    fail_run(fmt::format("the column {}{} has no finite value at t = {}", plan_.table.headings[k].name, whose,
                         rounded_text(label)));
  }
}

void FrameWriter::write_row(const double* cells) {
  last_time_ = cells[0];
  for (std::size_t k = 0; k < row_.size(); ++k) {
    const auto& unit = plan_.table.units[k];
    row_[k] = unit ? unit->from_si(cells[k]) : cells[k];
  }
  sink_.row(row_);
}

void FrameWriter::write_at(double time, double label) {
  probe_.look_at(time);
  for (const std::size_t id : plan_.ids) {
    read_row(id, label, row_.data());
    write_row(row_.data());
  }
}

void FrameWriter::on_stretch(const Stretch& stretch) {
  if (clock_ || plan_.table.at) {
    // A frame at the stretch's end waits for the next stretch, which starts after any events there.
    while (span_.before(next_time_, stretch.end) && !one_row_time(next_time_, stretch.end)) {
      write_at(span_.before(stretch.start, next_time_) ? next_time_ : stretch.start, next_time_);
      ++written_;
      schedule_next();
    }
  } else if (!plan_.has_fixed_steps) {
    follow(stretch);
  } else if (stretch.start != stretch.end) {
    write_at(stretch.start, stretch.start);
  }
}

void FrameWriter::on_end(double time) {
  if (plan_.table.at) {
    if (one_row_time(next_time_, time)) write_at(time, next_time_);
  } else if (!clock_ && !plan_.has_fixed_steps) {
    if (!span_.before(time, last_time_)) write_if_new(frame_at(time));
  } else if (std::isnan(last_time_) || span_.before(last_time_, time)) {
    write_at(time, time);
  }
}

FrameWriter::Frame FrameWriter::frame_at(double time) {
  probe_.look_at(time);
  Frame frame(plan_.ids.size() * row_.size());
  for (std::size_t k = 0; k < plan_.ids.size(); ++k) read_row(plan_.ids[k], time, &frame[k * row_.size()]);
  return frame;
}

void FrameWriter::write_if_new(const Frame& frame) {
  if (frame == last_frame_) return;
  for (std::size_t k = 0; k < frame.size(); k += row_.size()) write_row(&frame[k]);
  last_frame_ = frame;
}

/// However many events an instant has, there is one frame before them and one after.
void FrameWriter::follow(const Stretch& stretch) {
  if (stretch.is_minor && stretch.start != last_jump_ &&
      std::abs(stretch.end - last_time_) < 1e-3 * std::abs(span_.stop - span_.start))
    return;
  if (stretch.start != stretch.end) {
    const Frame first = frame_at(stretch.start);
    write_if_new(first);
    refine(first, frame_at(stretch.end), 0);
  }
  if (!stretch.ends_in_jump || stretch.is_minor || stretch.end == last_jump_) return;
  last_jump_ = stretch.end;
  write_if_new(frame_at(stretch.end));
}

/// Halves a stretch until a straight line between its ends is within a thousandth of each column's range.
/// The probes are off centre, so that a wave whose period divides the stretch cannot look flat.
void FrameWriter::refine(const Frame& left, const Frame& right, int depth) {
  constexpr int deepest = 10;
  const double middle = (left[0] + right[0]) / 2;
  if (depth == deepest || one_row_time(middle, left[0])) return;
  bool is_straight = true;
  for (const double share : {0.382, 0.707}) {
    const Frame probe = frame_at(left[0] + share * (right[0] - left[0]));
    for (std::size_t k = 0; k < probe.size(); ++k) {
      Interval& range = ranges_[k % row_.size()];
      range = {std::min({range.low, left[k], probe[k], right[k]}), std::max({range.high, left[k], probe[k], right[k]})};
    }
    for (std::size_t k = 0; k < probe.size(); ++k) {
      const double miss = std::abs(left[k] + share * (right[k] - left[k]) - probe[k]);
      const double allowed = 1e-3 * ranges_[k % row_.size()].width() + 1e-6 * std::abs(probe[k]);
      is_straight = is_straight && miss <= allowed + (depth >= 2 ? 1e-9 : 0);
    }
  }
  if (is_straight) return;
  const Frame centre = frame_at(middle);
  refine(left, centre, depth + 1);
  write_if_new(centre);
  refine(centre, right, depth + 1);
}

}  // namespace simrun
