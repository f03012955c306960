#include "models/actors/analyses/analysis_search.hpp"

#include <algorithm>
#include <numeric>

#include "core/math/root_finding.hpp"
#include "models/actors/analyses/geofence.hpp"

namespace simrun::models::actors {
namespace {

using Kind = PairAnalysis::Kind;

bool holds(const AnalysisResult& analysis_results) { return analysis_results.changes.size() % 2 == 1; }

/// The extremes of a value that is 1 while the condition holds.
void set_truth_extremes(AnalysisResult& analysis_results, double start) {
  const std::vector<double>& changes = analysis_results.changes;
  analysis_results.highest = changes.empty() ? MetricSample{start, 0} : MetricSample{changes.front(), 1};
  analysis_results.lowest = {start, 0};
  if (!changes.empty() && changes.front() == start)
    analysis_results.lowest = changes.size() > 1 ? MetricSample{changes[1], 0} : MetricSample{start, 1};
}

AnalysisResult search_geofence(const Scene& scene, const PairAnalysis& analysis) {
  const TimeSpan span = scene.span_of(analysis);
  RouteCursor actor(scene.frame, scene.actors[analysis.first]);
  AnalysisResult analysis_results;
  const auto look = [&](double from, double to) {
    const bool inside = analysis.fence->contains(actor.at(std::midpoint(from, to)).position);
    if (inside != holds(analysis_results)) analysis_results.changes.push_back(from);
  };
  std::vector<double> cuts;
  for (double from = span.start; from < span.stop;) {
    cuts.assign({std::min(actor.leg_at(from).end, span.stop)});
    analysis.fence->add_crossings(actor, from, cuts.front(), cuts);
    std::ranges::sort(cuts);
    for (const double to : cuts) {
      if (to > from) look(from, to);
      from = to;
    }
  }
  look(span.stop, span.stop);
  return analysis_results;
}

/// Cuts the run into segments over which the metric only rises or only falls. Their ends are then all its extremes, and
/// each holds at most one crossing of the threshold.
///
/// A metric can change no faster than the view from one actor to the other does. So each leg is halved until that view
/// changes little in each part, and the turning points in a part are the roots of the metric's slope.
class PairSearch {
 public:
  PairSearch(const Scene& scene, const PairAnalysis& analysis)
      : scene_(scene),
        analysis_(analysis),
        span_(scene.span_of(analysis)),
        first_(scene.frame, scene.actors[analysis.first]),
        second_(scene.frame, scene.actors[analysis.second]),
        noise_(analysis.kind == Kind::length ? 3e-8 : 1e-14) {}

  AnalysisResult run() {
    last_ = dip_ = analysis_results_.lowest = analysis_results_.highest = sample(span_.start);
    if (margin(last_) > noise_) analysis_results_.changes.push_back(span_.start);
    for (double from = span_.start; from < span_.stop;) {
      const double to = std::min({first_.leg_at(from).end, second_.leg_at(from).end, span_.stop});
      if (first_.leg_at(from).length > 0 || second_.leg_at(from).length > 0) search(view_at(from), view_at(to));
      last_.time = from = to;
    }
    if (is_closing_ && analysis_.kind == Kind::length) analysis_results_.closest.push_back(dip_);
    return std::move(analysis_results_);
  }

 private:
  /// A length must rise by this much for the dip before it to count as an approach.
  static constexpr double min_retreat = 1e-3;

  struct PairGeometry {
    double time;
    Vec3 origin;
    Vec3 offset;
  };

  PairGeometry view_at(double time) {
    GeodeticPosition from = first_.at(time).position;
    GeodeticPosition to = second_.at(time).position;
    if (analysis_.metric == ground_distance || analysis_.metric == bearing) from[2] = to[2] = 0;
    const Vec3 origin = cartesian(scene_.frame, from);
    return {time, origin, cartesian(scene_.frame, to) - origin};
  }

  bool are_alike(const PairGeometry& a, const PairGeometry& b) const {
    constexpr double fraction = 0.125;
    constexpr double nearly_flat = 50e3;
    const double shift = norm(b.offset - a.offset);
    const double travel = scene_.frame == ReferenceFrame::globe ? shift + norm(b.origin - a.origin) : 0;
    return shift <= fraction * std::max(std::min(norm(a.offset), norm(b.offset)), min_retreat) && travel <= nearly_flat;
  }

  MetricSample sample(double time) {
    return {time, analysis_.metric(scene_.frame, first_.at(time).position, second_.at(time).position)};
  }

