#include "scenario/data_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/fault.hpp"
#include "core/text.hpp"

namespace simrun {
namespace {

using Cells = std::vector<std::string>;

/// Splits text into rows of trimmed cells. A separator of ' ' stands for any run of blanks.
class Rows {
 public:
  Rows(std::string_view text, char separator) : text_(text), separator_(separator) {}

  bool next(Cells& cells) {
    if (text_.empty()) return false;
    line_ = next_line_++;
    starts_quoted_ = text_.starts_with('"');
    cells.clear();
    for (bool more = true; more;) {
      cells.push_back(cell());
      more = !text_.empty() && text_.front() != '\n';
      if (!text_.empty()) text_.remove_prefix(1);
    }
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return true;
  }

  int line() const { return line_; }
  bool starts_quoted() const { return starts_quoted_; }
  char separator() const { return separator_; }

 private:
  std::string cell() {
    text_.remove_prefix(std::min(text_.size(), text_.find_first_not_of(separator_ == '\t' ? " " : " \t")));
    std::string content;
    while (text_.starts_with('"')) {
      const std::size_t close = text_.find('"', 1);
      if (close == std::string_view::npos) break;
      content += text_.substr(1, close - 1);
      text_.remove_prefix(close + 1);
      if (text_.starts_with('"')) content += '"';
    }
    next_line_ += static_cast<int>(std::ranges::count(content, '\n'));
    const std::string ends{separator_, '\n', separator_ == ' ' ? '\t' : '\n'};
    const std::size_t length = std::min(text_.size(), text_.find_first_of(ends));
    content += text_.substr(0, length);
    text_.remove_prefix(length);
    return std::string(trimmed(plain_symbols(content)));
  }

