#include "scenario/tables/data_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/number_locale.hpp"
#include "scenario/tables/table_header.hpp"

namespace simrun::scenario {
namespace {

/// A spreadsheet's error values, such as #N/A and #DIV/0!, start as comments do, and must not be passed over.
bool is_comment(const std::string& cell) {
  if (cell.starts_with("```")) return true;  // the fence of a table pasted from Markdown
  if (!cell.starts_with('#')) return false;
  const bool is_word = cell.size() > 1 && cell.find(' ') == std::string::npos && number_length(cell.substr(1)) == 0;
  return !is_word || cell.find_first_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos;
}

std::string unbracketed(const std::string& cell) {
  const bool is_bracketed =
      (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
  return is_bracketed ? cell.substr(1, cell.size() - 2) : cell;
}

bool is_unit(const std::string& cell) {
  if (cell == "-") return true;
  if (cell == "N/A") return false;  // more likely a gap than newtons per ampere
  try {
    parse_unit(unbracketed(cell));
    return true;
  } catch (const TextError&) {
    return false;
  }
}

std::string advice_on(const std::string& cell) {
  const bool is_numerals = cell.find_first_not_of("0123456789-/.: TZAPM") == std::string::npos;
  const auto count = [&](char mark) { return std::ranges::count(cell, mark); };
  if (is_numerals && (count('/') == 2 || count('-') >= 2 || count('.') == 2))
    return "; write a date as year-month-day, such as 2024-01-31 or 2024-01-31 14:30";
  if (is_numerals && count(':') > 0) return "; write a time as hours:minutes:seconds, on a 24-hour clock";
  if (is_gap(cell)) return "; fill it in, or delete the row";
  if (parse_quantity(cell)) return "; put the unit in the header, as in 'time [ms]'";
  return "";
}

/// A wanted column that the file has.
struct FoundColumn {
  enum class Form : std::uint8_t { unknown, numbers, dates, clock_times };

  std::size_t index;     ///< among the wanted columns
  std::size_t position;  ///< in a row
  std::string unit;      ///< as written; it is read last, since that of a date may be "UTC" or "yyyy-mm-dd"
  int unit_line;
  Form form = Form::unknown;
  IsoTime first_date{};
};

/// A number such as "1,500", whose meaning waits on the rest of the table.
struct AmbiguousNumber {
  std::size_t column;
  std::size_t row;
  char mark;
};

class TableParser {
 public:
  TableParser(const std::string& file, const TableOptions& options)
      : file_(std::make_shared<const std::string>(file)), options_(options) {}

  DataTable parse(const std::string& text, const std::vector<std::vector<std::string>>& wanted) {
    try {
      read_header(text, wanted);
      read_rows();
    } catch (const TextError& error) {
      fail(error.what());
    }
    settle_doubts();
    for (const FoundColumn& column : found_) table_.columns[column.index].unit = unit_of(column);
    return std::move(table_);
  }

 private:
  using Form = FoundColumn::Form;

  [[noreturn]] void fail_at(int line, const std::string& message) const {
    throw InputError(Diagnostic{{file_, line}, "", message});
  }
  [[noreturn]] void fail(const std::string& message) const { fail_at(std::max(1, rows_.line()), message); }
  std::string name_of(const FoundColumn& column) const { return quote(table_.columns[column.index].name); }

  void read_header(const std::string& text, const std::vector<std::vector<std::string>>& wanted) {
    TableHeader header =
        wanted.empty() ? guess_table_header(text, rows_) : find_table_header(text, wanted, options_.required, rows_);
    header_ = std::move(header.cells);
    style_ = NumberLocale(rows_.separator());
    table_.columns.resize(header.positions.size());
    for (std::size_t k = 0; k < header.positions.size(); ++k) {
      const std::optional<std::size_t> position = header.positions[k];
      if (!position) continue;
      const std::string& cell = header_[*position];
      const bool is_whole = options_.whole_headers && (wanted.empty() || std::ranges::count(wanted[k], cell) > 0);
      const HeadingParts heading = is_whole ? HeadingParts{cell, ""} : split_heading(cell);
      table_.columns[k].name = heading.name;
      found_.push_back({k, *position, heading.unit, rows_.line()});
    }
  }

  void read_rows() {
    bool has_row_names = false;
    Cells units;
    for (Cells cells; rows_.next(cells);) {
      if (cells.empty() || is_comment(cells.front()) || cells == header_ || cells == units) continue;
      if (table_.lines.empty() && units.empty() && is_row_of_units(cells)) {
        units = cells;
        take_units(units);
        continue;
      }
      // R writes row names with no header above them.
      if (table_.lines.empty())
        has_row_names = cells.size() == header_.size() + 1 &&
                        (rows_.starts_quoted() || (rows_.separator() != ',' && cells.front() == "1"));
      if (has_row_names) cells.erase(cells.begin());
      add_row(cells);
    }
    if (table_.lines.empty()) fail("there are no rows of numbers under the header");
  }

  bool is_row_of_units(const Cells& cells) const {
    const auto is_other_text = [](const std::string& cell) { return !cell.empty() && !is_unit(cell); };
    if (options_.keeps_text && std::ranges::any_of(cells, is_other_text)) return false;
    return !options_.whole_headers && cells.size() <= header_.size() && std::ranges::none_of(cells, is_table_value) &&
           std::ranges::any_of(cells, is_unit);
  }

  void take_units(const Cells& cells) {
    for (FoundColumn& column : found_) {
      if (column.position >= cells.size() || cells[column.position].empty() || cells[column.position] == "-") continue;
      const std::string unit = unbracketed(cells[column.position]);
      if (!column.unit.empty() && column.unit != unit)
        fail("the column " + name_of(column) + " has one unit in its header and another here; remove one");
      column.unit = unit;
      column.unit_line = rows_.line();
    }
  }

  std::optional<Unit> unit_of(const FoundColumn& column) const {
    if (column.form == Form::dates || column.form == Form::clock_times) return Unit{.dimension = dimensions::time};
    if (column.unit.empty() || column.unit == "-") return std::nullopt;
    try {
      return parse_unit(column.unit);
    } catch (const TextError& error) {
      fail_at(column.unit_line, fmt::format("in the unit of the column {}: {}", name_of(column), error.what()));
    }
  }

  void add_row(const Cells& cells) {
    if (cells.size() > header_.size()) {
      fail(fmt::format(
          "this row has {} cells, and the header has {}{}", cells.size(), header_.size(),
          rows_.separator() == ',' ? "; if numbers have commas in them, quote them or separate the cells by ';'" : ""));
    }
    const std::string empty;
    for (FoundColumn& column : found_) {
      const std::string& cell = column.position < cells.size() ? cells[column.position] : empty;
      const std::optional<double> special = options_.special ? options_.special(column.index, cell) : std::nullopt;
      const bool is_text = options_.keeps_text && !special && !read_local_number(cell);
      DataColumn& data = table_.columns[column.index];
      if (options_.keeps_text) data.texts.push_back(is_text ? cell : empty);
      const std::optional<double> known = is_text ? std::numeric_limits<double>::quiet_NaN() : special;
      data.values.push_back(known ? *known : value_of(cell, column));
    }
    table_.lines.push_back(rows_.line());
  }

  double value_of(const std::string& cell, FoundColumn& column) {
    if (cell.empty()) fail("the column " + name_of(column) + " is empty here; fill it in, or delete the row");
    if (const auto number = read_local_number(cell)) {
      keep_to(Form::numbers, cell, column);
      if (!style_.learn(*number))
        fail(quote(cell) + " has another decimal mark than the numbers before it; use one mark throughout");
      if (number->doubtful_mark != 0) doubts_.push_back({column.index, table_.lines.size(), number->doubtful_mark});
      return number->value;
    }
    if (const auto date = read_iso_time(cell)) return seconds_to(*date, cell, column);
    if (const auto seconds = parse_clock_time(cell)) {
      keep_to(Form::clock_times, cell, column);
      return *seconds;
    }
    if (const std::string word = lowercase(cell); word == "true" || word == "false") return word == "true" ? 1 : 0;
    fail(fmt::format("the column {} has {} where a plain number should be{}", name_of(column), quote(cell),
                     advice_on(cell)));
  }

  void keep_to(Form form, const std::string& cell, FoundColumn& column) const {
    if (column.form != Form::unknown && column.form != form)
      fail(fmt::format("{} is unlike the cells above it in the column {}; use only numbers, only dates or only times",
                       quote(cell), name_of(column)));
    column.form = form;
  }

  double seconds_to(const IsoTime& date, const std::string& cell, FoundColumn& column) {
    if (column.form == Form::unknown) {
      column.first_date = date;
      table_.columns[column.index].first_date = date.since({});
    }
    keep_to(Form::dates, cell, column);
    if (date.has_zone != column.first_date.has_zone)
      fail("some dates in the column " + name_of(column) + " have a time zone and some have none; give it in all");
    return date.since(column.first_date);
  }

  void settle_doubts() {
    for (const AmbiguousNumber& doubt : doubts_) {
      double& value = table_.columns[doubt.column].values[doubt.row];
      const std::optional<double> scale = style_.scale_of(doubt.mark);
      if (!scale) {
        std::string cell = fmt::format("{:.3f}", value);
        std::ranges::replace(cell, '.', doubt.mark);
        fail_at(table_.lines[doubt.row],
                fmt::format("the '{}' in {} may be a decimal mark or separate thousands; write {:.4f} or {:.0f}",
                            doubt.mark, quote(cell), value, 1000 * value));
      }
      if (*scale != 1) value = std::round(value * *scale);
    }
  }

  std::shared_ptr<const std::string> file_;
  const TableOptions& options_;
  CsvTokenizer rows_{"", ','};
  Cells header_;
  std::vector<FoundColumn> found_;
  NumberLocale style_{','};
  std::vector<AmbiguousNumber> doubts_;
  DataTable table_;
};

}  // namespace

bool is_gap(const std::string& cell) {
  constexpr auto marks = std::to_array<std::string_view>({"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"});
  return std::ranges::count(marks, lowercase(cell)) > 0;
}

DataTable parse_data_table(const std::string& text, const std::string& file,
                           const std::vector<std::vector<std::string>>& wanted, const TableOptions& options) {
  return TableParser(file, options).parse(text, wanted);
}

}  // namespace simrun::scenario
