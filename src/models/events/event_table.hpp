#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scenario/tables/data_file.hpp"

namespace simrun::models {

/// The declaration of an `at` that names a file.
FieldSchema event_table_field();

/// The file of an event's `at`. It is read once, however many events of a range take their rows from it.
class EventTable {
 public:
  /// `names` are those that the event's expressions use, of which `row.HEADER` are read. An entry of `where` for which
  /// `is_indexed` is true is left for `select`.
  EventTable(BuildContext& reader, const ConfigNode& at, const std::vector<std::string>& names,
             const std::function<bool(const ConfigNode&)>& is_indexed);

  /// Keeps the rows whose cells equal `value_of` each such entry, and returns their times.
  Exprs select(const std::function<double(const ConfigNode&)>& value_of);
  /// What `row.HEADER` means among those rows. Nothing for another name.
  std::optional<TypedExpr> cell(const std::string& name) const;

 private:
  Graph& graph_;
  std::vector<ConfigNode> indexed_;
  std::vector<std::string> names_;  ///< of the columns after the time
  DataTable table_;
  std::map<std::vector<double>, std::vector<std::size_t>> rows_;  ///< by their cells under `indexed_`
  std::map<std::string, TypedExpr> cells_;
};

}  // namespace simrun::models
