// lanes MEMBERS
// The Lorenz sweep by hand, sixteen members at a time in 256-bit vectors: about the most that this CPU's AVX2 can do.

#include <algorithm>
#include <array>
#include <cstdlib>

#include "lorenz.hpp"
#include "timing.hpp"

namespace {

using Four = double __attribute__((vector_size(32)));
constexpr long groups = 4;

using State = bench::LorenzState<Four>;

double least_x(long first, long members) {
  std::array<Four, groups> rho{};
  for (long k = 0; k < 4 * groups; ++k)
    rho[k / 4][k % 4] = 20 + 10 * static_cast<double>(first + k) / static_cast<double>(members - 1);
  std::array<State, groups> states{};
  states.fill({Four{} + 1, Four{} + 1, Four{} + 1});
  for (int i = 0; i < 1000; ++i) {
    for (long g = 0; g < groups; ++g) states[g] = bench::lorenz_step(states[g], rho[g]);
  }
  double least = 1e9;
  for (const State& state : states) least = std::min({least, state.x[0], state.x[1], state.x[2], state.x[3]});
  return least;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const long members = std::strtol(argv[1], nullptr, 10);
  std::array<double, 1> least{1e9};
  const double seconds = bench::seconds_for([&] {
    for (long first = 0; first < members; first += 4 * groups) least[0] = std::min(least[0], least_x(first, members));
  });
  bench::report(seconds, 0, least);
}
