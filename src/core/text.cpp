#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/control_characters.hpp"

namespace simrun::core {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

/// Insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

using Replacement = std::pair<std::string_view, std::string_view>;

constexpr auto symbols = std::to_array<Replacement>({
    {"−", "-"},      {"–", "-"},           {"—", "-"},           {"\u2010", "-"}, {"\u2011", "-"}, {"∗", "*"},
    {"∕", "/"},      {"×", "*"},           {"·", "*"},           {"⋅", "*"},      {"∙", "*"},      {"÷", "/"},
    {"≤", "<="},     {"≥", ">="},          {"≠", "!="},          {"\u00A0", " "}, {"\u2002", " "}, {"\u2003", " "},
    {"\u2007", " "}, {"\u2009", " "},      {"\u202F", " "},      {"\u3000", " "}, {"\u200B", ""},  {"\u2060", ""},
    {"\uFEFF", ""},  {"\u00B5", "\u03BC"}, {"\u2126", "\u03A9"}, {"º", "°"},      {"˚", "°"},      {"℃", "°C"},
    {"℉", "°F"},
});

constexpr auto superscripts = std::to_array<Replacement>({
    {"⁰", "0"},
    {"¹", "1"},
    {"²", "2"},
    {"³", "3"},
    {"⁴", "4"},
    {"⁵", "5"},
    {"⁶", "6"},
    {"⁷", "7"},
    {"⁸", "8"},
    {"⁹", "9"},
    {"⁻", "-"},
    {"⁺", "+"},
});

template <class LookupTable>
const Replacement* replacement_at(std::string_view text, const LookupTable& table) {
  if (static_cast<unsigned char>(text.front()) < 0x80) return nullptr;
  const auto found = std::ranges::find_if(table, [&](const Replacement& r) { return text.starts_with(r.first); });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

std::string exact_text(double value) {
  std::array<char, max_number_length> buffer{};
  return std::isnan(value) ? "nan" : std::string(buffer.data(), write_number(buffer.data(), value));
}

std::string rounded_text(double value, int digits) {
  if (std::isnan(value) || value == 0) return exact_text(value);
  std::array<char, max_number_length> buffer{};
  char* const first = buffer.data();
  return {first, std::to_chars(first, first + buffer.size(), value, std::chars_format::general, digits).ptr};
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const char* const first = text.data();
  const char* const last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc{} || end != last || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::size_t number_length(std::string_view text) {
  const auto skip_digits = [&](std::size_t i) {
    while (i < text.size() && is_digit(text[i])) ++i;
    return i;
  };
  const std::size_t whole = skip_digits(0);
  const std::size_t end = text.substr(whole).starts_with('.') ? skip_digits(whole + 1) : whole;
  if (whole == 0 && end <= 1) return 0;
  if (end == text.size() || (text[end] != 'e' && text[end] != 'E')) return end;
  const std::size_t digits =
      end + 1 < text.size() && (text[end + 1] == '+' || text[end + 1] == '-') ? end + 2 : end + 1;
  return skip_digits(digits) > digits ? skip_digits(digits) : end;
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blank);
  return first == std::string_view::npos ? std::string_view{}
                                         : text.substr(first, text.find_last_not_of(blank) - first + 1);
}

std::string plain_symbols(std::string_view text) {
  std::string result;
  bool in_exponent = false;
  while (!text.empty()) {
    const Replacement* raised = replacement_at(text, superscripts);
    const Replacement* found = raised != nullptr ? raised : replacement_at(text, symbols);
    if (raised != nullptr && !in_exponent) result += '^';
    in_exponent = raised != nullptr;
    result += found != nullptr ? found->second : text.substr(0, 1);
    text.remove_prefix(found != nullptr ? found->first.size() : 1);
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result(text);
  blank_control_characters(result);
  std::ranges::replace_if(result, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return result;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  if (text.size() <= longest) return "'" + std::string(text) + "'";
  return "'" + std::string(text.substr(0, character_start(text, longest))) + "...'";
}

std::size_t character_count(std::string_view utf8) {
  return utf8.size() - static_cast<std::size_t>(std::ranges::count_if(utf8, is_continuation));
}

std::size_t character_start(std::string_view utf8, std::size_t offset) {
  while (offset > 0 && offset < utf8.size() && is_continuation(utf8[offset])) --offset;
  return offset;
}

std::string listed(const std::vector<std::string>& words, std::string_view conjunction) {
  constexpr std::size_t max = 20;
  std::string text;
  for (std::size_t i = 0; i < std::min(words.size(), max); ++i) {
    if (i > 0) text += i + 1 == words.size() ? " " + std::string(conjunction) + " " : ", ";
    text += words[i];
  }
  return words.size() > max ? text + ", ..." : text;
}

std::optional<std::string> nearest_name(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t longest = 100;
  if (word.size() > longest) return std::nullopt;
  const std::string wanted = lowercase(word);
  // Any two one-letter names are a single change apart, so such a name is only matched by letter case.
  std::size_t best_distance = word.size() < 2 ? 1 : std::max<std::size_t>(1, (word.size() + 1) / 3) + 1;
  std::optional<std::string> best;
  for (const std::string& candidate : candidates) {
    if (std::max(candidate.size(), word.size()) - std::min(candidate.size(), word.size()) >= best_distance) continue;
    const std::size_t distance = edit_distance(wanted, lowercase(candidate));
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  if (const auto nearest = nearest_name(word, candidates)) return "; did you mean " + quote(*nearest) + "?";
  return candidates.empty() ? "" : "; use " + listed(candidates, "or");
}

}  // namespace simrun::core
