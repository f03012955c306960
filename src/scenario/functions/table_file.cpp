#include "scenario/functions/table_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <span>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/sorted_set.hpp"
#include "core/text.hpp"
#include "scenario/tables/number_locale.hpp"
#include "scenario/tables/table_header.hpp"

namespace simrun::scenario {
namespace {

std::optional<Unit> unit_named(std::string_view text) {
  try {
    return text.empty() || text == "-" ? std::nullopt : std::optional(parse_unit(unbracketed(std::string(text))));
  } catch (const TextError&) {
    return std::nullopt;
  }
}

/// A spreadsheet saves a cell as it shows it, so a number may have a unit of its own, as in "50%".
struct NumberCell {
  LocalNumber number;
  std::optional<Unit> unit{};
};

std::optional<NumberCell> number_cell(std::string_view cell) {
  if (const auto number = read_local_number(cell)) return NumberCell{*number};
  const std::size_t end = std::min(cell.size(), cell.find_first_not_of("0123456789+-., "));
  const auto number = read_local_number(trimmed(cell.substr(0, end)));
  const auto unit = number ? unit_named(cell.substr(end)) : std::nullopt;
  return number && unit ? std::optional(NumberCell{*number, unit}) : std::nullopt;
}

bool is_number_cell(const std::string& cell) { return number_cell(cell).has_value(); }

/// The separator that gives the most rows of numbers. The comma comes late, as it may be a decimal mark.
char separator_of_numbers(std::string_view text) {
  char best = ',';
  std::size_t max = 0;
  for (const char separator : {';', '\t', '|', ',', ' '}) {
    CsvTokenizer rows(text, separator);
    std::size_t count = 0;
    for (Cells cells; rows.line() < limits::title_lines + 100 && rows.next(cells);) {
      std::erase(cells, "");
      count += cells.size() > 1 && is_number_cell(cells[0]) && is_number_cell(cells[1]) ? 1 : 0;
    }
    if (count > max) best = separator;
    max = std::max(max, count);
  }
  return best;
}

/// "B7", as a spreadsheet calls it.
std::string cell_name(std::size_t column, int line) {
  std::string letters;
  for (std::size_t rest = column + 1; rest > 0; rest = (rest - 1) / 26)
    letters.insert(letters.begin(), static_cast<char>('A' + (rest - 1) % 26));
  return letters + std::to_string(line);
}

using FileName = std::shared_ptr<const std::string>;

[[noreturn]] void fail_in(const FileName& file, int line, const std::string& message) {
  throw InputError(Diagnostic{{file, line}, "", message});
}

/// The units that the scenario gives, of the axes and then of the values.
std::vector<std::optional<Unit>> given_units(const TableUnits& given, std::size_t axis_count, const FileName& file) {
  std::vector<std::optional<Unit>> units = given.of_axes;
  if (!units.empty() && units.size() != axis_count)
    fail_in(file, 0,
            fmt::format("'axis_units' has {} entries, but this table has {} ax{}s", units.size(), axis_count,
                        axis_count == 1 ? 'i' : 'e'));
  units.resize(axis_count);
  units.push_back(given.of_values);
  return units;
}

/// Finds the axes of points that come in any order.
void fill_grid(const DataTable& rows, const FileName& file, TableFile& table) {
  std::vector<double> point(table.axes.size());
  std::map<std::vector<double>, double> values;
  for (std::size_t i = 0; i < rows.lines.size(); ++i) {
    for (std::size_t k = 0; k < point.size(); ++k) point[k] = rows.columns[k].values[i];
    if (!values.try_emplace(point, rows.columns.back().values[i]).second)
      fail_in(file, rows.lines[i], "an earlier row has the same point of the grid; remove one of them");
  }
  for (std::vector<double>& axis : table.axes) {
    sort_and_drop_repeats(axis);
  }
  for (;;) {
    std::size_t rest = table.values.size();
    for (std::size_t k = point.size(); k-- > 0; rest /= table.axes[k].size())
      point[k] = table.axes[k][rest % table.axes[k].size()];
    if (rest > 0) return;
    const auto found = values.find(point);
    if (found == values.end()) break;
    table.values.push_back(found->second);
  }
  std::vector<std::string> coordinates(point.size());
  for (std::size_t k = 0; k < point.size(); ++k)
    coordinates[k] = rounded_text(table.units[k].value_or(Unit{}).from_si(point[k]));
  fail_in(file, 0,
          fmt::format("no row is for the point at {}, and a table can have no holes; if the first {} columns are not "
                      "all axes, give 'columns'",
                      listed(coordinates), point.size()));
}

class TableFileParser {
 public:
  TableFileParser(const std::string& path, const TableUnits& units)
      : file_(std::make_shared<const std::string>(path)), given_(units) {}

