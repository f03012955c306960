#include "ode/dense_output.hpp"

#include <algorithm>

namespace simrun::ode {

void DenseOutput::add(const Interpolant& step, double from, double to) {
  state_count_ = step.size;
  entries_.push_back({from, to, step.start_time, step.end_time, step.dense_count, values_.size()});
  values_.insert(values_.end(), step.start, step.start + step.size);
  values_.insert(values_.end(), step.end, step.end + step.size);
  values_.insert(values_.end(), step.dense, step.dense + step.size * step.dense_count);
}

void DenseOutput::add(const Interpolant& step, double from, double to, std::span<const std::uint32_t> states) {
  state_count_ = states.size();
  entries_.push_back({from, to, step.start_time, step.end_time, step.dense_count, values_.size()});
  const auto add_row = [&](const double* row) {
    for (const std::uint32_t i : states) values_.push_back(row[i]);
  };
  add_row(step.start);
  add_row(step.end);
  for (std::size_t k = 0; k < step.dense_count; ++k) add_row(step.dense + k * step.size);
}

void DenseOutput::remove_first(std::size_t count) {
  const std::size_t offset = entries_[count].offset;
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(count));
  values_.erase(values_.begin(), values_.begin() + static_cast<std::ptrdiff_t>(offset));
  for (Entry& entry : entries_) entry.offset -= offset;
}

void DenseOutput::remove_last() {
  values_.resize(entries_.back().offset);
  entries_.pop_back();
}

void DenseOutput::move_last_boundary(double time) { entries_[size() - 2].to = entries_.back().from = time; }

std::size_t DenseOutput::find(double time, const TimeSpan& span) const {
  const auto found =
      std::ranges::partition_point(entries_, [&](const Entry& entry) { return !span.before(time, entry.to); });
  return std::min(static_cast<std::size_t>(found - entries_.begin()), size() - 1);
}

}  // namespace simrun::ode
