#include "scenario/tables/table_start.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "scenario/tables/data_table.hpp"

namespace simrun::scenario {
namespace {

/// The last lines of a file, which are no titles.
std::string_view tail_of(std::string_view text) {
  std::size_t start = text.find_last_not_of("\n \t");
  for (int lines = 0; lines < 20 && start != std::string_view::npos && start > 0; ++lines)
    start = text.rfind('\n', start - 1);
  return start == std::string_view::npos ? text : text.substr(start);
}

struct SplitCounts {
  std::ptrdiff_t rows = 0;  ///< that are split, and hold a value
  std::ptrdiff_t values = 0;
  std::ptrdiff_t words = 0;
};

SplitCounts split_by(std::string_view text, char separator) {
  SplitCounts counts;
  CsvTokenizer rows(text, separator);
  for (Cells cells; rows.next(cells);) {
    const std::ptrdiff_t values = std::ranges::count_if(cells, is_table_value);
    if (cells.empty() || values == 0 || cells.front().starts_with('#')) continue;
    counts.rows += rows.width() > 1 ? 1 : 0;
    counts.values += values;
    counts.words += std::ssize(cells) - values;
  }
  return counts;
}

/// A comma may be a decimal mark and a blank may be padding, so they come last.
char separator_in(std::string_view text) {
  const std::string_view tail = tail_of(text);
  const SplitCounts commas = split_by(tail, ',');
  for (const char separator : {';', '\t', '|'}) {
    if (2 * split_by(tail, separator).rows > commas.rows) return separator;
  }
  const SplitCounts blanks = split_by(tail, ' ');
  const bool blanks_fit_better =
      blanks.values > commas.values || (blanks.values == commas.values && blanks.words < commas.words);
  return blanks_fit_better || (blanks.rows >= commas.rows && blanks.words == 0 && commas.words > 0) ? ' ' : ',';
}

/// A row, and the tokenizer just after it.
struct PlacedRow {
  Cells cells;
  CsvTokenizer after;
};

bool is_row_of_values(const Cells& cells, const std::vector<std::size_t>& positions) {
  const auto holds_value = [&](std::size_t k) { return k <= cells.size() && is_table_value(cells[k - 1]); };
  const auto holds_word = [&](std::size_t k) { return k <= cells.size() && !holds_value(k) && !is_gap(cells[k - 1]); };
  return std::ranges::any_of(positions, holds_value) && std::ranges::none_of(positions, holds_word);
}

/// A row with a faulty cell, which must be reported and not skipped. A title may be a name and a value, as in
/// "Rate,100".
bool is_faulty_row(const Cells& cells, const std::vector<std::size_t>& positions) {
  const auto holds_value = [&](std::size_t k) { return is_table_value(cells[k - 1]); };
  if (cells.size() < std::ranges::max(positions)) return false;
  return is_table_value(cells.front()) ||
         (positions.size() > 1 && std::ranges::min(positions) > 1 && std::ranges::any_of(positions, holds_value));
}

bool gives_units(const Cells& cells, const std::vector<std::size_t>& positions) {
  return !is_row_of_values(cells, positions) &&
         std::ranges::any_of(positions, [&](std::size_t k) { return k <= cells.size() && is_unit_cell(cells[k - 1]); });
}

/// `rows` has just read `cells`.
bool starts_data(const Cells& cells, const CsvTokenizer& rows, const std::vector<std::size_t>& positions) {
  if (cells.front().starts_with('#') && !rows.starts_quoted()) return false;
  const Cells below = next_filled_row(rows);
  // An oscilloscope heads its channels 1 and 2, above their units.
  if (gives_units(below, positions)) return false;
  const bool is_like_below = below.empty() || below.size() == cells.size();
  const bool is_sentence = rows.separator() == ' ' && !is_like_below && !is_table_value(cells.front());
  return is_row_of_values(cells, positions) ? !is_sentence : is_like_below && is_faulty_row(cells, positions);
}

/// `above` are the rows before the first of values, which is `width` cells wide.
TableHeader header_among(std::vector<PlacedRow> above, const PlacedRow& first,
                         const std::vector<std::size_t>& positions, CsvTokenizer& rows) {
  const std::size_t width = first.after.width();
  const auto can_head = [&](const PlacedRow& row) {
    return row.after.separator() == ' ' ? row.cells.size() == width : row.cells.size() >= std::ranges::max(positions);
  };
  if (above.size() > 1 && gives_units(above.back().cells, positions) && can_head(above.end()[-2])) above.pop_back();
  if (above.empty() || !can_head(above.back())) return {.width = width};
  rows = above.back().after;
  return {.cells = above.back().cells, .width = std::max(width, rows.width())};
}

}  // namespace

TableHeader find_table_start(std::string_view text, const std::vector<std::size_t>& positions, CsvTokenizer& rows) {
  rows = CsvTokenizer(text, separator_in(text));
  std::vector<PlacedRow> above;
  CsvTokenizer ahead = rows;
  for (Cells cells; ahead.next(cells) && ahead.line() <= limits::title_lines + 1; rows = ahead) {
    if (cells.empty()) continue;
    if (starts_data(cells, ahead, positions)) return header_among(std::move(above), {cells, ahead}, positions, rows);
    strip_label(cells, ahead);
    above.push_back({cells, ahead});
  }
  rows = CsvTokenizer(text, ',');
  throw TextError(fmt::format("found no row with a number in {} column {}",
                              positions.size() > 1 ? "each wanted column, up to" : "the", std::ranges::max(positions)),
                  0);
}

}  // namespace simrun::scenario