  TableFile parse(const std::string& text) {
    split(text);
    const auto first = first_row_of_numbers();
    titles_.assign(rows_.begin(), first);
    rows_.erase(rows_.begin(), first);
    std::erase_if(rows_, is_remark);
    for (const Row& row : rows_) learn(row);
    const std::size_t width =
        std::max({margin_, rows_[0].cells.size(), rows_[rows_.size() > 1 ? 1 : 0].cells.size()}) - margin_;
    if (width < 2) fail(rows_[0].line, "found no table here; it needs two columns of numbers, or a grid");
    const Row* const header = header_row();
    const bool has_named_columns = header != nullptr && header->cells.size() == margin_ + width &&
                                   !header->cells[margin_].empty() && starts_with_number(rows_[0]);
    if (width > 2 && !has_named_columns) return from_grid(rows_.front(), std::span(rows_).subspan(1));
    const bool ends_in_words =
        std::ranges::none_of(rows_, [](const Row& row) { return is_number_cell(row.cells.back()); });
    if (width > 4 || ends_in_words)
      fail(rows_[0].line,
           fmt::format("there are {} columns; say which are the axes and the values, with 'columns'", width));
    for (const Row& row : rows_) refuse_more_cells(row, margin_ + width);
    return from_columns(width);
  }

 private:
  struct Row {
    int line = 0;
    Cells cells;
  };

  [[noreturn]] void fail(int line, const std::string& message) const { fail_in(file_, line, message); }

  /// A spreadsheet's error values, such as #N/A, start as comments do.
  static bool is_remark(const Row& row) {
    const std::string& first = row.cells.front();
    if (first.starts_with("```")) return true;  // the fence of a table pasted from Markdown
    return first.starts_with('#') && !(first.size() > 2 && first[1] >= 'A' && first[1] <= 'Z' && first[2] < 'a');
  }

  void split(const std::string& text) try {
    CsvTokenizer rows(text, separator_of_numbers(text));
    locale_ = NumberLocale(rows.separator());
    double count = 0;
    for (Cells cells; rows.next(cells);) {
      count += static_cast<double>(cells.size());
      if (count > limits::array_elements)
        fail(rows.line(), "this has more than " + rounded_text(limits::array_elements) + " cells, which is the limit");
      if (!cells.empty()) rows_.push_back({rows.line(), cells});
      const auto filled = std::ranges::find_if(cells, [](const std::string& cell) { return !cell.empty(); });
      if (filled != cells.end() && is_number_cell(*filled))
        margin_ = std::min(margin_, static_cast<std::size_t>(filled - cells.begin()));
    }
  } catch (const TextError& error) {
    fail(0, error.what());
  }

  void learn(const Row& row) {
    for (std::size_t k = 0; k < row.cells.size(); ++k) {
      const auto cell = number_cell(row.cells[k]);
      if (cell && !locale_.learn(cell->number))
        fail(row.line, fmt::format("cell {} has {}, but other numbers here have another decimal mark",
                                   cell_name(k, row.line), quote(row.cells[k])));
    }
  }

  bool starts_with_number(const Row& row) const {
    return row.cells.size() > margin_ && is_number_cell(row.cells[margin_]);
  }

