#pragma once

#include <vector>

#include "models/nbody/common/world.hpp"
#include "scenario/tables/data_table.hpp"

namespace simrun::models {

/// A table with a row for each body.
class BodyFile {
 public:
  /// `entry` has the `file`, and must outlive this.
  BodyFile(BuildContext& reader, const ConfigNode& entry);

  std::size_t count() const { return table_.lines.size(); }
  std::size_t dimensions() const;
  /// Sets whatever the file has a column for, from the body `first` on.
  void fill(World& world, std::vector<BodyState>& states, std::size_t first) const;

 private:
  bool has(std::size_t column) const { return !table_.columns[column].values.empty(); }
  void check_columns(std::size_t wanted_dimensions) const;
  [[noreturn]] void fail_at(std::size_t row, const std::string& message) const;

  const ConfigNode& entry_;
  DataTable table_;
};

}  // namespace simrun::models
