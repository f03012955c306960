// The shortest decimal that reads back as a double, by Giulietti's Schubfach in exact arithmetic.
//
// A double v = c 2^q stands for the interval (c - 1/2, c + 1/2) 2^q. Scale that by the 10^k for which its width is from
// 1 up to 10. It then holds at most one multiple of 10, which is the answer; or else the answer is the whole number
// nearest to v 10^k. For the sizes that tables mostly have, 10^k 2^q has 64 bits, and one product decides it all.

#include <fmt/compile.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "core/text.hpp"

namespace simrun::core {
namespace {

__extension__ using Uint128 = unsigned __int128;

/// The range of q, for about 6e-11 to 7e13.
constexpr int least_exponent = -86;
constexpr int greatest_exponent = -7;

struct DecimalScale {
  std::uint64_t width = 0;  ///< 10^k 2^q, with 60 bits after the point
  int k = 0;
};

constexpr auto decimal_scales = [] {
  std::array<DecimalScale, greatest_exponent - least_exponent + 1> scales{};
  for (int q = least_exponent; q <= greatest_exponent; ++q) {
    int k = 0;
    Uint128 power_of_five = 1;
    for (; (power_of_five << k) >> -q == 0; ++k) power_of_five *= 5;
    scales[q - least_exponent] = {static_cast<std::uint64_t>(power_of_five << (60 + q + k)), k};
  }
  return scales;
}();

/// It has 16 or 17 digits, of which the last may be zeros. The ends of the interval are never whole numbers.
std::uint64_t shortest_digits(std::uint64_t c, std::uint64_t width) {
  const Uint128 middle = Uint128{c << 4U} * width;
  const Uint128 half_width = Uint128{width} << 3U;
  const auto whole_part = [](Uint128 x) { return static_cast<std::uint64_t>(x >> 64U); };
  const std::uint64_t tens = whole_part(middle + half_width) / 10 * 10;
  const std::uint64_t ties_to_even = (std::uint64_t{1} << 63U) - 1 + (whole_part(middle) & 1U);
  const std::uint64_t nearest = whole_part(middle + ties_to_even);
  // The choice is a matter of chance, so it is made without a branch.
  const std::uint64_t has_tens = 0 - static_cast<std::uint64_t>(tens > whole_part(middle - half_width));
  return nearest ^ ((nearest ^ tens) & has_tens);
}

/// A digit in each byte, with the first in the lowest. Each line splits all the parts of the word in two at once.
std::uint64_t eight_digits(std::uint64_t number) {
  const std::uint64_t fours = number / 10'000 | (number % 10'000) << 32U;
  const std::uint64_t hundreds = (fours * 10'486 >> 20U) & 0x0000'007F'0000'007FU;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16U;
  const std::uint64_t tens = (twos * 103 >> 10U) & 0x000F'000F'000F'000FU;
  return tens | (twos - 10 * tens) << 8U;
}

void write_sixteen(char* out, Uint128 characters) { std::memcpy(out, &characters, sizeof characters); }

/// Writes `digits`, of which there are 17, with `point` of them before the point, laid out as fmt does.
char* write_decimal(char* out, std::uint64_t digits, int point) {
  constexpr std::uint64_t eight = 100'000'000;
  constexpr std::uint64_t zeros = 0x3030'3030'3030'3030U;
  const auto first = static_cast<char>('0' + digits / (eight * eight));
  const std::uint64_t middle = eight_digits(digits / eight % eight);
  const std::uint64_t last = eight_digits(digits % eight);
  const int count = 17 - (last != 0 ? std::countl_zero(last) : 64 + std::countl_zero(middle)) / 8;
  const Uint128 rest = Uint128{last | zeros} << 64U | (middle | zeros);
  if (point > 0) {
    out[0] = first;
    write_sixteen(out + 1, rest);
    out[point] = '.';
    write_sixteen(out + point + 1, rest >> (8 * (point - 1)));
    return out + (count > point ? count + 1 : point);
  }
  if (point > -4) {
    std::memcpy(out, &zeros, sizeof zeros);
    out[1] = '.';
    out[2 - point] = first;
    write_sixteen(out + 3 - point, rest);
    return out + 2 - point + count;
  }
  out[0] = first;
  out[1] = '.';
  write_sixteen(out + 2, rest);
  out += count > 1 ? count + 1 : 1;
  for (const int character : {int{'e'}, int{'-'}, '0' + (1 - point) / 10, '0' + (1 - point) % 10})
    *out++ = static_cast<char>(character);
  return out;
}

}  // namespace

char* write_number(char* out, double value) {
  if (value == 0) {
    *out = '0';
    return out + 1;
  }
  constexpr std::uint64_t leading_bit = std::uint64_t{1} << 52U;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t c = leading_bit | bits % leading_bit;
  const int q = static_cast<int>(bits >> 52U & 0x7FFU) - 1075;
  // Below a power of 2 the interval is narrower. Unlike std::to_chars, fmt keeps 100000 and 0.0001 as they are.
  if (q < least_exponent || q > greatest_exponent || c == leading_bit || std::endian::native != std::endian::little)
    return fmt::format_to(out, FMT_COMPILE("{}"), value);
  const auto [width, k] = decimal_scales[q - least_exponent];
  const std::uint64_t digits = shortest_digits(c, width);
  const bool has_sixteen = digits < 10'000'000'000'000'000U;
  *out = '-';
  return write_decimal(out + (bits >> 63U), has_sixteen ? 10 * digits : digits, (has_sixteen ? 16 : 17) - k);
}

}  // namespace simrun::core
