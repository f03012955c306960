#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/namespaces.hpp"

namespace simrun::core {

/// What tells one run's random numbers from another's.
struct RandomKey {
  std::uint64_t seed = 0;
  std::uint64_t replication = 0;
};

/// Philox numbers for one purpose, such as one station's service times. No other purpose's draws can shift them.
class RandomStream {
 public:
  RandomStream(RandomKey key, std::string_view purpose);

  std::uint64_t bits() {
    if (used_ == block_.size()) refill();
    return block_[used_++];
  }

  /// Above 0 and below 1.
  double uniform() { return unit_of(bits()); }
  /// With a mean of 1.
  double exponential() {
    if (exponentials_used_ == exponentials_.size()) refill_exponentials();
    return exponentials_[exponentials_used_++];
  }
  /// With a mean of 0 and a standard deviation of 1.
  double normal();

 private:
  static double unit_of(std::uint64_t word) {
    return (static_cast<double>(static_cast<std::int64_t>(word >> 12U)) + 0.5) * 0x1p-52;
  }
  void refill();
  /// They are the commonest draw, and are made faster many at a time.
  void refill_exponentials();

  RandomKey key_;
  std::uint64_t purpose_;
  std::uint64_t counter_ = 0;
  std::array<std::uint64_t, 16> block_{};
  std::size_t used_ = block_.size();
  std::array<double, 32> exponentials_{};
  std::size_t exponentials_used_ = exponentials_.size();
};

}  // namespace simrun::core
