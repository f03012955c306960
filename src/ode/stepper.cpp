#include "ode/stepper.hpp"

#include <bit>

namespace simrun {

bool all_finite(const double* values, std::size_t count) {
  // One more than the largest exponent carries into the sign bit. With no branch, the loop is vectorised.
  constexpr std::uint64_t exponent_bits = 0x7FF0'0000'0000'0000;
  constexpr std::uint64_t exponent_unit = 0x0010'0000'0000'0000;
  std::uint64_t carries = 0;
  for (std::size_t i = 0; i < count; ++i)
    carries |= (std::bit_cast<std::uint64_t>(values[i]) & exponent_bits) + exponent_unit;
  return carries >> 63U == 0;
}

}  // namespace simrun
