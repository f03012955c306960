#include "scenario/arrays/data_array.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/text.hpp"
#include "scenario/tables/csv_tokenizer.hpp"
#include "scenario/tables/data_file.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

TypedExpr data_value(Graph& graph, double in_si, const std::optional<Unit>& unit) {
  return unit ? term_in(*unit, graph.parameter(in_si), in_si) : TypedExpr{graph.parameter(in_si)};
}

/// The marks for a missing number are no labels, so a row that has one is not dropped as a header.
bool could_be_label(const std::string& cell) {
  const auto marks = std::to_array<std::string_view>({".", "nan", "na", "n/a", "inf", "-inf", "null"});
  return !read_local_number(cell) && !cell.starts_with('#') && std::ranges::count(marks, lowercase(cell)) == 0;
}

/// A spreadsheet's error values, such as #N/A, start as comments do.
bool is_comment_line(std::string_view line) {
  return line.starts_with('#') && !(line.size() > 2 && line[1] >= 'A' && line[1] <= 'Z' && line[2] < 'a');
}

/// Going by the last row of numbers, which is no title.
char separator_of(std::string_view text) {
  std::string_view line;
  while (!text.empty() && (line.find_first_of("0123456789") == std::string_view::npos || is_comment_line(line))) {
    const std::size_t start = text.rfind('\n') + 1;
    line = trimmed(text.substr(start));
    text = text.substr(0, start == 0 ? 0 : start - 1);
  }
  for (const char separator : {';', '\t', '|', ','}) {
    if (line.find(separator) != std::string_view::npos) return separator;
  }
  return ' ';
}

/// The numbers of a file, with or without labels above them and to their left.
class CellMatrix {
 public:
  CellMatrix(const std::string& text, const std::string& path, const std::string& labels)
      : file_(std::make_shared<const std::string>(path)), separator_(separator_of(text)) {
    split(text);
    take_labels(labels);
    if (rows_.empty() || width() == 0) fail(1, "there are no numbers in this file");
    for (const Row& row : rows_) {
      for (const std::string& cell : std::span(row.cells).subspan(first_column_))
        locale_.learn(read_local_number(cell).value_or(LocalNumber{}));
    }
  }

  std::size_t height() const { return rows_.size(); }
  std::size_t width() const { return rows_.front().cells.size() - first_column_; }

  /// Nothing if the file has no header.
  std::string heading(std::size_t column) const {
    return header_.size() >= width() ? header_[header_.size() - width() + column] : "";
  }

  void check_length(std::size_t i, const std::string& name) const {
    if (rows_[i].cells.size() == rows_.front().cells.size()) return;
    fail(rows_[i].line, fmt::format("{0}[{1}] has {2} values, but {0}[0] has {3}; the rows must all be as long", name,
                                    i, rows_[i].cells.size() - first_column_, width()));
  }

  double number(std::size_t i, std::size_t column) {
    const std::string& cell = rows_[i].cells[first_column_ + column];
    const std::optional<LocalNumber> value = read_local_number(cell);
    if (!value) {
      fail(rows_[i].line,
           fmt::format("cell {} {} where a plain number should be{}", first_column_ + column + 1,
                       cell.empty() ? "is empty" : "has " + quote(cell),
                       i == 0 || column == 0 ? "; if it is a label, say where those are with 'labels'" : ""));
    }
    if (value->doubtful_mark != 0 && !locale_.scale_of(value->doubtful_mark)) fail(rows_[i].line, doubt_about(*value));
    return locale_.settle(*value);
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes = locale_.notes();
    if (!header_.empty())
      notes.push_back(fmt::format("the lines before line {} are taken as labels", rows_.front().line));
    if (first_column_ > 0) notes.emplace_back("the first column is taken as labels");
    return notes;
  }

 private:
  struct Row {
    int line = 0;
    Cells cells;
  };

  [[noreturn]] void fail(int line, const std::string& message) const {
    throw InputError(Diagnostic{{file_, line}, "", message});
  }

  void split(const std::string& text) {
    CsvTokenizer rows(text, separator_);
    rows_.reserve(static_cast<std::size_t>(std::min<std::ptrdiff_t>(std::ranges::count(text, '\n') + 1, 1'000'000)));
    double count = 0;
    for (Cells cells; rows.next(cells);) {
      if (cells.empty() || (is_comment_line(cells.front()) && !rows.starts_quoted())) continue;
      count += static_cast<double>(cells.size());
      if (count > limits::array_elements)
        fail(rows.line(), "this has more than " + rounded_text(limits::array_elements) + " cells, which is the limit");
      rows_.push_back({rows.line(), cells});
    }
  }

  /// Pandas heads its columns 0, 1, 2 after an empty corner.
  static bool is_header(const Cells& cells) {
    bool counts = cells.front().empty();
    for (std::size_t k = 1; k < cells.size(); ++k) counts = counts && cells[k] == std::to_string(k - 1);
    return counts || std::ranges::all_of(cells, could_be_label);
  }