  std::string_view text_;
  char separator_;
  bool starts_quoted_ = false;
  int line_ = 0;
  int next_line_ = 1;
};

struct Header {
  std::string name;
  std::string unit;
};

Header split_header(std::string_view cell) {
  const std::size_t open = cell.ends_with(']') ? cell.rfind('[') : cell.find('(');
  if (!(cell.ends_with(']') || cell.ends_with(')')) || open == std::string_view::npos || open == 0)
    return {std::string(cell), ""};
  const std::string_view inside = trimmed(cell.substr(open + 1, cell.size() - open - 2));
  if (parse_number(inside)) return {std::string(cell), ""};  // an element, such as T[3]
  return {std::string(trimmed(cell.substr(0, open))), std::string(inside)};
}

/// Undoes what numpy does to a header, and joins a unit to its name where blanks separate the cells.
void tidy_header(Cells& cells, char separator) {
  if (!cells.empty() && cells.front().starts_with('#')) {
    cells.front() = trimmed(std::string_view(cells.front()).substr(1));
    if (separator == ' ' && cells.front().empty()) cells.erase(cells.begin());
  }
  for (std::size_t i = cells.size(); separator == ' ' && i-- > 1;) {
    if (!cells[i].starts_with('[') && !cells[i].starts_with('(')) continue;
    cells[i - 1] += " " + cells[i];
    cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

bool is_data(const Cells& cells) {
  return std::ranges::count_if(
             cells, [](const std::string& cell) { return number_length(cell) > 0 || cell.starts_with('-'); }) > 1;
}

/// A spreadsheet's error values, such as #N/A and #DIV/0!, start as comments do, and must not be passed over.
bool is_comment(const std::string& cell) {
  if (!cell.starts_with('#')) return false;
  const bool is_word = cell.size() > 1 && cell.find(' ') == std::string::npos && number_length(cell.substr(1)) == 0;
  return !is_word || cell.find_first_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos;
}

class TableParser {
 public:
  TableParser(const std::string& text, const std::string& file, const std::vector<std::vector<std::string>>& wanted)
      : file_(std::make_shared<const std::string>(file)), wanted_(wanted), rows_(text, ',') {
    find_header(text);
  }

  DataTable parse() {
    for (const std::size_t position : positions_) table_.columns.push_back(column_from(header_[position]));
    for (Cells cells; rows_.next(cells);) {
      if (cells.empty() || is_comment(cells.front()) || cells == header_) continue;
      // R writes row names with no header above them.
      if (table_.lines.empty())
        has_row_names_ = cells.size() == header_.size() + 1 &&
                         (rows_.starts_quoted() || (rows_.separator() != ',' && cells.front() == "1"));
      if (has_row_names_) cells.erase(cells.begin());
      add_row(cells);
    }
    if (table_.lines.empty()) fail("there are no rows of numbers under the header");
    if (ambiguous_ && !proves_decimal_comma_) throw InputError(*ambiguous_);
    return std::move(table_);
  }

 private:
  Fault fault(const std::string& message) const { return {{file_, rows_.line()}, "", message}; }
  [[noreturn]] void fail(const std::string& message) const { throw InputError(fault(message)); }

  /// The header is the first row that names all the wanted columns. Splitting at blanks is the last resort, and needs
  /// numbers in the next row, since a title may well hold the same words.
  void find_header(const std::string& text) {
    constexpr int most_title_rows = 1000;
    Cells likeliest;
    for (const char separator : {',', ';', '\t', '|', ' '}) {
      rows_ = Rows(text, separator);
      Cells previous;
      while (rows_.next(header_) && rows_.line() < most_title_rows) {
        if (is_data(header_) && likeliest.empty() && !is_data(previous)) likeliest = previous;
        tidy_header(header_, separator);
        if (locate_columns() && (separator != ' ' || data_follows())) return;
        if (!header_.empty()) previous = header_;
      }
    }
    std::vector<std::string> needed;
    needed.reserve(wanted_.size());
    for (const auto& names : wanted_) needed.push_back(quote(names.front()));
    throw InputError(Fault{{file_, 1},
                           "",
                           "found no header row with the columns " + listed(needed) +
                               (likeliest.empty() ? "; add one" : "; its columns seem to be " + listed(likeliest))});
  }

  bool data_follows() const {
    Cells cells;
    for (Rows ahead = rows_; ahead.next(cells) && cells.empty();) {
    }
    return cells.empty() || is_data(cells) || (cells.size() == 1 && header_.size() == 1);
  }

  bool locate_columns() {
    positions_.clear();
    for (const auto& names : wanted_) {
      std::vector<std::size_t> matches;
      // An exact match comes first, so that "t" and "T" can both be columns.
      for (std::size_t pass = 0; pass < 2 * names.size() && matches.empty(); ++pass) {
        const std::string& name = names[pass % names.size()];
        for (std::size_t i = 0; i < header_.size(); ++i) {
          const bool exact = header_[i] == name || split_header(header_[i]).name == name;
          if (pass < names.size() ? exact : same_header(header_[i], name)) matches.push_back(i);
        }
      }
      if (matches.empty()) return false;
      if (matches.size() > 1 && rows_.separator() != ' ')
        fail("more than one column is headed " + quote(names.front()) + "; rename one");
      positions_.push_back(matches.front());
    }
    return true;
  }

  DataColumn column_from(const std::string& cell) const {
    const Header header = split_header(cell);
    try {
      return {header.name,
              header.unit.empty() || header.unit == "-" ? std::nullopt : std::optional(parse_unit(header.unit)),
              {}};
    } catch (const TextError& error) {
      fail(fmt::format("in the header {}: {}", quote(cell), error.what()));
    }
  }

  void add_row(const Cells& cells) {
    if (cells.size() > header_.size()) {
      fail(fmt::format("this row has {} cells, and the header has {}{}", cells.size(), header_.size(),
                       rows_.separator() == ',' ? "; with decimal commas, separate the cells by ';'" : ""));
    }
    for (std::size_t k = 0; k < positions_.size(); ++k) {
      DataColumn& column = table_.columns[k];
      if (positions_[k] >= cells.size() || cells[positions_[k]].empty())
        fail("the column " + quote(column.name) + " is empty here; fill it in, or delete the row");
      column.values.push_back(number(cells[positions_[k]], column.name));
    }
    table_.lines.push_back(rows_.line());
  }

  double number(const std::string& cell, const std::string& column) {
    std::string text = cell;
    const std::size_t comma = text.find(',');
    if (comma != std::string::npos) text[comma] = '.';
    const auto value = parse_number(text);
    if (!value) fail(fmt::format("the column {} has {} where a plain number should be", quote(column), quote(cell)));
    if (text.find('.') == std::string::npos) return *value;

    const char mark = comma != std::string::npos ? ',' : '.';
    if (decimal_mark_ != 0 && decimal_mark_ != mark)
      fail(quote(cell) +
           " has another decimal mark than the numbers before it; use one mark, and no thousands separators");
    decimal_mark_ = mark;
    if (mark == ',' && (rows_.separator() == ';' || cell.size() - comma != 4 || std::abs(*value) < 1))
      proves_decimal_comma_ = true;
    if (mark == ',' && !ambiguous_)
      ambiguous_ = fault("the comma in " + quote(cell) +
                         " may mark decimals or thousands; write the number with a point, or with no separator");
    return *value;
  }

  std::shared_ptr<const std::string> file_;
  const std::vector<std::vector<std::string>>& wanted_;
  Rows rows_;
  Cells header_;
  std::vector<std::size_t> positions_;
  DataTable table_;
  bool has_row_names_ = false;
  char decimal_mark_ = 0;
  bool proves_decimal_comma_ = false;
  std::optional<Fault> ambiguous_;
};

}  // namespace

bool same_header(const std::string& a, const std::string& b) {
  const auto bare = [](const std::string& header) {
    return lowercase(split_header(trimmed(plain_symbols(header))).name);
  };
  return bare(a) == bare(b);
}

DataTable parse_data_table(const std::string& text, const std::string& file,
                           const std::vector<std::vector<std::string>>& wanted) {
  return TableParser(text, file, wanted).parse();
}

}  // namespace simrun
