// lorenz_table ROWS
// The long table by hand: Lorenz by RK4, with the same call of fmt for each number as simrun makes, and nothing else.

#include <fmt/compile.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "lorenz.hpp"

int main(int /*argc*/, char** argv) try {
  const long rows = std::strtol(argv[1], nullptr, 10);
  static std::array<char, 65536> buffer;
  char* out = buffer.data();
  bench::LorenzState<double> state{1, 1, 1};
  for (long row = 0; row <= rows; ++row) {
    out = fmt::format_to(out, FMT_COMPILE("{},{},{},{}\n"), static_cast<double>(row) / 1000, state.x, state.y, state.z);
    state = bench::lorenz_step(state, 28.0);
    if (buffer.data() + buffer.size() - out > 256 && row < rows) continue;
    std::fwrite(buffer.data(), 1, static_cast<std::size_t>(out - buffer.data()), stdout);
    out = buffer.data();
  }
} catch (const std::exception&) {
  return 1;
}
