#include "scenario/tables/data_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/number_locale.hpp"
#include "scenario/tables/table_header.hpp"
#include "scenario/tables/table_start.hpp"

namespace simrun::scenario {
namespace {

/// A spreadsheet's error values, such as #N/A and #DIV/0!, start as comments do, and must not be passed over.
bool is_comment(const std::string& cell) {
  if (cell.starts_with("```")) return true;  // the fence of a table pasted from Markdown
  if (!cell.starts_with('#')) return false;
  const bool is_word = cell.size() > 1 && cell.find(' ') == std::string::npos && number_length(cell.substr(1)) == 0;
  return !is_word || cell.find_first_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos;
}

std::string advice_on(const std::string& cell) {
  const bool is_numerals = cell.find_first_not_of("0123456789-/.: TZAPM") == std::string::npos;
  const auto count = [&](char mark) { return std::ranges::count(cell, mark); };
  if (is_numerals && (count('/') == 2 || count('-') >= 2 || count('.') == 2))
    return "; write a date as year-month-day, such as 2024-01-31 or 2024-01-31 14:30";
  if (is_numerals && count(':') > 0)
    return "; write a time as hours:minutes:seconds, or head the column with [hh:mm] or [mm:ss]";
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
  bool has_guessed_hours = false;
};

/// The column that a `RowCondition` looks at.
struct FilterColumn {
  std::size_t position;
  std::string unit;
  std::vector<std::string> seen{};  ///< some of its cells, to suggest
};

std::optional<Unit> unit_if_known(const std::string& text) {
  return !text.empty() && text != "-" && is_unit_cell(text) ? std::optional(parse_unit(text)) : std::nullopt;
}

/// A number such as "1,500", whose meaning waits on the rest of the table.
struct AmbiguousNumber {
  std::size_t column;
  std::size_t row;
  LocalNumber number;
};

class TableParser {
 public:
  TableParser(const std::string& file, const TableOptions& options)
      : file_(std::make_shared<const std::string>(file)), options_(options) {}

