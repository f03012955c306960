#include "models/nbody/balls/contact_times.hpp"

#include "core/math/root_finding.hpp"

namespace simrun::models {
namespace {

/// Times in order, between which a function only rises or only falls.
struct MonotoneIntervals {
  void add(double time) { times[count++] = time; }

  std::array<double, 5> times{};
  std::size_t count = 0;
};

/// The ends of `breakpoints`, and between them the times at which f changes sign.
template <class Function>
MonotoneIntervals sign_changes(const Function& f, const MonotoneIntervals& breakpoints) {
  MonotoneIntervals found;
  found.add(breakpoints.times[0]);
  double before = f(breakpoints.times[0]);
  for (std::size_t k = 1; k < breakpoints.count; ++k) {
    const double after = f(breakpoints.times[k]);
    const double sign = before > 0 ? 1 : -1;
    if (before != 0 && sign * after <= 0) {
      found.add(find_sign_change([&](double t) { return sign * f(t); }, breakpoints.times[k - 1], sign * before,
                                 breakpoints.times[k], sign * after));
    }
    before = after;
  }
  found.add(breakpoints.times[breakpoints.count - 1]);
  return found;
}

}  // namespace

/// The squared distance is a quartic in time. The zeros of its second derivative bracket those of its first, and those
/// bracket its own, so no graze is missed.
double time_to_touch(const Vec3& apart, const Vec3& velocity, const Vec3& acceleration, double reach, double horizon) {
  const double speed = norm(velocity);
  const double pull = norm(acceleration);
  const double distance = norm(apart);
  const double gone_for_good = (speed + std::sqrt(speed * speed + 2 * pull * (distance + reach))) / pull;
  horizon = std::min(horizon, 2 * gone_for_good);
  if (reach == 0 || distance - reach > horizon * (speed + 0.5 * pull * horizon)) return infinity;

  const auto moved = [&](double t) { return t * (velocity + (0.5 * t) * acceleration); };
  const double first_excess = std::max(dot(apart, apart) - reach * reach, 0.0);
  const bool is_near = distance < 2 * reach;
  // Near by, it keeps the digits of a small move; from afar, those of a small ball.
  const auto excess = [&](double t) {
    const Vec3 move = moved(t);
    return is_near ? first_excess + dot(move, 2 * apart + move) : dot(apart + move, apart + move) - reach * reach;
  };
  const auto slope = [&](double t) { return dot(apart + moved(t), velocity + t * acceleration); };

  MonotoneIntervals inflections;
  inflections.add(0);
  const double middle = -dot(velocity, acceleration) / (pull * pull);
  const double spread = middle * middle - (speed * speed + dot(apart, acceleration)) / (1.5 * pull * pull);
  for (const double side : {-1.0, 1.0}) {
    const double time = spread > 0 ? middle + side * std::sqrt(spread) : 0;
    if (time > 0 && time < horizon) inflections.add(time);
  }
  inflections.add(horizon);

  const MonotoneIntervals turns = sign_changes(slope, inflections);
  for (std::size_t k = 1; k < turns.count; ++k) {
    const double from = turns.times[k - 1];
    const double to = turns.times[k];
    const double before = excess(from);
    const double after = excess(to);
    if (after >= 0 || after >= before) continue;
    return before <= 0 ? from : find_sign_change(excess, from, before, to, after);
  }
  return infinity;
}

}  // namespace simrun::models
