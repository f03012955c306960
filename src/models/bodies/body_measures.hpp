#pragma once

#include <memory>
#include <vector>

#include "models/bodies/readings.hpp"
#include "run/meter.hpp"

namespace simrun {

/// The user's measures, as expressions in the few readings that they need.
struct BodyMeasures {
  /// `system` are the columns of the whole system, with the time first.
  BodyMeasures(Reader& reader, const Entry& entry, const World& world, const std::vector<BodyColumn>& system);

  std::shared_ptr<Graph> graph;
  View view;
  std::vector<BodyReading> readings;  ///< which the expressions see as their state
  std::vector<Measure> measures;
};

/// Works out the measures of one run. Over each stretch, a polynomial through each reading stands in for it.
class BodyMeters : private StepSource {
 public:
  BodyMeters(const BodyMeasures& measures, const TimeSpan& span, std::span<const double> parameters, Probe& probe);

  double next_time_of_interest() const;
  void on_stretch(const Stretch& stretch);
  /// Adds a result for each measure.
  void conclude(double time, Report& report);

 private:
  const Interpolant& interpolant() override;
  void read_state(double time, double* state);

  const BodyMeasures& measures_;
  TimeSpan span_;
  Probe& probe_;
  std::vector<std::unique_ptr<Meter>> meters_;
  std::vector<double> start_;
  std::vector<double> end_;
  double end_holds_at_ = not_a_number;  ///< the time at which the next stretch can start from `end_`
  std::size_t degree_ = 1;
  std::vector<double> bends_;
};

}  // namespace simrun
