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
  /// If given, a frame at any other time has only its first row, which then has no id.
  std::optional<double> bodies_only_at{};
};

/// Sets the plot extents of the position columns to the sides of the box.
void mark_extents(FramePlan& plan, const Box& box);

/// Adds a column such as `x[250]` to `known`, if that is what `item` names.
void add_named_body_column(const ConfigNode& item, const World& world, std::vector<BodyColumn>& known);

/// Reads `output`. `known` are the columns with one value at a time, and it adds any `x[i]` that the table needs.
FramePlan read_frame_plan(BuildContext& reader, const ConfigNode& output, const World& world,
                          std::vector<BodyColumn>& known, bool has_fixed_steps);

class BodyFrameReader final : public FrameReader {
 public:
  BodyFrameReader(const FramePlan& plan, const BodyIntegrator& motion, BodyObservables& observables)
      : plan_(plan), motion_(motion), observables_(observables), cells_(plan.readings.size()) {}

  std::size_t rows_per_frame() const override { return plan_.ids.size(); }
  std::size_t rows_at(double time) const override { return shows_bodies(time) ? plan_.ids.size() : 1; }
  std::span<double> read(const StateView& at, std::size_t row) override;

 private:
  bool shows_bodies(double time) const { return plan_.bodies_only_at.value_or(time) == time; }

  const FramePlan& plan_;
  const BodyIntegrator& motion_;
  BodyObservables& observables_;
  std::vector<double> cells_;
  std::vector<double> shared_ = cells_;  ///< the cells that are the same in all rows of the frame
};

}  // namespace simrun::models
