#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

namespace reference {

constexpr std::size_t max_states = 9;
using Vector = std::array<double, max_states>;

struct Point {
  double t = 0;
  Vector x = {};
  Vector uncertainty = {};  // 0 for a state that has not moved since it was given an exact value
};

// The solution so far, for delays.
class History {
 public:
  struct Value {
    double x;
    double uncertainty;
    int jumps;  // the number of instants with events up to that time
  };

  void add(const Point& point, const Vector& rate, int jumps) { knots_.push_back({point, rate, jumps}); }

  // By cubic Hermite interpolation. At a jump it is the later value, and before the start the initial one.
  Value at(std::size_t i, double t) const {
    const auto next =
        std::ranges::upper_bound(knots_, t + time_rounding, {}, [](const Knot& knot) { return knot.point.t; });
    const Knot& a = next == knots_.begin() ? *next : next[-1];
    if (next == knots_.end() || t <= a.point.t + time_rounding) return {a.point.x[i], a.point.uncertainty[i], a.jumps};
    const Knot& b = *next;
    const double h = b.point.t - a.point.t;
    const double s = (t - a.point.t) / h;
    const double change = b.point.x[i] - a.point.x[i];
    const double bow = (1 - s) * (h * a.rate[i] - change) + s * (change - h * b.rate[i]);
    return {a.point.x[i] + s * (change + (1 - s) * bow), (1 - s) * a.point.uncertainty[i] + s * b.point.uncertainty[i],
            a.jumps};
  }

 private:
  struct Knot {
    Point point;
    Vector rate;
    int jumps;
  };
  static constexpr double time_rounding = 1e-13;
  std::vector<Knot> knots_;
};

}  // namespace reference
