#pragma once

#include <optional>
#include <span>

#include "expr/eval/program.hpp"
#include "observe/output_spec.hpp"
#include "ode/stepper.hpp"
#include "scenario/build_context.hpp"

namespace simrun::sim {

/// `time.stop`, `integrator.rtol` and a single `integrator.atol`, as functions of a run's parameters.
///
/// Reading a scenario assumes their values, since a model's schema and settings hold them. A caller that only starts
/// runs may drop those `assumptions`, and test the `conditions` in their place.
class RunTimeSettings {
 public:
  /// NaN for one that is as the model has it.
  struct Values {
    bool operator==(const Values& other) const;

    TimeSpan applied_to(TimeSpan span) const;
    /// Nothing if the settings would not change.
    std::optional<IntegratorSettings> applied_to(const IntegratorSettings& settings) const;

    double stop = not_a_number;
    double rtol = not_a_number;
    double atol = not_a_number;
  };

  /// None of them varies.
  RunTimeSettings() = default;
  /// For a model that has been read without error.
  RunTimeSettings(const BuildContext& reader, const System& system, const TimeSpan& span,
                  const IntegratorSettings& settings, const OutputSpec& table);

  Values under(std::span<const double> parameters) const;

  const Exprs& assumptions() const { return assumptions_; }
  /// Where these are true, the span has the same direction, and is far from any length that would be refused.
  const Exprs& conditions() const { return conditions_; }

 private:
  std::optional<Program> program_;
  Exprs assumptions_;
  Exprs conditions_;
};

}  // namespace simrun::sim
