#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "scenario/tables/iso_time.hpp"

namespace simrun::models::queue {

enum class DateOrder : std::uint8_t { day_first, month_first };

/// A date that ends in its year, such as "3/14/24 9:05 AM" or "14.03.2024", whose text may not tell day from month.
struct RegionalDate {
  /// Nothing for text of another shape. A year of two digits is in this century.
  static std::optional<RegionalDate> read(std::string_view text);

  /// The order that the text itself shows: by a number above 12, or by dots, which go with the day first.
  std::optional<DateOrder> evident_order() const;
  /// Nothing for a day or a time that never was.
  std::optional<IsoTime> in_order(DateOrder order) const;

  int first = 0;
  int second = 0;
  int year = 0;
  bool has_dots = false;
  std::string time_of_day;  ///< all that follows the year
};

}  // namespace simrun::models::queue
