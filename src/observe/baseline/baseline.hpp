#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "observe/output_schema.hpp"

namespace simrun::observe {

/// Gives each distinct text a number, so that a column of text can be compared as one of numbers.
class StringInterner {
 public:
  double number_of(std::string_view text);
  const std::string& text_of(double number) const { return texts_[static_cast<std::size_t>(number)]; }

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::size_t> numbers_;
};

/// A stored table that a run's table must stay close to. All its numbers are in the table's units.
struct Baseline {
  struct Column {
    /// With the unit.
    std::string title() const {
      return name + heading->name.substr(std::min(heading->name.find(" ["), heading->name.size()));
    }

    std::size_t position = 0;  ///< in a row of the table
    std::size_t heading_index = 0;
    const ColumnInfo* heading = nullptr;  ///< in the output schema; it may stand for a whole array
    std::string name{};                   ///< without the heading's unit
    double tolerance = 0;
    std::vector<double> values{};  ///< NaN for an empty cell
  };

  std::string file;
  std::vector<Column> columns;  ///< the first is the table's first
  StringInterner texts;
  /// Rows in time are compared as curves. Any others are compared one by one.
  bool is_in_time = false;
  double direction = 1;
  double time_slack = 0;
  std::optional<std::size_t> series;  ///< of the columns, the one that tells bodies or actors apart
};

/// The declaration of a scenario's `baseline`.
FieldSchema baseline_field();

/// Null if the scenario has none. The schema must outlive it.
std::shared_ptr<const Baseline> read_baseline(BuildContext& reader, const ConfigNode& entry,
                                              const OutputSchema& schema);

}  // namespace simrun::observe