  /// A title may hold one number, but not just above the table, where it is more likely a row with a hole.
  std::vector<Row>::iterator first_row_of_numbers() {
    const auto count = [](const Row& row) {
      return is_remark(row) ? 0 : std::ranges::count_if(row.cells, is_number_cell);
    };
    const auto first =
        std::ranges::find_if(rows_, [&](const Row& row) { return count(row) > (starts_with_number(row) ? 0 : 1); });
    if (first == rows_.end()) fail(1, "found no table here; it needs two columns of numbers, or a grid");
    const bool follows_hole = first != rows_.begin() && starts_with_number(*first) && count(first[-1]) > 0;
    return follows_hole ? first - 1 : first;
  }

  bool is_row_of_units(const Row& row) const {
    const auto is_unit = [](const std::string& cell) { return cell.empty() || cell == "-" || unit_named(cell); };
    return titles_.size() > 1 && titles_[titles_.size() - 2].cells.size() >= row.cells.size() &&
           titles_[titles_.size() - 2].cells.size() > margin_ + 1 && std::ranges::all_of(row.cells, is_unit);
  }

  const Row* header_row() const {
    if (titles_.empty()) return nullptr;
    return &titles_[titles_.size() - (is_row_of_units(titles_.back()) ? 2 : 1)];
  }

  std::optional<Unit> unit_in_header(std::size_t column, bool has_other) const {
    const Row* const header = header_row();
    if (header == nullptr || column >= header->cells.size()) return std::nullopt;
    const Row& last = titles_.back();
    std::string text = split_heading(header->cells[column]).unit;
    if (header != &last && column < last.cells.size() && unit_named(last.cells[column])) {
      if (unit_named(text) && text != unbracketed(last.cells[column]))
        fail(last.line, fmt::format("cell {} has the unit {}, but the header has {}; remove one of them",
                                    cell_name(column, last.line), quote(last.cells[column]), quote(text)));
      text = last.cells[column];
    }
    const std::optional<Unit> written = unit_named(text);
    if (!written && !has_other && !text.empty() && text != "-" && header->cells[column].ends_with(']'))
      fail(header->line, "the unit of " + quote(header->cells[column]) +
                             " is not known; correct it, or give 'axis_units' and 'unit'");
    return written;
  }

  /// In SI. `unit` is for a bare number. A cell's own unit must agree with `found`, and is left there.
  double number_at(const Row& row, std::size_t column, const std::optional<Unit>& unit,
                   std::optional<Unit>& found) const {
    const std::string text = column < row.cells.size() ? row.cells[column] : "";
    const auto refuse = [&](const std::string& message) {
      fail(row.line, "cell " + cell_name(column, row.line) + " " + message);
    };
    const std::optional<NumberCell> cell = number_cell(text);
    if (!cell)
      fail(row.line, fmt::format("cell {} {} where a number should be; a table can have no holes",
                                 cell_name(column, row.line), text.empty() ? "is empty" : "has " + quote(text)));
    const char mark = cell->number.doubtful_mark;
    const double scale = mark != 0 ? locale_.scale_of(mark).value_or(0) : 1;
    if (scale == 0)
      refuse(fmt::format(
          "has {}, whose '{}' may be a decimal mark or separate thousands; write it with another digit or none",
          quote(text), mark));
    const double value = scale == 1 ? cell->number.value : std::round(scale * cell->number.value);
    if (!cell->unit) return unit ? unit->to_si(value) : value;
    if (found && found->dimension != cell->unit->dimension)
      refuse("has " + quote(text) + ", but must be " + describe(found->dimension));
    found = cell->unit;
    return cell->unit->to_si(value);
  }

  void append_to_axis(std::vector<double>& axis, double x, const Row& row, std::size_t column) const {
    if (!axis.empty() && !(x > axis.back())) {
      fail(row.line, fmt::format("an axis must increase, but cell {} has {}, which is not above the one before",
                                 cell_name(column, row.line), quote(row.cells[column])));
    }
    axis.push_back(x);
  }

  void refuse_more_cells(const Row& row, std::size_t width) const {
    if (row.cells.size() > width)
      fail(row.line, fmt::format("cell {} is beyond the last column; the rows must all be as long",
                                 cell_name(row.cells.size() - 1, row.line)));
  }

