#include "scenario/tables/iso_time.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>

#include "core/text.hpp"

namespace simrun::scenario {
namespace {

/// Takes the parts of a date from the front of a text. One mistake spoils the whole.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : text_(text) {}

  bool accept(std::string_view token) {
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  void require(bool condition) { is_sound_ = is_sound_ && condition; }

  int whole(std::size_t fewest_digits, std::size_t max_digits, int largest) {
    const std::string_view digits = take_digits(max_digits);
    int value = 0;
    for (const char digit : digits) value = 10 * value + (digit - '0');
    require(digits.size() >= fewest_digits && value <= largest);
    return value;
  }

  double fraction() {
    if (!accept(".") && !accept(",")) return 0;
    const std::string_view digits = take_digits(text_.size());
    require(!digits.empty());
    return parse_number("0." + std::string(digits)).value_or(0);
  }

  /// The number of a month, by its English name or its first three letters.
  std::optional<int> month_name() {
    constexpr auto names =
        std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                         "september", "october", "november", "december"});
    const std::string word = lowercase(text_.substr(0, text_.find_first_of(" -/.,0123456789")));
    const auto* found =
        std::ranges::find_if(names, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
    if (found == names.end()) return std::nullopt;
    text_.remove_prefix(word.size());
    return static_cast<int>(found - names.begin()) + 1;
  }

  /// Takes AM or PM if it comes next, and puts `seconds` on the 24-hour clock.
  bool half_of_day(double& seconds) {
    const std::string word = lowercase(trimmed(text_).substr(0, 2));
    if (word != "am" && word != "pm") return false;
    text_ = trimmed(text_).substr(2);
    require(seconds >= 3600 && seconds < 13 * 3600);
    seconds += 12 * 3600 * ((word == "pm" ? 1 : 0) - (seconds >= 12 * 3600 ? 1 : 0));
    return true;
  }

  std::size_t digits_ahead() const { return std::min(text_.size(), text_.find_first_not_of("0123456789")); }
  bool at_end() const { return text_.empty(); }
  bool read_all() const { return is_sound_ && at_end(); }

 private:
  std::string_view take_digits(std::size_t max) {
    const std::string_view digits = text_.substr(0, std::min(max, text_.find_first_not_of("0123456789")));
    text_.remove_prefix(digits.size());
    return digits;
  }

  std::string_view text_;
  bool is_sound_ = true;
};

struct CalendarDate {
  int year = 0;
  int month = 0;
  int day = 0;
};

/// "1 May 2024", "01-May-2024" or "May 1, 2024".
CalendarDate date_with_month_name(DateScanner& scanner) {
  const auto skip_mark = [&] {
    scanner.require(scanner.accept(", ") || scanner.accept(" ") || scanner.accept("-") || scanner.accept("/"));
  };
  std::optional<int> month = scanner.month_name();
  if (month) skip_mark();
  const int day = scanner.whole(1, 2, 31);
  skip_mark();
  if (!month) {
    month = scanner.month_name();
    skip_mark();
  }
  return {scanner.whole(4, 4, 9999), month.value_or(0), day};
}

CalendarDate date_with_year_first(DateScanner& scanner, bool is_basic) {
  CalendarDate date{scanner.whole(4, 4, 9999)};
  const std::string_view separator = scanner.accept("/") ? "/" : "-";
  scanner.require(is_basic || separator == "/" || scanner.accept("-"));
  date.month = scanner.whole(1, 2, 12);
  scanner.require(is_basic || scanner.accept(separator));
  date.day = scanner.whole(1, 2, 31);
  return date;
}

std::int64_t days_since_1970(DateScanner& scanner, bool is_basic) {
  const CalendarDate written =
      scanner.digits_ahead() < 4 ? date_with_month_name(scanner) : date_with_year_first(scanner, is_basic);
  const std::chrono::year_month_day date = std::chrono::year(written.year) / written.month / written.day;
  scanner.require(date.ok());
  return date.ok() ? std::chrono::sys_days(date).time_since_epoch().count() : 0;
}

/// Seconds ahead of UTC, if a zone is given.
std::optional<int> zone_offset(DateScanner& scanner) {
  scanner.accept(" ");
  if (scanner.accept("Z") || scanner.accept("z") || scanner.accept("UTC") || scanner.accept("GMT")) return 0;
  const bool is_behind = scanner.accept("-");
  if (!is_behind && !scanner.accept("+")) return std::nullopt;
  int minutes = 60 * scanner.whole(2, 2, 23);
  if (scanner.accept(":") || !scanner.at_end()) minutes += scanner.whole(2, 2, 59);
  return (is_behind ? -60 : 60) * minutes;
}

}  // namespace

double IsoTime::since(const IsoTime& earlier) const {
  return static_cast<double>(seconds - earlier.seconds) + (fraction - earlier.fraction);
}

std::optional<IsoTime> read_iso_time(std::string_view text) {
  DateScanner scanner(trimmed(text));
  const bool is_basic = scanner.digits_ahead() == 8;
  IsoTime time{.seconds = 86400 * days_since_1970(scanner, is_basic)};
  // Eight digits are a date only before a T: alone they are a number, and before a blank a cell of their own.
  const bool has_t = scanner.accept("T") || scanner.accept("t");
  scanner.require(has_t || !is_basic);
  if (has_t || scanner.accept(" ") || scanner.accept(", ")) {
    const bool has_colons = scanner.digits_ahead() < 4;
    double seconds = 3600 * scanner.whole(1, 2, 24);
    scanner.require(has_colons ? scanner.accept(":") : has_t);
    seconds += 60 * scanner.whole(2, 2, 59);
    if (has_colons ? scanner.accept(":") : scanner.digits_ahead() > 0) {
      seconds += scanner.whole(2, 2, 60);
      time.fraction = scanner.fraction();
    }
    scanner.half_of_day(seconds);
    scanner.require(seconds <= 86400);
    const std::optional<int> offset = zone_offset(scanner);
    time.has_zone = offset.has_value();
    time.seconds += static_cast<int>(seconds) - offset.value_or(0);
  }
  return scanner.read_all() ? std::optional(time) : std::nullopt;
}

std::optional<double> parse_iso_time(std::string_view text) {
  const std::optional<IsoTime> time = read_iso_time(text);
  return time ? std::optional(time->since({})) : std::nullopt;
}

std::optional<double> parse_clock_time(std::string_view text) {
  DateScanner scanner(text);
  double seconds = 3600.0 * scanner.whole(1, 6, 999999);
  scanner.require(scanner.accept(":"));
  seconds += 60 * scanner.whole(2, 2, 59);
  const bool has_seconds = scanner.accept(":");
  if (has_seconds) {
    seconds += scanner.whole(2, 2, 59);
    seconds += scanner.fraction();
  }
  scanner.require(scanner.half_of_day(seconds) || has_seconds);
  return scanner.read_all() ? std::optional(seconds) : std::nullopt;
}

std::optional<double> parse_two_part_time(std::string_view text) {
  DateScanner scanner(text);
  double count = 60.0 * scanner.whole(1, 6, 999999);
  scanner.require(scanner.accept(":"));
  count += scanner.whole(2, 2, 59);
  count += scanner.fraction();
  return scanner.read_all() ? std::optional(count) : std::nullopt;
}

}  // namespace simrun::scenario
