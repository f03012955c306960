#pragma once

#include <cstdint>
#include <optional>

#include "results.hpp"
#include "scenario.hpp"
#include "tape.hpp"

namespace reference {

// Where a value stands among the events of its instant. With no event, it is `only`.
enum class Phase : std::uint8_t { only, before, between, after };

// Takes one measure from the values of its expression.
class Accumulator {
 public:
  Accumulator(Measure measure, double start, Perturbation perturbation)
      : measure_(std::move(measure)), start_(start), perturbation_(perturbation) {}

  const Measure& measure() const { return measure_; }
  bool is_integral() const;
  bool wants_time() const {
    return measure_.statistic == Statistic::time_of_max || measure_.statistic == Statistic::time_of_min;
  }
  bool covers(double t) const;
  // Whether the measure's window ends, or its value is taken, within `distance` before t.
  bool has_time_near(double t, double distance) const;

  void add_instant(double t, const NodeValue& value, Phase phase);
  // The inside of a step, from its values at the start, the middle and the end.
  void add_step(double t0, double t1, const NodeValue& a, const NodeValue& b, const NodeValue& c);
  // The value at t is in doubt. A measure that needs it has no result.
  void doubt(double t);

  std::optional<Result> result() const;

 private:
  void add_candidate(double t, const NodeValue& value);

  Measure measure_;
  double start_;
  Perturbation perturbation_;
  std::optional<double> value_;
  std::optional<double> best_;
  double integral_ = 0;
  double duration_ = 0;
  bool is_doubtful_ = false;
  bool is_tied_ = false;
};

}  // namespace reference
