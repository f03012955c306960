#include "models/queue/arrivals.hpp"

#include <algorithm>

namespace simrun::models::queue {

Arrivals::Arrivals(const Source& source, RandomKey key, double start)
    : source_(source),
      times_(key, source.purpose),
      sizes_(key, source.purpose + " batch"),
      steady_batch_(source.batch.is_constant() ? source.batch.mean() : -1) {
  if (source.interval && source.interval->is_constant()) clock_.emplace(start, source.interval->mean());
  if (!source.interval && source.rate.breakpoints.empty() && source.rate(0) > 0) mean_gap_ = 1 / source.rate(0);
}

double Arrivals::next_in_general(double time) {
  if (clock_) return clock_->at(++ticks_);
  return source_.interval ? time + source_.interval->sample(times_) : next_by_thinning(time);
}

/// On each piece of the rate, candidates come at a rate that it cannot exceed there, and some are kept.
double Arrivals::next_by_thinning(double time) {
  const Piecewise& rate = source_.rate;
  for (auto i = static_cast<std::size_t>(search_table(&rate.breakpoints, time)); i < rate.pieces.size(); ++i) {
    const Piecewise::Piece& piece = rate.pieces[i];
    const double end = i < rate.breakpoints.size() ? rate.breakpoints[i] : infinity;
    double ceiling = piece.coefficients.front();
    double power = 1;
    for (std::size_t k = 1; k < piece.coefficients.size(); ++k)
      ceiling += std::max(piece.coefficients[k], 0.0) * (power *= end - piece.origin);
    while (ceiling > 0 && (time += times_.exponential() / ceiling) < end) {
      if (times_.uniform() * ceiling < rate(time)) return time;
    }
    time = end;
  }
  return infinity;
}

}  // namespace simrun::models::queue
