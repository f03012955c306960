#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "observe/output_schema.hpp"

namespace simrun::ode {
class ExprContext;
}

namespace simrun::observe {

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

  bool is_average() const { return kind == Kind::integral || kind == Kind::mean || kind == Kind::rms; }
  bool is_of_condition() const { return kind == Kind::first_time || kind == Kind::last_time; }
  /// What is accumulated, as a mode reads it. Call it with the graph locked.
  Expr subject_in(const ExprContext& view) const;

  OutputVariable result;
  Kind kind = Kind::max;
  Expr subject;
  std::optional<double> from{};  ///< or the time of a `value`
  std::optional<double> to{};
  bool before_events = false;
  bool keeps_moment = false;
};

/// When an extreme was reached, and the state then.
struct ExtremumState {
  double time = not_a_number;
  std::vector<double> state;
};

/// The declaration of a scenario's `measure`.
FieldSchema measure_field();

/// Reads all the measures but the formulas. `time` is the model's first column.
std::vector<Measure> read_measures(BuildContext& reader, const ConfigNode& measures, Scope& scope,
                                   const OutputVariable& time, const TimeSpan& span);

/// Reads a time or a length of time, which in discrete time is a whole number.
double read_time(BuildContext& reader, const ConfigNode& entry, const OutputVariable& time);

}  // namespace simrun::observe
