#pragma once

#include <optional>
#include <vector>

#include "core/time_grid.hpp"
#include "study/read/study_build_context.hpp"

namespace simrun::study {

/// The values that a sweep gives one factor.
class SweepAxis {
 public:
  SweepAxis(std::size_t which, std::vector<double> values);
  /// From `from` to `to`, evenly or by equal ratios.
  SweepAxis(std::size_t which, double from, double to, std::uint64_t values, bool by_ratios);

  double at(std::uint64_t i) const;
  std::uint64_t index_of_max() const;
  bool is_listed() const { return !listed_.empty(); }

  std::size_t factor;
  std::uint64_t count;
  bool is_log = false;

 private:
  std::vector<double> listed_;
  double from_ = 0;
  double to_ = 0;
  TimeGrid even_{0, 1};
};

/// Reads a list of values or a range, for the path that is the entry's key.
SweepAxis read_axis(StudyBuildContext& build_context, const ConfigNode& entry);
/// Reads a table with a column for each path, and a row for each member.
std::vector<SweepAxis> read_axes_from_file(StudyBuildContext& build_context, const ConfigNode& entry);

}  // namespace simrun::study
