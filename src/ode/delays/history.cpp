#include "ode/delays/history.hpp"

#include <algorithm>
#include <iterator>

#include "core/constants.hpp"
#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::ode {
namespace {

constexpr std::size_t max_bytes = std::size_t{1} << 30;

Interpolant still(const double* state) { return {.start_time = 0, .end_time = 1, .start = state, .end = state}; }

}  // namespace

void History::append(double from, const Interpolant& step) {
  entries_.push_back({from, step.start_time, step.end_time, values_.size(), step.dense_count});
  for (std::size_t row = 0; row < 2 + step.dense_count; ++row) {
    const double* source = row == 0 ? step.start : step.end;
    if (row >= 2) source = step.dense + (row - 2) * step.size;
    for (const std::uint32_t i : kept_) values_.push_back(source[i]);
  }
}

void History::begin(double time, const double* state) {
  append(-infinity, still(state));
  append(time, still(state));
}

void History::record(const Interpolant& step) {
  cut(step.start_time);
  guess(step);
  append(step.end_time, step);
  if (values_.size() * sizeof(double) + entries_.size() * sizeof(Entry) > max_bytes) {
    fail_run("at t = " + rounded_text(step.end_time) +
             " the steps that a delay looks back over fill 1 GiB, which is the limit; take longer steps");
  }
}

void History::cut(double time) { entries_.back().from = time; }

void History::guess_still(const double* state) { guess(still(state)); }

void History::guess(const Interpolant& step) {
  const Entry replaced = entries_.back();
  entries_.pop_back();
  values_.resize(replaced.offset);
  append(replaced.from, step);
}

void History::forget_before(double time) {
  // Waiting until half can go makes the cost of moving the rest a constant for each step.
  const std::size_t half = entries_.size() / 2;
  if (half < 16 || !(entries_[half].from < time)) return;
  const std::size_t offset = entries_[half].offset;
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(half));
  values_.erase(values_.begin(), values_.begin() + static_cast<std::ptrdiff_t>(offset));
  for (Entry& entry : entries_) entry.offset -= offset;
  forgotten_ += half;
}

History::Piece History::piece(std::size_t number) const {
  const std::size_t k = number - forgotten_;
  const Entry& entry = entries_[k];
  const std::size_t n = kept_.size();
  const double* const values = values_.data() + entry.offset;
  return {entry.from,
          k + 1 < entries_.size() ? entries_[k + 1].from : infinity,
          {entry.start_time, entry.end_time, n, values, values + n, values + 2 * n, entry.dense_count}};
}

std::size_t History::find(double time, std::size_t hint) const {
  for (std::size_t k = hint - forgotten_; hint >= forgotten_ && k + 1 < entries_.size() && k < hint - forgotten_ + 2;
       ++k) {
    if (entries_[k].from <= time && time < entries_[k + 1].from) return forgotten_ + k;
  }
  const auto later = std::ranges::upper_bound(std::next(entries_.begin()), entries_.end(), time, {}, &Entry::from);
  return forgotten_ + static_cast<std::size_t>(later - entries_.begin()) - 1;
}

}  // namespace simrun::ode
