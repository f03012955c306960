#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/time_span.hpp"
#include "ode/interpolant.hpp"

namespace simrun::ode {

/// Copies of the interpolants of successive steps: a solution as a piecewise polynomial.
class DenseOutput {
 public:
  struct Piece {
    double from = 0;  ///< the times that it stands for, which may be only a part of its step
    double to = 0;
    Interpolant curve;  ///< good until the store is next changed
  };

  void add(const Interpolant& step, double from, double to);
  /// Keeps only the listed states.
  void add(const Interpolant& step, double from, double to, std::span<const std::uint32_t> states);
  void remove_first(std::size_t count);
  void remove_last();
  /// Moves the time at which the last piece takes over from the one before.
  void move_last_boundary(double time);

  std::size_t size() const { return entries_.size(); }
  std::size_t bytes() const { return values_.size() * sizeof(double) + entries_.size() * sizeof(Entry); }
  bool covers(std::size_t i, double time) const { return entries_[i].from <= time && time < entries_[i].to; }
  Piece operator[](std::size_t i) const {
    const Entry& entry = entries_[i];
    const double* const start = values_.data() + entry.offset;
    const std::size_t n = state_count_;
    return {entry.from,
            entry.to,
            {entry.start_time, entry.end_time, n, start, start + n, start + 2 * n, entry.dense_count}};
  }
  /// The first piece that ends after `time`, or the last.
  std::size_t find(double time, const TimeSpan& span) const;

 private:
  struct Entry {
    double from = 0;
    double to = 0;
    double start_time = 0;
    double end_time = 0;
    std::size_t dense_count = 0;
    std::size_t offset = 0;  ///< into `values_`
  };

  std::size_t state_count_ = 0;
  std::vector<Entry> entries_;
  std::vector<double> values_;
};

}  // namespace simrun::ode
