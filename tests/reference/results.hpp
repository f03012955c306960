#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

namespace reference {

// What a result is, which decides its tolerance and how a transformation changes it.
enum class Quantity : std::uint8_t { state, count, event_time, measure, time, time_of_extreme };

struct Result {
  Quantity quantity = Quantity::measure;
  std::optional<double> value = {};
  double tolerance = 0;
};

// By simrun's names. A result that the manual leaves open is absent.
using Results = std::map<std::string, Result>;

inline bool is_time(Quantity quantity) { return quantity == Quantity::event_time || quantity >= Quantity::time; }

// The reference has no answer for a scenario. The message is one of a few, by which skips are counted.
class Unsettled : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace reference
