// to_chars ROWS
// Writes as many rows as simrun does, of numbers as long as its own, with as little other work as possible.

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

int main(int /*argc*/, char** argv) {
  const long rows = std::strtol(argv[1], nullptr, 10);
  static std::array<char, 65536> buffer;
  char* out = buffer.data();
  const auto flush = [&] {
    std::fwrite(buffer.data(), 1, static_cast<std::size_t>(out - buffer.data()), stdout);
    out = buffer.data();
  };
  for (long row = 0; row < rows; ++row) {
    const double t = static_cast<double>(row) / 1000;
    for (const double value :
         {t, 0.0031415926535 * t - 7.123456789, 9.87654321 - 0.00371828182845 * t, 11.1111111 + 0.0051234567891 * t}) {
      out = std::to_chars(out, out + 32, value * (value == t ? 1 : 1.0000001234567)).ptr;
      *out++ = ',';
    }
    out[-1] = '\n';
    if (buffer.data() + buffer.size() - out < 256) flush();
  }
  flush();
}