  double margin(const MetricSample& at) const { return analysis_.sense * (at.value - analysis_.threshold); }

  void search(const PairGeometry& from, const PairGeometry& to) {
    const PairGeometry middle = view_at(std::midpoint(from.time, to.time));
    const bool can_halve =
        to.time - from.time > 64 * epsilon * std::max({std::abs(from.time), std::abs(to.time), 1e-6});
    if (can_halve && !(are_alike(from, middle) && are_alike(middle, to))) {
      search(from, middle);
      search(middle, to);
      return;
    }
    const double reach = 2.5e-4 * (to.time - from.time);
    const auto rise = [&](double time) {
      const double change =
          sample(std::min(time + reach, to.time)).value - sample(std::max(time - reach, from.time)).value;
      return analysis_.kind == Kind::direction ? std::remainder(change, full_turn) : change;
    };
    MetricSample left{from.time, rise(from.time)};
    for (const double time : {middle.time, to.time}) {
      const MetricSample right{time, rise(time)};
      if (left.value * right.value < 0) visit(sample(root_between(left, right, rise)));
      visit(sample(time));
      left = right;
    }
  }

  /// The samples are of `f`, and have opposite signs.
  template <class Function>
  static double root_between(const MetricSample& a, const MetricSample& b, const Function& f) {
    const double sign = a.value > 0 ? 1 : -1;
    return find_sign_change([&](double time) { return sign * f(time); }, a.time, sign * a.value, b.time,
                            sign * b.value);
  }

  /// The metric is monotone from the last sample to this one.
  void visit(const MetricSample& next) {
    if (analysis_.kind == Kind::direction && std::abs(next.value - last_.value) > 0.6 * full_turn) pass_north(next);
    if (analysis_.kind == Kind::length) follow_approach(next);
    if ((margin(next) > noise_) != holds(analysis_results_)) analysis_results_.changes.push_back(crossing_before(next));
    note_extremes(next);
    last_ = next;
  }

  /// A later time takes over only if it is better by more than rounding.
  void note_extremes(const MetricSample& at) {
    if (at.value < analysis_results_.lowest.value - noise_) analysis_results_.lowest.time = at.time;
    if (at.value > analysis_results_.highest.value + noise_) analysis_results_.highest.time = at.time;
    analysis_results_.lowest.value = std::min(analysis_results_.lowest.value, at.value);
    analysis_results_.highest.value = std::max(analysis_results_.highest.value, at.value);
  }

  void pass_north(const MetricSample& next) {
    const auto off_north = [&](double time) { return std::remainder(sample(time).value, full_turn); };
    const MetricSample before{last_.time, off_north(last_.time)};
    const double time =
        before.value == 0 ? last_.time : root_between(before, {next.time, off_north(next.time)}, off_north);
    note_extremes({time, 0});
    note_extremes({time, full_turn});
  }

  double crossing_before(const MetricSample& next) {
    if (std::abs(margin(last_)) <= noise_) return last_.time;
    if (std::abs(margin(next)) <= noise_) return next.time;
    return root_between({last_.time, margin(last_)}, {next.time, margin(next)},
                        [&](double time) { return margin(sample(time)); });
  }

  void follow_approach(const MetricSample& next) {
    if (is_closing_ && next.value > dip_.value + min_retreat) {
      analysis_results_.closest.push_back(dip_);
      is_closing_ = false;
      peak_ = next.value;
    }
    if (next.value < (is_closing_ ? dip_.value - noise_ : peak_ - min_retreat)) {
      dip_ = next;
      is_closing_ = true;
    }
    peak_ = std::max(peak_, next.value);
  }

  const Scene& scene_;
  const PairAnalysis& analysis_;
  TimeSpan span_;
  RouteCursor first_;
  RouteCursor second_;
  double noise_;
  AnalysisResult analysis_results_;
  MetricSample last_;
  MetricSample dip_;
  double peak_ = 0;
  bool is_closing_ = true;
};

}  // namespace

AnalysisResult search_analysis(const Scene& scene, const PairAnalysis& analysis) {
  const TimeSpan span = scene.span_of(analysis);
  if (span.stop < span.start) return {};
  AnalysisResult analysis_results =
      analysis.fence ? search_geofence(scene, analysis) : PairSearch(scene, analysis).run();
  if (analysis.kind == Kind::truth) set_truth_extremes(analysis_results, span.start);
  if (holds(analysis_results) && span.stop < scene.end) analysis_results.changes.push_back(span.stop);
  return analysis_results;
}

}  // namespace simrun::models::actors
