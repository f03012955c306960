#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ode/interpolant.hpp"

namespace simrun::ode {

/// The dense output of some of a system's states, as pieces that are numbered from 0 and join end to end.
/// The first holds the initial values for all earlier time, and the last is a guess at all later time.
class History {
 public:
  struct Piece {
    double from = 0;  ///< the times that it stands for
    double to = 0;
    Interpolant curve;  ///< of the kept states alone; good until the history is next changed
  };

  /// `kept` lists the states to keep.
  explicit History(std::vector<std::uint32_t> kept) : kept_(std::move(kept)) {}

  void begin(double time, const double* state);
  /// Adds a step, in place of all that follows its start. The guess carries its polynomial on.
  void record(const Interpolant& step);
  /// Drops what follows `time`, as when an event cuts a step short.
  void cut(double time);
  void guess_still(const double* state);
  void guess(const Interpolant& step);
  void forget_before(double time);

  const std::vector<std::uint32_t>& kept() const { return kept_; }
  /// The number of the guess.
  std::size_t count() const { return forgotten_ + entries_.size() - 1; }
  Piece piece(std::size_t number) const;
  /// The number of the piece that holds `time`, or of the oldest. `hint` is tried first.
  std::size_t find(double time, std::size_t hint) const;

 private:
  struct Entry {
    double from = 0;
    double start_time = 0;  ///< of the step that gave the polynomial
    double end_time = 0;
    std::size_t offset = 0;  ///< into `values_`
    std::size_t dense_count = 0;
  };

  void append(double from, const Interpolant& step);

  std::vector<std::uint32_t> kept_;
  std::vector<Entry> entries_;
  std::vector<double> values_;
  std::size_t forgotten_ = 0;
};

}  // namespace simrun::ode
