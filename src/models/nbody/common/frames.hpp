#pragma once

#include <vector>

#include "models/nbody/common/body_observables.hpp"
#include "observe/row_sampler.hpp"

namespace simrun::models {

/// The table of a model of many bodies. A frame has a row for each body that is shown, or just one.
struct FrameSpec {
  OutputSpec table;
  std::vector<BodyReading> readings;  ///< of each column
  std::vector<std::size_t> ids;       ///< of each row of a frame
  /// If given, a frame at any other time has only its first row, which then has no id.
  std::optional<double> bodies_only_at{};
};

/// Sets the plot extents of the position columns to the sides of the box.
void mark_extents(FrameSpec& spec, const Box& box);

/// Adds a column such as `x[250]` to `known`, if that is what `item` names.
void add_named_body_column(const ConfigNode& item, const World& world, std::vector<BodyColumn>& known);

/// Reads `output`. `known` are the columns with one value at a time, and it adds any `x[i]` that the table needs.
FrameSpec read_frame_spec(BuildContext& reader, const ConfigNode& output, const World& world,
                          std::vector<BodyColumn>& known, bool has_fixed_steps);

class BodyFrameReader final : public FrameReader {
 public:
  BodyFrameReader(const FrameSpec& spec, const BodyIntegrator& motion, BodyObservables& observables)
      : spec_(spec), motion_(motion), observables_(observables), cells_(spec.readings.size()) {}

  std::size_t rows_per_frame() const override { return spec_.ids.size(); }
  std::size_t rows_at(double time) const override { return shows_bodies(time) ? spec_.ids.size() : 1; }
  std::span<double> read(const StateView& at, std::size_t row) override;

 private:
  bool shows_bodies(double time) const { return spec_.bodies_only_at.value_or(time) == time; }

  const FrameSpec& spec_;
  const BodyIntegrator& motion_;
  BodyObservables& observables_;
  std::vector<double> cells_;
  std::vector<double> shared_ = cells_;  ///< the cells that are the same in all rows of the frame
};

}  // namespace simrun::models
