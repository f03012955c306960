#pragma once

#include <string>
#include <vector>

#include "scenario/build_context.hpp"
#include "scenario/tables/data_table.hpp"

/// The columns of a data file, as an object of the scenario with a `file` asks for them.
namespace simrun::scenario {

/// One column of a file or of a list of points, as a model declares it.
struct PointColumn {
  std::string key;                   ///< that names the column of a file
  std::vector<std::string> headers;  ///< to look for when that key is absent
  std::optional<Dimension> dimension{};
  std::size_t position = 0;          ///< from 1, in place of `headers`
  std::size_t default_position = 0;  ///< for when the key is absent, and the file has no header
  bool is_text = false;              ///< every cell goes in `texts`, and one that is no number has the value NaN
};

/// A key that names a column, by its header or its position.
FieldSchema column_field(std::string name, std::string help);
/// The column that such an entry names.
PointColumn column_named_by(const ConfigNode& entry, std::optional<Dimension> dimension = {});

/// Keys that may stand beside a `file`. `read_data_columns` heeds those that are declared.
FieldSchema units_field();
FieldSchema origin_field();
FieldSchema where_field();
/// It replaces the column whose key is "time".
FieldSchema sample_interval_field(std::optional<Dimension> dimension = dimensions::time);

/// Some columns of the entry's `file`, in SI, each with the unit that it was converted from. Dates are seconds since
/// the entry's `origin`, or else since the first row. With no `columns`, it reads all.
DataTable read_data_columns(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                            const TableOptions& options = {});
/// One column of the entry's `file`, in SI.
std::vector<double> read_data_column(BuildContext& reader, const ConfigNode& entry, const PointColumn& column);

/// The text of the file that `file` names, which is recorded as an input.
std::string read_data_file(BuildContext& reader, const ConfigNode& file);
/// Puts a guess about that file in the summary's notes.
void note_on_file(BuildContext& reader, const ConfigNode& file, const std::string& note);

}  // namespace simrun::scenario
