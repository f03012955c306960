#include "scenario/tables/table_header.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/number_locale.hpp"

namespace simrun::scenario {
namespace {

using Aliases = std::vector<std::string>;
using Places = std::unordered_multimap<std::string, std::size_t>;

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
    for (const Places* places : {&exact_, &loose_}) {
      for (const std::string& name : names) {
        const auto [first, last] = places->equal_range(places == &exact_ ? name : loose_name(name));
        if (first == last) continue;
        const auto leftmost = std::ranges::min_element(first, last, {}, &Places::value_type::second);
        return {leftmost->second, std::next(first) != last};
      }
    }
    return {};
  }

 private:
  Places exact_;
  Places loose_;
};

/// Undoes what numpy does to a header.
void drop_comment_sign(Cells& cells, char separator) {
  if (cells.empty() || !cells.front().starts_with('#')) return;
  cells.front() = std::string(trimmed(std::string_view(cells.front()).substr(1)));
  if (separator == ' ' && cells.front().empty()) cells.erase(cells.begin());
}

bool is_data(const Cells& cells) { return std::ranges::count_if(cells, is_table_value) > 1; }

/// Allows for a row of units in between.
bool data_follows(CsvTokenizer rows, std::size_t columns) {
  int rows_seen = 0;
  for (Cells cells; rows_seen < 2 && rows.next(cells);) {
    if (cells.empty()) continue;
    if (is_data(cells) || (cells.size() == 1 && columns == 1)) return true;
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
    if (!position && header.positions.size() < required) return false;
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
         (likeliest.empty() ? "; add one" : "; its columns seem to be " + listed(likeliest));
}

Cells next_filled(CsvTokenizer rows) {
  Cells cells;
  while (rows.next(cells) && cells.empty()) {
  }
  return cells;
}

/// Moves `rows` to just after the first row of `fewest` or more words that can head the row below it.
bool seek_words(CsvTokenizer& rows, std::size_t fewest, bool needs_values, Cells& cells) {
  while (rows.next(cells) && rows.line() <= limits::title_lines + 1) {
    const bool is_comment = !cells.empty() && cells.front().starts_with('#');
    drop_comment_sign(cells, rows.separator());
    if (cells.size() < fewest) continue;
    if (std::ranges::any_of(cells, is_table_value)) return false;
    const Cells below = next_filled(rows);
    const bool has_values = std::ranges::any_of(below, is_table_value);
    const bool has_row_name = rows.starts_quoted() && below.size() == cells.size() + 1 && has_values;
    const bool ends_in_gaps =
        rows.separator() != ' ' && below.size() < cells.size() && (has_values || below.size() > 1);
    if ((below.size() == cells.size() || has_row_name || ends_in_gaps) && (has_values || !(needs_values || is_comment)))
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
  return read_local_number(cell) || read_iso_time(cell) || parse_clock_time(cell);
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
      drop_comment_sign(header.cells, separator);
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
    return seek_words(rows, fewest, needs_values, header.cells);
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
