#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/namespaces.hpp"

namespace simrun::scenario {

/// The fraction is kept apart, since a double of seconds since 1970 holds less than a microsecond.
struct IsoTime {
  std::int64_t seconds = 0;  ///< since 1970 began, in UTC; a time with no zone is taken as UTC
  double fraction = 0;
  bool has_zone = false;

  double since(const IsoTime& earlier) const;
};

/// "2024-05-01", "2024-05-01T10:00:00.5+02:00", "20240501T1000Z", or with the month by name, as in "1 May 2024 2:30
/// PM". Nothing for other text, or a day that never was.
std::optional<IsoTime> read_iso_time(std::string_view text);
/// The same, in seconds since 1970.
std::optional<double> parse_iso_time(std::string_view text);
/// "1:02:03.5" or "2:30 PM" in seconds. The hours may pass 24.
std::optional<double> parse_clock_time(std::string_view text);
/// "10:15" as 615, in the unit of its second part, which the text does not tell.
std::optional<double> parse_two_part_time(std::string_view text);

}  // namespace simrun::scenario
