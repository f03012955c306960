#include "ode/delays/history.hpp"

#include "core/constants.hpp"

namespace simrun::ode {
namespace {

Interpolant still(const double* state) { return {.start_time = 0, .end_time = 1, .start = state, .end = state}; }

}  // namespace

void History::begin(double time, const double* state) {
  pieces_.add(still(state), -infinity, time, kept_);
  pieces_.add(still(state), time, infinity, kept_);
}

void History::record(const Interpolant& step, double from) {
  cut(from);
  pieces_.remove_last();
  pieces_.add(step, from, step.end_time, kept_);
  pieces_.add(step, step.end_time, infinity, kept_);
}

void History::guess_still(const double* state) { guess(still(state)); }

void History::guess(const Interpolant& step) {
  const double from = piece(count()).from;
  pieces_.remove_last();
  pieces_.add(step, from, infinity, kept_);
}

void History::forget_before(double time) {
  // Waiting until half can go makes the cost of moving the rest a constant for each step.
  const std::size_t half = pieces_.size() / 2;
  if (half < 16 || !(pieces_[half].from < time)) return;
  pieces_.remove_first(half);
  forgotten_ += half;
}

std::size_t History::find(double time, std::size_t hint) const {
  for (std::size_t number = hint; number >= forgotten_ && number < count() && number < hint + 2; ++number) {
    if (pieces_.covers(number - forgotten_, time)) return number;
  }
  return forgotten_ + pieces_.find(time, {0, infinity});
}

}  // namespace simrun::ode