  DataTable parse(const std::string& text, const std::vector<std::vector<std::string>>& wanted) {
    try {
      read_header(text, wanted);
      read_rows();
      check_alignment();
    } catch (const TextError& error) {
      fail(error.what());
    }
    settle_doubts();
    std::ranges::move(style_.notes(), std::back_inserter(table_.notes));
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

  ColumnOptions options_of(std::size_t k) const {
    return k < options_.columns.size() ? options_.columns[k] : ColumnOptions{};
  }
  bool is_text(std::size_t k) const { return options_of(k).is_text; }

  /// The positions of the required columns that hold values, if all have one.
  std::vector<std::size_t> required_positions(std::size_t count, bool with_defaults) const {
    std::vector<std::size_t> positions;
    for (std::size_t k = 0; k < std::min(count, options_.required); ++k) {
      const ColumnOptions column = options_of(k);
      const std::size_t position = column.position == 0 && with_defaults ? column.default_position : column.position;
      if (position == 0) return {};
      if (!column.is_text) positions.push_back(position);
    }
    return positions;
  }

  TableHeader locate_header(const std::string& text, const std::vector<std::vector<std::string>>& wanted) {
    if (wanted.empty()) return guess_table_header(text, rows_);
    if (const auto positions = required_positions(wanted.size(), false); !positions.empty()) {
      TableHeader header = find_table_start(text, positions, rows_);
      for (const std::vector<std::string>& names : wanted)
        header.positions.push_back(find_heading(header.cells, names));
      return header;
    }
    try {
      return find_table_header(text, wanted, options_.required, rows_);
    } catch (const TextError&) {
      const auto positions = required_positions(wanted.size(), true);
      CsvTokenizer rows = rows_;
      TableHeader header = positions.empty() ? TableHeader{} : find_table_start(text, positions, rows);
      // With nothing to name them, only a file that has just these columns leaves no doubt which they are.
      const bool is_any_placed = std::ranges::any_of(options_.columns, &ColumnOptions::position);
      if (positions.empty() || !header.cells.empty() || !(is_any_placed || header.width == positions.size())) throw;
      rows_ = rows;
      header.positions.resize(wanted.size());
      return header;
    }
  }

  void read_header(const std::string& text, const std::vector<std::vector<std::string>>& wanted) {
    TableHeader header = locate_header(text, wanted);
    header_ = std::move(header.cells);
    width_ = header.width;
    style_ = NumberLocale(rows_.separator());
    note_title(text, header.label);
    table_.columns.resize(header.positions.size());
    for (std::size_t k = 0; k < header.positions.size(); ++k) {
      const ColumnOptions column = options_of(k);
      const std::size_t placed = column.position == 0 && header_.empty() ? column.default_position : column.position;
      const std::optional<std::size_t> position = placed > 0 ? placed - 1 : header.positions[k];
      if (!position) continue;
      if (placed != column.position)
        note(fmt::format("there is no header, and column {} is taken as {}", placed, quote(wanted[k].front())));
      const std::string cell = heading_at(*position);
      const bool is_whole = options_.whole_headers && (wanted.empty() || std::ranges::count(wanted[k], cell) > 0);
      const HeadingParts heading = is_whole ? HeadingParts{cell, ""} : split_heading(cell);
      table_.columns[k].name = heading.name;
      table_.columns[k].position = placed;
      found_.push_back({k, *position, heading.unit, rows_.line()});
    }
    for (const RowCondition& condition : options_.where) add_filter(condition.header);
  }

  std::string heading_at(std::size_t position) const {
    return position < header_.size() && !header_[position].empty() ? header_[position] : std::to_string(position + 1);
  }

  void add_filter(const std::string& name) {
    std::optional<std::size_t> position = find_heading(header_, {name});
    const double number = parse_number(name).value_or(0);
    if (!position && number >= 1 && number <= static_cast<double>(width_) && number == std::floor(number))
      position = static_cast<std::size_t>(number) - 1;
    if (!position)
      fail("'where' names the column " + quote(name) + ", which the file lacks" + suggestion(name, header_));
    filters_.push_back({*position, split_heading(heading_at(*position)).unit});
  }

  void note(std::string text) { table_.notes.push_back(std::move(text)); }

  void note_title(std::string_view text, const std::string& label) {
    const int title_lines = rows_.line() - (header_.empty() ? 0 : 1);
    const auto blank_lines = std::ranges::count(text.substr(0, text.find_first_not_of("\n \t")), '\n');
    if (title_lines > blank_lines)
      note(title_lines == 1 ? "line 1 is skipped as a title"
                            : fmt::format("lines 1 to {} are skipped as a title", title_lines));
    if (!label.empty()) note(quote(label) + " is taken as a label, and not as the name of a column");
    if (header_.empty() || required_positions(options_.columns.size(), false).empty()) return;
    note(fmt::format("line {} is taken as the header", rows_.line()));
    if (std::ranges::any_of(header_, is_table_value) && std::ranges::any_of(next_filled_row(rows_), is_table_value)) {
      table_.warnings.push_back(
          {"skipped_row",
           fmt::format("line {} holds numbers, but is skipped as a header; correct it or delete it", rows_.line())});
    }
  }

  /// Text in quotes is a cell, unless it is a remark that a spreadsheet has quoted for its commas.
  bool is_comment_row(const Cells& cells) const {
    return is_comment(cells.front()) &&
           (!rows_.starts_quoted() || (cells.size() == 1 && cells.front().starts_with("# ")));
  }

  /// R writes row names with no header above them.
  bool starts_with_row_name(const Cells& cells) const {
    return cells.size() == width_ + 1 && (rows_.starts_quoted() || (rows_.separator() != ',' && cells.front() == "1"));
  }

  void read_rows() {
    std::optional<bool> has_row_names;
    Cells units;
    std::vector<std::string> skipped;
    for (Cells cells; rows_.next(cells);) {
      if (cells.empty()) continue;
      if (is_comment_row(cells) || cells == header_ || cells == units) {
        skipped.push_back(std::to_string(rows_.line()));
      } else if (!has_row_names && units.empty() && is_row_of_units(cells)) {
        units = cells;
        take_units(units);
      } else {
        if (!has_row_names) has_row_names = starts_with_row_name(cells);
        if (*has_row_names) cells.erase(cells.begin());
        check_width(cells);
        if (passes_filters(cells)) add_row(cells);
      }
    }
    const bool may_be_empty = options_.may_match_nothing && !filters_.empty() && !filters_.front().seen.empty();
    if (!has_row_names && !skipped.empty())
      fail(
          "there are no rows of numbers under the header; a row that starts with '#' is a comment, unless that cell is "
          "in quotes");
    if (table_.lines.empty() && !may_be_empty) refuse_empty_table();
    if (has_row_names.value_or(false))
      note("the rows have one cell more than the header, so the first is skipped as a row's name");
    if (!skipped.empty()) note("skipped as a comment or a repeated header: line " + listed(skipped));
  }

  [[noreturn]] void refuse_empty_table() const {
    if (filters_.empty() || filters_.front().seen.empty()) fail("there are no rows of numbers under the header");
    std::vector<std::string> conditions;
    std::string contents;
    for (std::size_t k = 0; k < filters_.size(); ++k) {
      conditions.push_back(options_.where[k].text());
      contents += "; " + quote(options_.where[k].header) + " holds " + listed(filters_[k].seen);
    }
    fail_at(0, "there is no row where " + listed(conditions) + contents);
  }

  static const std::string& cell_at(const Cells& cells, std::size_t position) {
    static const std::string empty;
    return position < cells.size() ? cells[position] : empty;
  }

  bool passes_filters(const Cells& cells) {
    constexpr std::size_t max_suggestions = 21;
    bool passes = true;
    for (std::size_t k = 0; k < filters_.size(); ++k) {
      FilterColumn& column = filters_[k];
      const std::string& cell = cell_at(cells, column.position);
      if (column.seen.size() < max_suggestions && std::ranges::count(column.seen, quote(cell)) == 0)
        column.seen.push_back(quote(cell));
      const RowCondition& condition = options_.where[k];
      passes =
          passes && condition.is_met_by(cell, condition.dimension ? unit_if_known(column.unit) : std::nullopt, style_);
    }
    return passes;
  }

  bool is_row_of_units(const Cells& cells) const {
    if (options_.whole_headers || cells.size() > width_) return false;
    const auto is_other_text = [](const std::string& cell) { return !cell.empty() && !is_unit_cell(cell); };
    if (options_.keeps_text && std::ranges::any_of(cells, is_other_text)) return false;
    // An oscilloscope puts its time base here too, in columns that are empty below.
    const auto used =
        static_cast<std::ptrdiff_t>(std::min(cells.size(), std::max<std::size_t>(1, next_filled_row(rows_).size())));
    const auto holds_value = [&](const FoundColumn& column) { return is_table_value(cell_at(cells, column.position)); };
    return std::none_of(cells.begin(), cells.begin() + used, is_table_value) &&
           std::ranges::none_of(found_, holds_value) &&
           std::ranges::any_of(cells, [](const std::string& cell) { return cell != "1" && is_unit_cell(cell); });
  }

  void take_units(const Cells& cells) {
    note(fmt::format("line {} is taken as a row of units", rows_.line()));
    for (FilterColumn& column : filters_) {
      if (column.unit.empty()) column.unit = unbracketed(cell_at(cells, column.position));
    }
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
    if (column.unit.empty() || column.unit == "-" || is_text(column.index)) return std::nullopt;
    try {
      return parse_unit(column.unit);
    } catch (const TextError& error) {
      fail_at(column.unit_line, fmt::format("in the unit of the column {}: {}", name_of(column), error.what()));
    }
  }

  void check_width(const Cells& cells) {
    widest_row_ = std::max(widest_row_, cells.size());
    if (cells.size() > width_) {
      fail(fmt::format(
          "this row has {} cells, and the {} has {}{}", cells.size(), header_.empty() ? "first" : "header", width_,
          rows_.separator() == ',' ? "; if numbers have commas in them, quote them or separate the cells by ';'" : ""));
    }
  }

  /// Where blanks separate the cells, a word too many in the header moves the names off their columns.
  void check_alignment() const {
    const auto is_displaced = [&](const FoundColumn& column) { return column.position >= found_.size(); };
    if (rows_.separator() != ' ' || widest_row_ >= header_.size() || std::ranges::none_of(found_, is_displaced)) return;
    fail_at(table_.lines.front(), fmt::format("the header has {} names, but no row has more than {} cells; put a name "
                                              "of several words in quotes, and end a label with ':'",
                                              header_.size(), widest_row_));
  }

  void add_row(const Cells& cells) {
    for (FoundColumn& column : found_) {
      const std::string& cell = cell_at(cells, column.position);
      const std::optional<double> special = options_.special ? options_.special(column.index, cell) : std::nullopt;
      DataColumn& data = table_.columns[column.index];
      if (is_text(column.index)) {
        data.texts.push_back(cell);
        data.values.push_back(
            read_local_number(cell).value_or(LocalNumber{std::numeric_limits<double>::quiet_NaN()}).value);
        continue;
      }
      const bool is_word = options_.keeps_text && !special && !read_local_number(cell);
      if (options_.keeps_text) data.texts.push_back(is_word ? cell : "");
      const std::optional<double> known = is_word ? std::numeric_limits<double>::quiet_NaN() : special;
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
      if (number->doubtful_mark != 0) doubts_.push_back({column.index, table_.lines.size(), *number});
      return number->value;
    }
    if (const auto date = read_iso_time(cell)) return seconds_to(*date, cell, column);
    if (const auto seconds = clock_time_in(cell, column)) {
      keep_to(Form::clock_times, cell, column);
      return *seconds;
    }
    if (const std::string word = lowercase(cell); word == "true" || word == "false") return word == "true" ? 1 : 0;
    fail(fmt::format("the column {} has {} where a plain number should be{}", name_of(column), quote(cell),
                     advice_on(cell)));
  }

  std::optional<double> clock_time_in(const std::string& cell, FoundColumn& column) {
    const std::optional<double> count = parse_two_part_time(cell);
    if (!count) return parse_clock_time(cell);
    const std::string unit = lowercase(column.unit);
    if (unit.starts_with('m') && unit.find(":s") != std::string::npos) return count;
    if (unit.starts_with('h')) return 60 * *count;
    if (!unit.empty() || *count > 24 * 60 || *count != std::floor(*count)) return std::nullopt;
    if (!std::exchange(column.has_guessed_hours, true)) {
      table_.warnings.push_back({"ambiguous_time", fmt::format("{} in the column {} is taken as hours and minutes; "
                                                               "head the column with [hh:mm] or [mm:ss] to say which",
                                                               quote(cell), name_of(column))});
    }
    return 60 * *count;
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
      try {
        table_.columns[doubt.column].values[doubt.row] = style_.settle(doubt.number);
      } catch (const TextError& error) {
        fail_at(table_.lines[doubt.row], error.what());
      }
    }
  }

  std::shared_ptr<const std::string> file_;
  const TableOptions& options_;
  CsvTokenizer rows_{"", ','};
  Cells header_;  ///< none if the file has no header
  std::size_t width_ = 0;
  std::size_t widest_row_ = 0;
  std::vector<FilterColumn> filters_;
  std::vector<FoundColumn> found_;
  NumberLocale style_{','};
  std::vector<AmbiguousNumber> doubts_;
  DataTable table_;
};

}  // namespace

bool is_gap(const std::string& cell) {
  constexpr auto marks =
      std::to_array<std::string_view>({"", ".", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"});
  return std::ranges::count(marks, lowercase(cell)) > 0;
}

DataTable parse_data_table(const std::string& text, const std::string& file,
                           const std::vector<std::vector<std::string>>& wanted, const TableOptions& options) {
  return TableParser(file, options).parse(text, wanted);
}

}  // namespace simrun::scenario
