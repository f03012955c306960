#include "scenario/functions/table_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <span>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/number_locale.hpp"
#include "scenario/tables/table_header.hpp"

namespace simrun::scenario {
namespace {

std::optional<Unit> unit_named(std::string_view text) {
  if (text.starts_with('[') || text.starts_with('(')) text = text.substr(1, text.size() - 2);
  try {
    return text.empty() || text == "-" ? std::nullopt : std::optional(parse_unit(text));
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
  std::size_t most = 0;
  for (const char separator : {';', '\t', '|', ',', ' '}) {
    CsvTokenizer rows(text, separator);
    std::size_t count = 0;
    for (Cells cells; rows.line() < limits::title_lines + 100 && rows.next(cells);) {
      std::erase(cells, "");
      count += cells.size() > 1 && is_number_cell(cells[0]) && is_number_cell(cells[1]) ? 1 : 0;
    }
    if (count > most) best = separator;
    most = std::max(most, count);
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

class TableFileParser {
 public:
  TableFileParser(const std::string& path, const TableFileOptions& options)
      : file_(std::make_shared<const std::string>(path)), options_(options) {}

  TableFile parse(const std::string& text) {
    split(text);
    const auto first = std::ranges::find_if(
        rows_, [&](const Row& row) { return row.cells.size() > margin_ + 1 && is_number_cell(row.cells[margin_]); });
    if (first == rows_.end()) fail(1, "found no table here; it needs two columns of numbers, or a grid");
    titles_.assign(rows_.begin(), first);
    rows_.erase(rows_.begin(), first);
    std::erase_if(rows_, is_remark);
    for (const Row& row : rows_) learn(row, margin_);
    if (!options_.columns.empty()) return from_columns(named_columns());
    if (!titles_.empty() && is_top_axis(titles_.back())) return from_grid(titles_.back(), rows_);
    const std::size_t width = std::max(rows_[0].cells.size(), rows_[rows_.size() > 1 ? 1 : 0].cells.size()) - margin_;
    const Row* const header = header_row();
    if (width > 2 && (header == nullptr || header->cells.size() != margin_ + width))
      return from_grid(rows_.front(), std::span(rows_).subspan(1));
    if (width > 4)
      fail(rows_[0].line,
           fmt::format("there are {} columns; say which are the axes and the values, with 'columns'", width));
    std::vector<std::size_t> columns(width);
    for (std::size_t k = 0; k < width; ++k) columns[k] = margin_ + k;
    for (const Row& row : rows_) refuse_more_cells(row, margin_ + width);
    return from_columns(columns);
  }

 private:
  struct Row {
    int line = 0;
    Cells cells;
  };

  [[noreturn]] void fail(int line, const std::string& message) const {
    throw InputError(Diagnostic{{file_, line}, "", message});
  }

  /// A spreadsheet's error values, such as #N/A, start as comments do.
  static bool is_remark(const Row& row) {
    const std::string& first = row.cells.front();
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

  void learn(const Row& row, std::size_t first) {
    for (std::size_t k = first; k < row.cells.size(); ++k) {
      const auto cell = number_cell(row.cells[k]);
      if (cell && !locale_.learn(cell->number))
        fail(row.line, fmt::format("cell {} has {}, but other numbers here have another decimal mark",
                                   cell_name(k, row.line), quote(row.cells[k])));
    }
  }

  static bool is_top_axis(const Row& row) {
    return !is_remark(row) && std::ranges::count_if(row.cells, is_number_cell) > 1;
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

  std::vector<std::size_t> named_columns() const {
    const Row* const header = header_row();
    Cells names = header != nullptr ? header->cells : Cells{};
    if (!names.empty() && is_remark(*header)) names.front().erase(0, 1);
    std::vector<std::size_t> columns;
    for (const std::string& name : options_.columns) {
      auto found =
          std::ranges::find_if(names, [&](const std::string& cell) { return split_heading(cell).name == name; });
      if (found == names.end())
        found = std::ranges::find_if(names, [&](const std::string& cell) { return same_header(cell, name); });
      const double position =
          found != names.end() ? static_cast<double>(found - names.begin() + 1) : parse_number(name).value_or(0);
      if (position < 1 || position > limits::array_elements || position != std::floor(position))
        fail(header != nullptr ? header->line : 1, "no column is headed " + quote(name) + suggestion(name, names));
      columns.push_back(static_cast<std::size_t>(position) - 1);
    }
    return columns;
  }

  /// The units that the scenario gives, of the axes and then of the values.
  std::vector<std::optional<Unit>> given_units(std::size_t axis_count) const {
    std::vector<std::optional<Unit>> units = options_.axis_units;
    if (!units.empty() && units.size() != axis_count)
      fail(0, fmt::format("'axis_units' has {} entries, but this table has {} ax{}s", units.size(), axis_count,
                          axis_count == 1 ? 'i' : 'e'));
    units.resize(axis_count);
    units.push_back(options_.unit);
    return units;
  }

  void take_unit_from_header(std::size_t column, std::optional<Unit>& unit) const {
    const Row* const header = header_row();
    if (header == nullptr || column >= header->cells.size()) return;
    const Cells& units = titles_.back().cells;
    const bool has_own_row = header != &titles_.back() && column < units.size();
    const std::string text = has_own_row ? units[column] : split_heading(header->cells[column]).unit;
    const std::optional<Unit> written = unit_named(text);
    if (!written && !unit && !text.empty() && text != "-" && header->cells[column].ends_with(']'))
      fail(header->line, "the unit of " + quote(header->cells[column]) +
                             " is not known; correct it, or give 'axis_units' and 'unit'");
    if (written && unit &&
        (written->dimension != unit->dimension || std::abs(written->factor / unit->factor - 1) > 1e-12L))
      fail(header->line,
           "the unit of " + quote(header->cells[column]) + " differs from the one in the scenario; remove one of them");
    if (written) unit = written;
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

  TableFile from_grid(const Row& top, std::span<const Row> rows) {
    const std::vector<std::optional<Unit>> given = given_units(2);
    TableFile table{{{}, {}}, {}, given};
    learn(top, margin_);
    // R leaves the corner out, and so does any file with blanks between its cells.
    const bool lacks_corner = is_number_cell(top.cells[margin_]) && std::ranges::all_of(rows, [&](const Row& row) {
                                return row.cells.size() == top.cells.size() + 1;
                              });
    const std::string& corner = top.cells[margin_];
    if (unit_named(split_heading(corner).unit) && options_.axis_units.empty() && !options_.unit)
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

  TableFile from_columns(const std::vector<std::size_t>& columns) const {
    const std::size_t axis_count = columns.size() - 1;
    std::vector<std::optional<Unit>> given = given_units(axis_count);
    for (std::size_t k = 0; k < columns.size(); ++k) take_unit_from_header(columns[k], given[k]);
    TableFile table{std::vector<std::vector<double>>(axis_count), {}, given};
    std::map<std::vector<double>, double> points;
    for (const Row& row : rows_) {
      std::vector<double> point(axis_count);
      for (std::size_t k = 0; k < axis_count; ++k) point[k] = number_at(row, columns[k], given[k], table.units[k]);
      const double value = number_at(row, columns.back(), given.back(), table.units.back());
      if (axis_count == 1) {
        append_to_axis(table.axes[0], point[0], row, columns[0]);
        table.values.push_back(value);
      } else if (!points.try_emplace(std::move(point), value).second) {
        fail(row.line, "an earlier row has the same point of the grid; remove one of them");
      }
    }
    if (axis_count > 1) fill_grid(points, table);
    return table;
  }

  void fill_grid(const std::map<std::vector<double>, double>& points, TableFile& table) const {
    for (std::size_t k = 0; k < table.axes.size(); ++k) {
      std::vector<double>& axis = table.axes[k];
      for (const auto& point : points) axis.push_back(point.first[k]);
      std::ranges::sort(axis);
      axis.erase(std::ranges::unique(axis).begin(), axis.end());
    }
    std::vector<double> point(table.axes.size());
    for (std::size_t position = 0;; ++position) {
      std::size_t rest = position;
      for (std::size_t k = point.size(); k-- > 0; rest /= table.axes[k].size())
        point[k] = table.axes[k][rest % table.axes[k].size()];
      if (rest > 0) return;
      const auto found = points.find(point);
      if (found == points.end()) refuse_hole(point, table);
      table.values.push_back(found->second);
    }
  }

  [[noreturn]] void refuse_hole(const std::vector<double>& point, const TableFile& table) const {
    std::vector<std::string> coordinates;
    for (std::size_t k = 0; k < point.size(); ++k)
      coordinates.push_back(rounded_text(table.units[k].value_or(Unit{}).from_si(point[k])));
    fail(0, fmt::format("no row is for the point at {}, and a table can have no holes; if the first {} columns are not "
                        "all axes, give 'columns'",
                        listed(coordinates), point.size()));
  }

  std::shared_ptr<const std::string> file_;
  const TableFileOptions& options_;
  NumberLocale locale_{','};
  std::size_t margin_ = limits::table_columns;  ///< the empty columns to the left of the table
  std::vector<Row> titles_;                     ///< all that is above the first row of numbers
  std::vector<Row> rows_;
};

}  // namespace

TableFile parse_table_file(const std::string& text, const std::string& path, const TableFileOptions& options) {
  return TableFileParser(path, options).parse(text);
}

}  // namespace simrun::scenario
