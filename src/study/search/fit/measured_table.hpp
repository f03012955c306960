#pragma once

#include <memory>
#include <string>
#include <vector>

#include "observe/output_schema.hpp"
#include "scenario/tables/data_file.hpp"

namespace simrun::study {

/// The columns of a fit's file: numbers in SI, and labels. A gap is NaN.
class MeasuredTable {
 public:
  explicit MeasuredTable(const ConfigNode& fit);

  /// These ask for a column before `read`, and give its position. `entry` names it.
  std::size_t add_numbers(const ConfigNode& entry, std::optional<Dimension> dimension);
  std::size_t add_labels(const ConfigNode& entry);
  std::size_t add_times(const OutputVariable& time);
  /// Throws `InputError`.
  void read(BuildContext& reader);

  std::size_t row_count() const { return table_.lines.size(); }
  const DataColumn& column(std::size_t k) const { return table_.columns[k]; }
  /// Of a column of labels, it is a position in `labels(k)`.
  double at(std::size_t k, std::size_t row) const { return table_.columns[k].values[row]; }
  const std::vector<std::string>& labels(std::size_t k) const { return labels_[k]; }
  /// A cell, for a message.
  std::string text_at(std::size_t k, std::size_t row) const;

  Location location_of(std::size_t row) const { return {path_, table_.lines[row]}; }
  [[noreturn]] void refuse(std::size_t row, const std::string& message) const;

 private:
  ConfigNode fit_;
  std::shared_ptr<const std::string> path_;
  std::vector<PointColumn> wanted_;
  std::vector<std::vector<std::string>> labels_;  ///< of each column
  DataTable table_;
};

}  // namespace simrun::study
