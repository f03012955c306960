#include "models/queue/read/regional_dates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace simrun::models::queue {

std::optional<RegionalDate> RegionalDate::read(std::string_view text) {
  // Takes the digits at the front, and gives how many there were.
  const auto take_number = [&](int& number) {
    const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789"));
    const std::string_view numeral = text.substr(0, digits);
    std::from_chars(numeral.data(), numeral.data() + numeral.size(), number);
    text.remove_prefix(digits);
    return digits;
  };
  RegionalDate date;
  for (int* part : {&date.first, &date.second}) {
    const std::size_t digits = take_number(*part);
    if (digits == 0 || digits > 2 || text.find_first_of("/.-") != 0) return std::nullopt;
    date.has_dots = text.front() == '.';
    text.remove_prefix(1);
  }
  const std::size_t digits = take_number(date.year);
  if (digits != 2 && digits != 4) return std::nullopt;
  if (digits == 2) date.year += 2000;
  date.time_of_day = text;
  return date;
}

std::optional<DateOrder> RegionalDate::evident_order() const {
  if (second > 12) return DateOrder::month_first;
  return first > 12 || has_dots ? std::optional(DateOrder::day_first) : std::nullopt;
}

std::optional<IsoTime> RegionalDate::in_order(DateOrder order) const {
  const bool is_day_first = order == DateOrder::day_first;
  return read_iso_time(fmt::format("{:04}-{:02}-{:02}{}", year, is_day_first ? second : first,
                                   is_day_first ? first : second, time_of_day));
}

}  // namespace simrun::models::queue
