#pragma once

#include <memory>
#include <vector>

#include "models/bodies/readings.hpp"
#include "run/trajectory.hpp"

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

/// Gives the measures a motion's segments. Over each, a polynomial through each reading stands in for it.
class ReadingInterpolator : private StepSource {
 public:
  ReadingInterpolator(const BodyMeasures& measures, Probe& probe);

  void pass(const Stretch& stretch, MeasureSet& measures);
  /// Good until the next call of either function.
  Snapshot at(double time);

 private:
  const Interpolant& interpolant() override;
  void read_state(double time, double* state);

  const BodyMeasures& measures_;
  Probe& probe_;
  std::vector<double> start_;
  std::vector<double> end_;
  double end_holds_at_ = not_a_number;  ///< the time at which the next stretch can start from `end_`
  std::size_t degree_ = 1;
  std::vector<double> bends_;
};

}  // namespace simrun
