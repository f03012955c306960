#pragma once

#include <vector>

#include "models/nbody/common/body_observables.hpp"
#include "observe/row_sampler.hpp"

namespace simrun::models {

/// The table of a model of many bodies. A frame has a row for each body that is shown, or just one.
struct FramePlan {
  OutputSpec table;
  std::vector<BodyReading> readings;  ///< of each column
  std::vector<std::size_t> ids;       ///< of each row of a frame
};

/// Sets the plot extents of the position columns to the sides of the box.
void mark_extents(FramePlan& plan, const Box& box);

/// Reads `output`. `known` are the columns with one value at a time, and it adds any `x[i]` that the table needs.
FramePlan read_frame_plan(BuildContext& reader, const ConfigNode& output, const World& world,
                          std::vector<BodyColumn>& known, bool has_fixed_steps);

class BodyFrameReader final : public FrameReader {
 public:
  BodyFrameReader(const FramePlan& plan, const BodyIntegrator& motion, BodyObservables& observables)
      : plan_(plan), motion_(motion), observables_(observables), cells_(plan.readings.size()) {}

  std::size_t rows_per_frame() const override { return plan_.ids.size(); }
  std::span<double> read(const StateView& at, std::size_t row) override;

 private:
  const FramePlan& plan_;
  const BodyIntegrator& motion_;
  BodyObservables& observables_;
  std::vector<double> cells_;
};

}  // namespace simrun::models
