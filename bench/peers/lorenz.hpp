#pragma once

namespace bench {

template <class Number>
struct LorenzState {
  Number x, y, z;
};

/// One step of RK4, of length 0.001.
template <class Number>
LorenzState<Number> lorenz_step(const LorenzState<Number>& start, Number rho) {
  using State = LorenzState<Number>;
  const auto slope = [&](const State& s) {
    return State{10 * (s.y - s.x), s.x * (rho - s.z) - s.y, s.x * s.y - 8.0 / 3 * s.z};
  };
  const auto moved = [](const State& s, double h, const State& k) {
    return State{s.x + h * k.x, s.y + h * k.y, s.z + h * k.z};
  };
  constexpr double h = 0.001;
  const State a = slope(start);
  const State b = slope(moved(start, h / 2, a));
  const State c = slope(moved(start, h / 2, b));
  const State d = slope(moved(start, h, c));
  return moved(moved(moved(moved(start, h / 6, a), h / 3, b), h / 3, c), h / 6, d);
}

}  // namespace bench
