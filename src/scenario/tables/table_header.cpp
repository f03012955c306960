#include "scenario/tables/table_header.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/number_locale.hpp"

namespace simrun::scenario {
namespace {

using Aliases = std::vector<std::string>;
using Positions = std::unordered_multimap<std::string, std::size_t>;

std::string loose_name(const std::string& header) {
  return lowercase(split_heading(trimmed(plain_symbols(header))).name);
}

/// Looks for the wanted columns in one row. An exact match comes first, so that "t" and "T" can both be columns.
class ColumnFinder {
 public:
  ColumnFinder(const Cells& cells, const std::unordered_set<std::string>& wanted_names) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string name = split_heading(cells[i]).name;
      exact_.emplace(cells[i], i);
      if (name != cells[i]) exact_.emplace(name, i);
      if (!wanted_names.contains(name)) loose_.emplace(lowercase(name), i);
    }
  }

  /// The first column with one of these names, and whether there is a second.
  std::pair<std::optional<std::size_t>, bool> find(const Aliases& names) const {
    for (const Positions* positions : {&exact_, &loose_}) {
      for (const std::string& name : names) {
        const auto [first, last] = positions->equal_range(positions == &exact_ ? name : loose_name(name));
        if (first == last) continue;
        const auto leftmost = std::ranges::min_element(first, last, {}, &Positions::value_type::second);
        return {leftmost->second, std::next(first) != last};
      }
    }
    return {};
  }

 private:
  Positions exact_;
  Positions loose_;
};

/// How many cells the first row of values below has, looking past a row of units.
std::size_t width_of_data(CsvTokenizer rows) {
  int rows_seen = 0;
  for (Cells cells; rows_seen < 3 && rows.next(cells); rows_seen += cells.empty() ? 0 : 1) {
    if (std::ranges::any_of(cells, is_table_value) && !cells.front().starts_with('#')) return rows.width();
  }
  return SIZE_MAX;
}

/// Of "columns: t", where blanks do not separate the cells. Any other word before a colon may be a part of the name.
std::string take_label_in_cell(std::string& cell) {
  constexpr auto labels = std::to_array<std::string_view>(
      {"columns", "cols", "column names", "data", "fields", "format", "header", "names", "variables"});
  const std::size_t colon = cell.find(':');
  if (colon >= cell.size() - 1 || std::ranges::count(labels, lowercase(cell.substr(0, colon))) == 0) return "";
  const std::string label = cell.substr(0, colon + 1);
  cell = std::string(trimmed(std::string_view(cell).substr(colon + 1)));
  return label;
}

bool is_data(const Cells& cells) { return std::ranges::count_if(cells, is_table_value) > 1; }

/// Allows for a row of units in between.
bool data_follows(CsvTokenizer rows, std::size_t columns) {
  int rows_seen = 0;
  for (Cells cells; rows_seen < 2 && rows.next(cells);) {
    if (cells.empty()) continue;
    if (is_data(cells) || (cells.size() == 1 && columns == 1)) return true;
    if (cells.size() == columns && number_length(cells.front()) > 0) return true;
    if (cells.size() != columns || rows_seen++ > 0) return false;
  }
  return true;
}

/// Fills in `header.positions`. False if a required column is missing.
bool locate_columns(TableHeader& header, const std::vector<Aliases>& wanted, std::size_t required,
                    const ColumnFinder& finder, bool refuse_repeats) {
  header.positions.clear();
  std::string repeated;
  for (const Aliases& names : wanted) {
    const auto [position, is_repeated] = finder.find(names);
    if (!position && !names.empty() && header.positions.size() < required) return false;
    if (is_repeated) repeated = quote(names.front());
    header.positions.push_back(position);
  }
  if (!repeated.empty() && refuse_repeats)
    throw TextError("more than one column is headed " + repeated + "; rename one", 0);
  return std::ranges::any_of(header.positions, [](const auto& position) { return position.has_value(); });
}

std::string no_header_message(const std::vector<Aliases>& wanted, std::size_t required, const Cells& likeliest) {
  Aliases needed;
  for (const Aliases& names : wanted) {
    if (!names.empty() && (required == 0 || needed.size() < required)) needed.push_back(quote(names.front()));
  }
  return "found no header row with the columns " + listed(needed, required == 0 ? "or" : "and") +
         (likeliest.empty() ? "; add one, or name the columns by their positions, from 1"
                            : "; its columns seem to be " + listed(likeliest));
}

/// `header.cells` is the row that `rows` has just read.
void read_as_header(TableHeader& header, const CsvTokenizer& rows) {
  const std::size_t unnamed = rows.width() - header.cells.size();
  header.label = strip_label(header.cells, rows);
  header.width = header.cells.size() + unnamed;
}

/// Moves `rows` to just after the first row of `fewest` or more words that can head the row below it.
bool seek_words(CsvTokenizer& rows, std::size_t fewest, bool needs_values, TableHeader& header) {
  Cells& cells = header.cells;
  while (rows.next(cells) && rows.line() <= limits::title_lines + 1) {
    const bool is_comment = !cells.empty() && cells.front().starts_with('#');
    read_as_header(header, rows);
    // With the wrong separator, a row of quoted numbers is cut within its quotes.
    const bool is_cut = rows.starts_quoted() && !cells.empty() && std::ranges::count(cells.front(), '"') % 2 == 1 &&
                        cells.front().find(" \"") != std::string::npos;
    if (cells.size() < fewest || is_cut) continue;
    if (std::ranges::any_of(cells, is_table_value)) return false;
    const Cells below = next_filled_row(rows);
    const bool has_values = std::ranges::any_of(below, is_table_value);
    const bool has_row_name = rows.starts_quoted() && below.size() == cells.size() + 1 && has_values;
    const bool ends_in_gaps =
        rows.separator() != ' ' && below.size() < cells.size() && (has_values || below.size() > 1);
    const bool ends_unnamed =
        below.size() > cells.size() && below.size() <= header.width && has_values && cells.size() > 1;
    if ((below.size() == cells.size() || has_row_name || ends_in_gaps || ends_unnamed) &&
        (has_values || !(needs_values || is_comment)))
      return true;
  }
  return false;
}

}  // namespace

