#pragma once

#include <vector>

#include "models/bodies/world.hpp"
#include "scenario/data_table.hpp"

namespace simrun {

/// A table with a row for each body.
class BodyFile {
 public:
  /// `entry` has the `file`, and must outlive this.
  BodyFile(Reader& reader, const Entry& entry);

  std::size_t count() const { return table_.lines.size(); }
  std::size_t dimensions() const;
  /// Sets whatever the file has a column for, from the body `first` on.
  void fill(World& world, std::vector<BodyState>& states, std::size_t first) const;

 private:
  bool has(std::size_t column) const { return !table_.columns[column].values.empty(); }
  void check_columns(std::size_t wanted_dimensions) const;
  [[noreturn]] void fail_at(std::size_t row, const std::string& message) const;

  const Entry& entry_;
  DataTable table_;
};

}  // namespace simrun
