#include "scenario/tables/number_locale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::scenario {
namespace {

/// True for "12,345,678" and its like, where `mark` is the comma.
bool is_grouped(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.size() < 5 || text.front() == '0' || text.front() == mark) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_due = (text.size() - i) % 4 == 0;
    if (is_due ? text[i] != mark : text[i] < '0' || text[i] > '9') return false;
  }
  return true;
}

bool is_digit_separator(char c) { return c == '.' || c == ',' || c == '\'' || c == ' '; }

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/// For the usual text, which needs no copy.
LocalNumber plain_number(std::string_view text, double value) {
  LocalNumber number{value};
  if (text.find('.') != std::string_view::npos)
    (is_grouped(text, '.') ? number.doubtful_mark : number.decimal_mark) = '.';
  return number;
}

}  // namespace

std::optional<LocalNumber> read_local_number(std::string_view text) {
  if (const std::optional<double> value = parse_number(text)) return plain_number(text, *value);
  std::string plain(text);
  for (std::size_t at = 0; at < plain.size() && at < max_number_length; ++at) {
    if (static_cast<unsigned char>(plain[at]) >= 0x80 && plain.compare(at, 3, "’") == 0) plain.replace(at, 3, "'");
  }
  LocalNumber number;
  std::size_t first = std::string::npos;
  std::size_t last = 0;
  for (std::size_t at = 0; at < plain.size(); ++at) {
    if (!is_digit_separator(plain[at])) continue;
    first = std::min(first, at);
    last = at;
  }
  if (first != std::string::npos) {
    const char mark = plain[last];
    const bool may_be_decimal = (mark == '.' || mark == ',') && (first == last || plain[first] != mark);
    if (may_be_decimal) (is_grouped(plain, mark) ? number.doubtful_mark : number.decimal_mark) = mark;
    if (first != last || !may_be_decimal) {
      number.group_mark = plain[first];
      if (!is_grouped(std::string_view(plain).substr(0, may_be_decimal ? last : plain.size()), number.group_mark))
        return std::nullopt;
      std::erase(plain, number.group_mark);
    }
    std::ranges::replace(plain, ',', '.');
  }
  const std::optional<double> value = parse_number(plain);
  if (!value) return std::nullopt;
  number.value = *value;
  return number;
}

std::string doubt_about(const LocalNumber& number) {
  std::string cell = fmt::format("{:.3f}", number.value);
  std::ranges::replace(cell, '.', number.doubtful_mark);
  return fmt::format("the '{}' in {} may be a decimal mark or separate thousands; write {:.4f} or {:.0f}",
                     number.doubtful_mark, quote(cell), number.value, 1000 * number.value);
}

bool NumberLocale::learn(const LocalNumber& number) {
  char decimal_mark = number.decimal_mark;
  if (number.group_mark == '.' || number.group_mark == ',') decimal_mark = other_mark(number.group_mark);
  if (number.group_mark != 0) group_mark_ = number.group_mark;
  if (decimal_mark_ == 0) decimal_mark_ = decimal_mark;
  return decimal_mark == 0 || decimal_mark == decimal_mark_;
}

std::optional<double> NumberLocale::scale_of(char mark) const {
  if (mark == decimal_mark_) return 1;
  if (mark == group_mark_) return 1000;
  // Semicolons are the sign of a locale with decimal commas.
  const char likely_decimal_mark = separator_ == ';' ? ',' : '.';
  if (decimal_mark_ == 0 && mark == likely_decimal_mark) return 1;
  if (decimal_mark_ == '.' && separator_ == ',') return 1000;
  return std::nullopt;
}

double NumberLocale::settle(const LocalNumber& number) {
  if (number.doubtful_mark == 0) return number.value;
  const std::optional<double> scale = scale_of(number.doubtful_mark);
  if (!scale) throw TextError(doubt_about(number), 0);
  (*scale == 1 ? settled_decimal_mark_ : settled_group_mark_) = number.doubtful_mark;
  return *scale == 1 ? number.value : std::round(number.value * *scale);
}

std::vector<std::string> NumberLocale::notes() const {
  std::vector<std::string> notes;
  if (decimal_mark_ == ',' || settled_decimal_mark_ == ',')
    notes.emplace_back("the comma is taken as the decimal mark");
  const char group_mark = group_mark_ != 0 ? group_mark_ : settled_group_mark_;
  if (group_mark != 0) notes.push_back(fmt::format("'{}' is taken to separate thousands", group_mark));
  return notes;
}

}  // namespace simrun::scenario
