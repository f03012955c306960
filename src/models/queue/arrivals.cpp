#include "models/queue/arrivals.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace simrun::models::queue {
namespace {

std::size_t as_count(double size) { return static_cast<std::size_t>(std::clamp(size, 0.0, limits::customers + 1)); }

}  // namespace

Arrivals::Arrivals(const Source& source, RandomKey key, TimeSpan span)
    : source_(source),
      times_(key, source.purpose),
      sizes_(key, source.purpose + " batch"),
      horizon_(std::min(source.until, span.stop)),
      next_row_(std::ranges::lower_bound(source.log, span.start, {}, &LoggedArrival::time)) {
  if (source.interval && source.interval->is_constant()) clock_.emplace(span.start, source.interval->mean());
  if (source.batch.is_constant()) steady_batch_ = as_count(source.batch.mean());
  const Piecewise& rate = source.rate.function;
  if (rate.breakpoints.empty() && rate(0) > 0) mean_gap_ = 1 / rate(0);
}

[[gnu::noinline]] std::size_t Arrivals::draw_batch_size() { return as_count(std::round(source_.batch.sample(sizes_))); }

[[gnu::noinline]] double Arrivals::next_in_general(double time) {
  if (clock_) return clock_->at(++ticks_);
  if (source_.interval) return time + source_.interval->sample(times_);
  if (source_.log.empty()) return next_by_thinning(time);
  if (next_row_ == source_.log.end()) return infinity;
  row_ = &*next_row_++;
  return row_->time;
}

/// On each piece of the rate, candidates come at a rate that it cannot exceed there, and some are kept.
double Arrivals::next_by_thinning(double time) {
  const Signal& rate = source_.rate;
  for (Signal::Position at = rate.position_at(time); time < horizon_; at = rate.after(at)) {
    const Piecewise::Piece& piece = rate.function.pieces[at.piece];
    const double end = rate.end_of(at);
    const double shift = at.cycle * rate.period;
    double ceiling = piece.coefficients.front();
    double power = 1;
    for (std::size_t k = 1; k < piece.coefficients.size(); ++k)
      ceiling += std::max(piece.coefficients[k], 0.0) * (power *= end - shift - piece.origin);
    while (ceiling > 0 && (time += times_.exponential() / ceiling) < end) {
      if (times_.uniform() * ceiling < rate.function(time - shift)) return time;
    }
    time = end;
  }
  return infinity;
}

}  // namespace simrun::models::queue
