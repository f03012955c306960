#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ode/dense_output.hpp"

namespace simrun::ode {

/// The dense output of some of a system's states, as pieces that are numbered from 0 and join end to end.
/// The first holds the initial values for all earlier time, and the last is a guess at all later time.
class History {
 public:
  /// `kept` lists the states to keep.
  explicit History(std::vector<std::uint32_t> kept) : kept_(std::move(kept)) {}

  void begin(double time, const double* state);
  /// Adds a step from a time within it, in place of all that follows that time. The guess carries its polynomial on.
  void record(const Interpolant& step, double from);
  void record(const Interpolant& step) { record(step, step.start_time); }
  /// Drops what follows `time`, as when an event cuts a step short.
  void cut(double time) { pieces_.move_last_boundary(time); }
  void guess_still(const double* state);
  void guess(const Interpolant& step);
  void forget_before(double time);

  const std::vector<std::uint32_t>& kept() const { return kept_; }
  std::size_t bytes() const { return pieces_.bytes(); }
  /// The number of the guess.
  std::size_t count() const { return forgotten_ + pieces_.size() - 1; }
  DenseOutput::Piece piece(std::size_t number) const { return pieces_[number - forgotten_]; }
  /// The number of the piece that holds `time`, or of the oldest. `hint` is tried first.
  std::size_t find(double time, std::size_t hint) const;

 private:
  std::vector<std::uint32_t> kept_;
  DenseOutput pieces_;
  std::size_t forgotten_ = 0;
};

}  // namespace simrun::ode
