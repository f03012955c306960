#include "api/table_recorder.hpp"

#include <algorithm>

#include "core/constants.hpp"
#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "simrun/error.hpp"

namespace simrun {

using namespace core;

namespace {

[[noreturn]] void refuse_column(std::string_view name, const std::vector<std::string>& known) {
  throw Error(Error::Kind::misuse, "the table has no column " + quote(name) + suggestion(name, known));
}

}  // namespace

double OutputRow::at(std::string_view name) const {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) refuse_column(name, {names.begin(), names.end()});
  return values[static_cast<std::size_t>(found - names.begin())];
}

const OutputColumn& OutputTable::at(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &OutputColumn::name);
  if (found == columns.end()) refuse_column(name, names_of(columns));
  return *found;
}

}  // namespace simrun

namespace simrun::api {

void TableRecorder::begin(const std::vector<ColumnInfo>& given) {
  const std::vector<ColumnInfo> headings = with_each_element(given);
  names_ = names_of(headings);
  text_.assign(headings.size(), "");
  labels_.clear();
  table_.columns.clear();
  for (const ColumnInfo& heading : headings) {
    labels_.push_back(heading.labels);
    table_.columns.push_back({heading.name});
  }
}

void TableRecorder::label(std::size_t column, std::size_t index, std::string_view text) {
  if (index >= labels_[column].size()) labels_[column].resize(index + 1);
  labels_[column][index] = text;
}

void TableRecorder::row(std::span<const double> cells) {
  values_.assign(cells.begin(), cells.end());
  for (std::size_t k = 0; k < cells.size(); ++k) {
    if (!labels_[k].empty()) {
      const bool has_label = cells[k] >= 0 && cells[k] < static_cast<double>(labels_[k].size());
      text_[k] = has_label ? labels_[k][static_cast<std::size_t>(cells[k])] : "";
      values_[k] = not_a_number;
      if (keeps_rows) table_.columns[k].text.push_back(text_[k]);
    }
    if (keeps_rows) table_.columns[k].values.push_back(values_[k]);
  }
  try {
    if (callback && !thrown) callback({names_, values_, text_});
  } catch (...) {
    thrown = std::current_exception();
  }
}

}  // namespace simrun::api
