#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "run/model.hpp"

namespace simrun {

/// A number worked out from the whole solution.
struct Measure {
  enum class Kind : std::uint8_t {
    max,
    min,
    time_of_max,
    time_of_min,
    integral,
    mean,
    rms,
    value,
    first_time,
    last_time,
    final_value
  };

  Named result;
  Kind kind = Kind::max;
  Expr subject;
  std::optional<double> from{};  ///< or the time of a `value`
  std::optional<double> to{};
  bool before_events = false;
  bool keeps_moment = false;
};

/// When an extreme was reached, and the state then.
struct Moment {
  double time = not_a_number;
  std::vector<double> state;
};

/// The declaration of a scenario's `measure`.
Field measure_field();

/// Reads all the measures but the formulas. `time` is the model's first column.
std::vector<Measure> read_measures(Reader& reader, const Entry& measures, Scope& scope, const Named& time,
                                   const TimeSpan& span);

/// Reads a time or a length of time, which in discrete time is a whole number.
double read_time(Reader& reader, const Entry& entry, const Named& time);

}  // namespace simrun