  void take_labels(const std::string& labels) {
    auto first = std::ranges::find_if_not(rows_, is_header, &Row::cells);
    if (labels == "none" || labels == "left") first = rows_.begin();
    if ((labels == "top" || labels == "both") && first == rows_.begin() && !rows_.empty()) ++first;
    if (first != rows_.begin()) header_ = std::prev(first)->cells;
    rows_.erase(rows_.begin(), first);
    if (rows_.empty()) return;
    // R leaves the corner out of the header, or leaves it empty.
    const std::size_t length = rows_.front().cells.size();
    const bool has_corner =
        (header_.size() == length && header_.front().empty()) || (header_.size() + 1 == length && length > 2);
    const bool are_words = std::ranges::all_of(
        rows_, [](const Row& row) { return !row.cells.front().empty() && could_be_label(row.cells.front()); });
    first_column_ = labels == "left" || labels == "both" || (labels == "auto" && (has_corner || are_words)) ? 1 : 0;
  }

  std::shared_ptr<const std::string> file_;
  char separator_;
  NumberLocale locale_{separator_};
  std::vector<Row> rows_;
  Cells header_;
  std::size_t first_column_ = 0;
};

/// Of a heading such as "mass [kg]". Other brackets are taken as a part of a label.
std::optional<Unit> unit_in(const std::string& heading) {
  const std::size_t open = heading.find_last_of("[(");
  if (open == std::string::npos || open == 0 || !(heading.ends_with(']') || heading.ends_with(')'))) return {};
  const std::string inside = heading.substr(open + 1, heading.size() - open - 2);
  try {
    return read_local_number(inside) ? std::nullopt : std::optional(parse_unit(inside));
  } catch (const TextError&) {
    return std::nullopt;
  }
}

std::vector<std::optional<Unit>> column_units(const CellMatrix& grid, const ConfigNode& entry) {
  std::vector<std::optional<Unit>> units(grid.width());
  for (std::size_t column = 0; column < units.size(); ++column)
    units[column] = entry["unit"] ? read_unit(entry["unit"]) : unit_in(grid.heading(column));
  for (const ConfigNode& item : entry["units"].items()) {
    std::size_t column = 0;
    while (column < units.size() && !same_header(item.key(), grid.heading(column))) ++column;
    if (column == units.size())
      item.fail("no column is headed " + quote(item.key()) + "; for the unit of all the numbers, give 'unit'");
    units[column] = read_unit(item);
  }
  return units;
}

DataArray whole_file(BuildContext& reader, const ConfigNode& entry) {
  const std::string path = path_relative_to(entry["file"].location(), entry["file"].text());
  std::optional<CellMatrix> grid;
  try {
    grid.emplace(read_data_file(reader, entry["file"]), path, entry["labels"] ? entry["labels"].text() : "auto");
  } catch (const TextError& error) {
    entry["file"].fail(error.what());
  }
  if (entry["where"]) entry["where"].fail("needs 'column'");
  const std::vector<std::optional<Unit>> units = column_units(*grid, entry);
  DataArray array{{}, grid->height() > 1 && grid->width() > 1 ? grid->width() : 0};
  array.values.reserve(std::min(grid->height() * grid->width(), static_cast<std::size_t>(limits::array_elements)));
  for (std::size_t i = 0; i < grid->height(); ++i) {
    grid->check_length(i, entry.key());
    for (std::size_t column = 0; column < units.size(); ++column) {
      const std::optional<Unit>& unit = units[column];
      const double number = grid->number(i, column);
      array.values.push_back(data_value(reader.graph(), unit ? unit->to_si(number) : number, unit));
    }
  }
  for (const std::string& note : grid->notes()) note_on_file(reader, entry["file"], note);
  return array;
}

DataArray one_column(BuildContext& reader, const ConfigNode& entry) {
  for (const char* key : {"labels", "unit"}) {
    if (entry[key]) entry[key].fail("does not go with 'column', which is found by its header and takes 'units'");
  }
  const DataColumn column = read_data_columns(reader, entry, {{"column", {}}}).columns.front();
  if (static_cast<double>(column.values.size()) > limits::array_elements)
    entry["file"].fail("has more than " + rounded_text(limits::array_elements) + " rows, which is the limit");
  DataArray array;
  array.values.reserve(column.values.size());
  for (const double number : column.values) array.values.push_back(data_value(reader.graph(), number, column.unit));
  return array;
}

FieldSchemas data_array_keys() {
  return {
      field::file("file", "A table, such as a CSV file, that holds a list or a matrix.").required(),
      column_field("column", "The header or position of the one column to read. Without it, all the numbers are read."),
      field::choice("labels", {"auto", "none", "top", "left", "both"},
                    "Where a matrix has labels. By default, those that are not numbers are found."),
      field::text("unit", "The unit of all the numbers."),
      units_field(),
      where_field(),
  };
}

}  // namespace

FieldSchema data_array_field() { return field::object("", data_array_keys, "").marked_by("file"); }

DataArray read_data_array(BuildContext& reader, const ConfigNode& entry) {
  return entry["column"] ? one_column(reader, entry) : whole_file(reader, entry);
}

}  // namespace simrun::scenario
