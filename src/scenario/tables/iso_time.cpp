#include "scenario/tables/iso_time.hpp"

#include <algorithm>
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

  bool at_end() const { return text_.empty(); }
  bool read_all() const { return is_sound_ && at_end(); }

 private:
  std::string_view take_digits(std::size_t most) {
    const std::string_view digits = text_.substr(0, std::min(most, text_.find_first_not_of("0123456789")));
    text_.remove_prefix(digits.size());
    return digits;
  }

  std::string_view text_;
  bool is_sound_ = true;
};

std::int64_t days_since_1970(DateScanner& scanner) {
  const std::chrono::year year(scanner.whole(4, 4, 9999));
  const std::string_view separator = scanner.accept("/") ? "/" : "-";
  scanner.require(separator == "/" || scanner.accept("-"));
  const std::chrono::month month(static_cast<unsigned>(scanner.whole(1, 2, 12)));
  scanner.require(scanner.accept(separator));
  const std::chrono::year_month_day date = year / month / scanner.whole(1, 2, 31);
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
  IsoTime time{.seconds = 86400 * days_since_1970(scanner)};
  if (scanner.accept("T") || scanner.accept("t") || scanner.accept(" ")) {
    int seconds = 3600 * scanner.whole(1, 2, 24);
    scanner.require(scanner.accept(":"));
    seconds += 60 * scanner.whole(2, 2, 59);
    if (scanner.accept(":")) {
      seconds += scanner.whole(2, 2, 60);
      time.fraction = scanner.fraction();
    }
    scanner.require(seconds <= 86400);
    const std::optional<int> offset = zone_offset(scanner);
    time.has_zone = offset.has_value();
    time.seconds += seconds - offset.value_or(0);
  }
  return scanner.read_all() ? std::optional(time) : std::nullopt;
}

std::optional<double> parse_iso_time(std::string_view text) {
  const std::optional<IsoTime> time = read_iso_time(text);
  return time ? std::optional(time->since({})) : std::nullopt;
}

std::optional<double> parse_clock_time(std::string_view text) {
  DateScanner scanner(text);
  double seconds = scanner.whole(1, 6, 999999);
  for (int part = 0; part < 2; ++part) {
    scanner.require(scanner.accept(":"));
    seconds = 60 * seconds + scanner.whole(2, 2, 59);
  }
  seconds += scanner.fraction();
  return scanner.read_all() ? std::optional(seconds) : std::nullopt;
}

}  // namespace simrun::scenario
