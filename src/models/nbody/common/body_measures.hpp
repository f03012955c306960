#pragma once

#include <memory>
#include <vector>

#include "models/nbody/common/body_observables.hpp"
#include "sim/trajectory.hpp"

namespace simrun::models {

/// The user's measures, as expressions in the few readings that they need.
struct BodyMeasures {
  /// `system` are the columns of the whole system, with the time first.
  BodyMeasures(BuildContext& reader, const ConfigNode& entry, const World& world,
               const std::vector<BodyColumn>& system);

  std::shared_ptr<Graph> graph;
  ExprContext view;
  std::vector<BodyReading> readings;  ///< which the expressions see as their state
  std::vector<Measure> measures;
};

/// Passes a motion's segments to the measures, with a polynomial interpolant of each reading as dense output.
class ReadingInterpolator : private DenseOutputSource {
 public:
  ReadingInterpolator(const BodyMeasures& measures, BodyObservables& observables);

  void pass(const BodySegment& segment, MeasureSet& measures);
  /// The readings at a time. The view is valid until the next call of `pass` or `at`.
  StateView at(double time);

 private:
  const Interpolant& interpolant() override;
  void read_state(double time, double* state);

  const BodyMeasures& measures_;
  BodyObservables& observables_;
  std::vector<double> start_;
  std::vector<double> end_;
  double end_holds_at_ = not_a_number;  ///< the time at which the next segment can start from `end_`
  std::size_t degree_ = 1;
  std::vector<double> dense_;
};

}  // namespace simrun::models