HeadingParts split_heading(std::string_view cell) {
  const std::size_t open = cell.ends_with(']') ? cell.rfind('[') : cell.find('(');
  if (!(cell.ends_with(']') || cell.ends_with(')')) || open == std::string_view::npos || open == 0)
    return {std::string(cell), ""};
  const std::string_view inside = trimmed(cell.substr(open + 1, cell.size() - open - 2));
  if (parse_number(inside)) return {std::string(cell), ""};  // an element, such as T[3]
  return {std::string(trimmed(cell.substr(0, open))), std::string(inside)};
}

bool same_header(const std::string& a, const std::string& b) { return loose_name(a) == loose_name(b); }

bool is_table_value(const std::string& cell) {
  return read_local_number(cell) || read_iso_time(cell) || parse_clock_time(cell) || parse_two_part_time(cell);
}

std::string unbracketed(const std::string& cell) {
  const bool is_bracketed =
      (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
  return is_bracketed ? cell.substr(1, cell.size() - 2) : cell;
}

bool is_unit_cell(const std::string& cell) {
  if (cell == "-") return true;
  if (cell == "N/A") return false;  // more likely a gap than newtons per ampere
  try {
    parse_unit(unbracketed(cell));
    return true;
  } catch (const TextError&) {
    return false;
  }
}

Cells next_filled_row(CsvTokenizer rows) {
  Cells cells;
  while (rows.next(cells) && cells.empty()) {
  }
  return cells;
}

std::string strip_label(Cells& cells, const CsvTokenizer& rows) {
  if (cells.empty()) return "";
  const bool is_comment = cells.front().starts_with('#');
  if (is_comment) cells.front() = std::string(trimmed(std::string_view(cells.front()).substr(1)));
  if (is_comment && cells.front().empty() && (rows.separator() == ' ' || width_of_data(rows) < cells.size()))
    cells.erase(cells.begin());
  if (cells.size() < 2) return "";
  const auto ends_label = [](const std::string& cell) {
    return cell.ends_with(':') || (!cell.empty() && cell.find_first_not_of("#%/!;*=") == std::string::npos);
  };
  const auto last = std::find_if(cells.rbegin() + 1, cells.rend(), ends_label).base();
  if (last == cells.begin() || std::cmp_greater(width_of_data(rows), cells.end() - last))
    return is_comment && rows.separator() != ' ' ? take_label_in_cell(cells.front()) : "";
  std::string label;
  for (auto cell = cells.begin(); cell != last; ++cell) label += (label.empty() ? "" : " ") + *cell;
  cells.erase(cells.begin(), last);
  return label;
}

std::optional<std::size_t> find_heading(const Cells& cells, const Aliases& names) {
  return ColumnFinder(cells, {}).find(names).first;
}

TableHeader find_table_header(std::string_view text, const std::vector<Aliases>& wanted, std::size_t required,
                              CsvTokenizer& rows) {
  std::unordered_set<std::string> wanted_names;
  for (const Aliases& names : wanted) wanted_names.insert(names.begin(), names.end());
  TableHeader header;
  Cells likeliest;
  // Splitting at blanks is the last resort, and needs numbers to follow, since a title may well hold the same words.
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    rows = CsvTokenizer(text, separator);
    Cells previous;
    while (rows.next(header.cells) && rows.line() <= limits::title_lines + 1) {
      if (likeliest.empty() && is_data(header.cells) && !is_data(previous)) likeliest = previous;
      read_as_header(header, rows);
      if (locate_columns(header, wanted, required, ColumnFinder(header.cells, wanted_names), separator != ' ') &&
          (separator != ' ' || data_follows(rows, header.cells.size())))
        return header;
      if (!header.cells.empty()) previous = header.cells;
    }
  }
  rows = CsvTokenizer(text, ',');
  throw TextError(no_header_message(wanted, required, likeliest), 0);
}

TableHeader guess_table_header(std::string_view text, CsvTokenizer& rows) {
  TableHeader header;
  const auto seek = [&](char separator, std::size_t fewest, bool needs_values) {
    rows = CsvTokenizer(text, separator);
    return seek_words(rows, fewest, needs_values, header);
  };
  // The comma comes late, as it may be a decimal mark. The last two tries are for a single column.
  if (!seek(';', 2, false) && !seek('\t', 2, false) && !seek('|', 2, false) && !seek(',', 2, false) &&
      !seek(' ', 2, true) && !seek('\t', 1, true) && !seek('\t', 1, false)) {
    rows = CsvTokenizer(text, ',');
    throw TextError("found no header row with rows of values under it; the first row must name the columns", 0);
  }
  std::unordered_set<std::string> names;
  for (std::size_t i = 0; i < header.cells.size(); ++i) {
    if (header.cells[i].empty()) continue;
    if (!names.insert(split_heading(header.cells[i]).name).second)
      throw TextError("more than one column is headed " + quote(header.cells[i]) + "; rename one", 0);
    header.positions.emplace_back(i);
  }
  return header;
}

}  // namespace simrun::scenario