  TableFile from_grid(const Row& top, std::span<const Row> rows) const {
    const std::vector<std::optional<Unit>> given = given_units(given_, 2, file_);
    TableFile table{{{}, {}}, {}, given};
    // R leaves the corner out, and so does any file with blanks between its cells.
    const bool lacks_corner = starts_with_number(top) && std::ranges::all_of(rows, [&](const Row& row) {
                                return row.cells.size() == top.cells.size() + 1;
                              });
    const std::string& corner = top.cells[std::min(margin_, top.cells.size() - 1)];
    if (unit_named(split_heading(corner).unit) && given_.of_axes.empty() && !given_.of_values)
      fail(top.line, "it is not clear what the unit in " + quote(corner) + " belongs to; give 'axis_units' and 'unit'");
    for (std::size_t k = margin_ + (lacks_corner ? 0 : 1); k < top.cells.size(); ++k)
      append_to_axis(table.axes[1], number_at(top, k, given[1], table.units[1]), top, k);
    const std::size_t width = margin_ + 1 + table.axes[1].size();
    for (const Row& row : rows) {
      refuse_more_cells(row, width);
      append_to_axis(table.axes[0], number_at(row, margin_, given[0], table.units[0]), row, margin_);
      for (std::size_t k = margin_ + 1; k < width; ++k)
        table.values.push_back(number_at(row, k, given[2], table.units[2]));
    }
    return table;
  }

  TableFile from_columns(std::size_t count) const {
    const std::vector<std::optional<Unit>> given = given_units(given_, count - 1, file_);
    DataTable table{std::vector<DataColumn>(count), {}};
    for (std::size_t k = 0; k < count; ++k) {
      std::optional<Unit> unit = unit_in_header(margin_ + k, given[k].has_value());
      if (!unit) unit = given[k];
      table.columns[k].unit = unit;
      for (const Row& row : rows_)
        table.columns[k].values.push_back(number_at(row, margin_ + k, unit, table.columns[k].unit));
      table.columns[k].position = margin_ + k + 1;
    }
    for (const Row& row : rows_) table.lines.push_back(row.line);
    return table_from_columns(std::move(table), *file_, given_);
  }

  FileName file_;
  const TableUnits& given_;
  NumberLocale locale_{','};
  std::size_t margin_ = limits::table_columns;  ///< the empty columns to the left of the table
  std::vector<Row> titles_;                     ///< all that is above the first row of numbers
  std::vector<Row> rows_;
};

}  // namespace

TableFile table_from_columns(DataTable rows, const std::string& path, const TableUnits& units) {
  const auto file = std::make_shared<const std::string>(path);
  TableFile table{{}, {}, given_units(units, rows.columns.size() - 1, file)};
  for (std::size_t k = 0; k < rows.columns.size(); ++k) {
    DataColumn& column = rows.columns[k];
    const std::optional<Unit> given = table.units[k];
    if (given && column.unit &&
        (given->dimension != column.unit->dimension || std::abs(given->factor / column.unit->factor - 1) > 1e-12L))
      fail_in(file, 0,
              fmt::format("the unit that the scenario gives to {} differs from the file's; remove one of them",
                          k + 1 < rows.columns.size() ? "an axis" : "the values"));
    for (double& value : column.values) value = given && !column.unit ? given->to_si(value) : value;
    if (column.unit) table.units[k] = column.unit;
    if (k + 1 < rows.columns.size()) table.axes.push_back(column.values);
  }
  if (table.axes.size() > 1) {
    fill_grid(rows, file, table);
    return table;
  }
  const DataColumn& axis = rows.columns.front();
  for (std::size_t i = 1; i < axis.values.size(); ++i) {
    if (axis.values[i] > axis.values[i - 1]) continue;
    fail_in(file, rows.lines[i],
            fmt::format("an axis must increase, but {} has {}, which is not above the one before",
                        axis.position > 0 ? "cell " + cell_name(axis.position - 1, rows.lines[i]) : quote(axis.name),
                        rounded_text(table.units[0].value_or(Unit{}).from_si(axis.values[i]))));
  }
  table.values = std::move(rows.columns.back().values);
  return table;
}

TableFile parse_table_file(const std::string& text, const std::string& path, const TableUnits& units) {
  return TableFileParser(path, units).parse(text);
}

}  // namespace simrun::scenario
