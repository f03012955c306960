#include "scenario/tables/csv_tokenizer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/tables/iso_time.hpp"

namespace simrun::scenario {
namespace {

/// Where blanks separate the cells, these belong to the cell before them: a unit, and a date's time of day.
bool continues(const std::string& before, const std::string& cell) {
  const auto has_unit = [&](char bracket) {
    return before.starts_with(bracket) || before.find(std::string{' ', bracket}) != std::string::npos;
  };
  if (cell.starts_with('[') || cell.starts_with('(')) return !has_unit('[') && !has_unit('(');
  if (cell == "AM" || cell == "PM") return before.find(':') != std::string::npos;
  return cell.find(':') != std::string::npos && read_iso_time(before + " " + cell);
}

}  // namespace

bool CsvTokenizer::next(Cells& cells) {
  if (text_.empty()) return false;
  line_ = next_line_++;
  starts_quoted_ = text_.starts_with('"');
  cells.clear();
  for (bool more = true; more;) {
    if (cells.size() == limits::table_columns)
      throw TextError(fmt::format("this row has more cells than the limit of {}", limits::table_columns), 0);
    std::string content = cell();
    if (separator_ == ' ' && !cells.empty() && continues(cells.back(), content)) {
      cells.back() += " " + content;
    } else {
      cells.push_back(std::move(content));
    }
    more = !text_.empty() && text_.front() != '\n';
    if (!text_.empty()) text_.remove_prefix(1);
  }
  width_ = cells.size();
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (separator_ == ' ') width_ = cells.size();
  return true;
}

std::string CsvTokenizer::cell() {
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
  const auto is_end = [&](char c) { return c == separator_ || c == '\n' || (c == '\t' && separator_ == ' '); };
  const auto length = static_cast<std::size_t>(std::ranges::find_if(text_, is_end) - text_.begin());
  content += text_.substr(0, length);
  text_.remove_prefix(length);
  if (std::ranges::any_of(content, [](char c) { return static_cast<unsigned char>(c) >= 0x80; }))
    content = plain_symbols(content);
  return std::string(trimmed(content));
}

}  // namespace simrun::scenario
