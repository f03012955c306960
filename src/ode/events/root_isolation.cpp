#include "ode/events/root_isolation.hpp"

#include "core/math/root_finding.hpp"

namespace simrun::ode {
namespace {

class RootIsolator {
 public:
  RootIsolator(GuardAlongStep& curve, Interval band, double slack, SubdivisionBudget& effort)
      : curve_(curve), band_(band), slack_(slack), effort_(effort) {}

  /// For a guard that is monotone. False if its ends are too near the band's edges to settle it.
  bool settles_by_ends(double from, double to, std::optional<Root>& exit) {
    const double first = curve_.at(from);
    const double last = curve_.at(to);
    const double heading = last > first ? 1 : -1;
    if (!(band_.width() > 0 && depth(first, heading) > 0 && depth(first, -heading) >= -slack_ &&
          depth(last, -heading) > 0))
      return false;
    if (depth(last, heading) > 0) return true;
    if (is_outside(last, to)) exit = locate(from, first, to, last);
    return exit.has_value();
  }

  std::optional<Root> between(double from, double to, const IntervalBound& enclosure) {
    if (band_.contains(enclosure.range)) return std::nullopt;
    const bool may_split = curve_.can_split(from, to) && effort_.spend();
    if (!enclosure.is_resolved && may_split && !std::isnan(band_.low)) return halves(from, to);

    const ChebyshevProxy proxy(curve_, from, to);
    if (enclosure.may_have_cusp && may_split && proxy.may_hide_cusp(curve_, slack_)) return halves(from, to);
    last_value_ = proxy.values.back();
    for (std::size_t k = 1; k < ChebyshevProxy::size; ++k) {
      if (!is_outside(proxy.values[k], proxy.theta(k))) continue;
      const double before = proxy.theta(k - 1);
      if (proxy.monotone() || !may_split || !proxy.finite())
        return locate(before, proxy.values[k - 1], proxy.theta(k), proxy.values[k]);
      if (const auto earlier = k > 1 ? between(from, before) : std::nullopt) return earlier;
      return between(before, proxy.theta(k));
    }
    if (!may_split || !proxy.finite() || band_.contains(proxy.range()) || proxy.monotone()) return std::nullopt;
    if (proxy.variation() <= 4 * curve_.noise(to) + slack_ + negligible) return std::nullopt;
    return halves(from, to);
  }

  /// Asked once no exit is found.
  std::optional<Root> touch_at_end(double from, double to) {
    if (last_value_ > band_.low && last_value_ < band_.high) return std::nullopt;
    const double end = curve_.at(to);
    const double heading = end >= band_.high ? 1 : -1;
    if (!(depth(end, heading) <= 0 && depth(curve_.at(from), heading) > 0) || band_.width() == 0) return std::nullopt;
    return Root{to, heading, true};
  }

 private:
  std::optional<Root> between(double from, double to) {
    last_value_ = not_a_number;
    return between(from, to, curve_.enclose(from, to));
  }

  std::optional<Root> halves(double from, double to) {
    const double middle = (from + to) / 2;
    const auto first = between(from, middle);
    return first ? first : between(middle, to);
  }

  /// How far inside one edge of the band a value is.
  double depth(double value, double heading) const { return heading > 0 ? band_.high - value : value - band_.low; }

  bool is_outside(double value, double theta) {
    if (std::isnan(value) || std::isnan(band_.low)) return std::isnan(value) != std::isnan(band_.low);
    const double excess = std::max(value - band_.high, band_.low - value) - slack_;
    return excess > 0 && excess > curve_.noise(theta);
  }

  Root locate(double inside, double inside_value, double outside, double outside_value) {
    if (std::isnan(inside_value) || std::isnan(outside_value)) {
      const auto unchanged = [&](double u) { return is_outside(curve_.at(u), u) ? -1.0 : 1.0; };
      return {find_sign_change(unchanged, inside, 1, outside, -1)};
    }
    const double heading = outside_value > band_.high ? 1 : -1;
    if (depth(inside_value, heading) <= 0) return {inside, heading};
    double miss = -depth(outside_value, heading);  // at the nearest point that is known to be outside
    const auto f = [&](double u) {
      const double value = depth(curve_.at(u), heading);
      miss = value > 0 ? miss : -value;
      return value;
    };
    const double theta = find_sign_change(f, inside, depth(inside_value, heading), outside, -miss);
    // At a pole, a branch cut or a delayed jump, the guard passes the edge without taking its value.
    const bool jumps = !(miss <= 1e-6 * std::min(1e300, std::abs(outside_value - inside_value))) &&
                       !(miss <= 4 * curve_.noise(inside));
    return {theta, jumps ? 0 : heading};
  }

  GuardAlongStep& curve_;
  Interval band_;
  double slack_;
  SubdivisionBudget& effort_;
  double last_value_ = not_a_number;  ///< at the end of the last segment, if that was sampled
};

}  // namespace

std::optional<Root> first_crossing(GuardAlongStep& curve, Interval band, double slack, double from, double to,
                                   SubdivisionBudget& effort) {
  RootIsolator search(curve, band, slack, effort);
  if (std::optional<Root> exit; curve.is_monotone(from, to) && search.settles_by_ends(from, to, exit)) return exit;
  const IntervalBound whole = curve.enclose(from, to);
  if (whole.range.low > band.low && whole.range.high < band.high) return std::nullopt;
  effort.begin_search();
  auto exit = search.between(from, to, whole);
  if (exit && exit->theta - from < 64 * epsilon && band.width() == 0) exit->theta = from;  // it left at once
  return exit ? exit : search.touch_at_end(from, to);
}

}  // namespace simrun::ode
