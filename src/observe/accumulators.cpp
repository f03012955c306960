#include <algorithm>

#include "core/math/root_finding.hpp"
#include "core/statistics/compensated_sum.hpp"
#include "observe/measure_accumulator.hpp"

namespace simrun::observe {
namespace {

using Kind = Measure::Kind;

double first_without_value(const ChebyshevProxy& proxy) {
  const auto* value = std::ranges::find_if_not(proxy.values, [](double x) { return std::isfinite(x); });
  return proxy.theta(
      std::min<std::size_t>(static_cast<std::size_t>(value - proxy.values.begin()), ChebyshevProxy::size - 1));
}

class Extreme final : public MeasureAccumulator {
 public:
  explicit Extreme(const Setup& setup)
      : MeasureAccumulator(setup), sense_(measure_.kind == Kind::max || measure_.kind == Kind::time_of_max ? 1 : -1) {}

  double result() const override {
    if (std::isinf(best_)) return not_a_number;
    return measure_.kind == Kind::max || measure_.kind == Kind::min ? sense_ * best_ : moment_.time;
  }

  void reinitialize() override {
    MeasureAccumulator::reinitialize();
    best_ = best_at_moment_ = best_ahead_ = -infinity;
  }

  void save(double now, LaneView slots) const override {
    MeasureAccumulator::save(now, slots);
    slots[best_so_far] = best_;
  }

 private:
  bool could_beat(Interval range) const { return (sense_ > 0 ? range.high : -range.low) > best_; }

  void take_point(double time, double value) override {
    if (!(sense_ * value > best_)) return;
    best_ = sense_ * value;
    // A level that is held, or reached again, keeps its first time, although rounding may better it later.
    const double gain = best_ - best_at_moment_;
    const bool gives_time = measure_.kind == Kind::time_of_max || measure_.kind == Kind::time_of_min;
    if (gives_time && gain < 1e-9 * (1 + std::abs(value)) && gain <= 4 * rounding_at(time)) return;
    best_at_moment_ = best_;
    keep_moment(time);
  }

  void take_segment(GuardAlongStep& curve, const Interpolant& step, double from, double to) override {
    const IntervalBound enclosure = curve.enclose(from, to);
    if (!could_beat(enclosure.range)) return;
    const bool splittable = may_split(curve, from, to);
    if (enclosure.is_resolved || !splittable) {
      const ChebyshevProxy proxy(curve, from, to);
      if (!proxy.finite()) return note_no_value(step.time_at(first_without_value(proxy)));
      for (std::size_t k = 0; k < ChebyshevProxy::size; ++k) take_point(step.time_at(proxy.theta(k)), proxy.values[k]);
      const bool is_doubted = enclosure.may_have_cusp && splittable && proxy.may_hide_cusp(curve, 0);
      if (!is_doubted && settles(curve, step, proxy, splittable)) return;
    }
    take_segment(curve, step, from, (from + to) / 2);
    take_segment(curve, step, (from + to) / 2, to);
  }

  bool take_bounds(Interval range, const Interpolant& step, double /*from*/, double to) override {
    const double highest = sense_ > 0 ? range.high : -range.low;
    // A sawtooth comes only within rounding of its bound.
    const double rounding = std::isfinite(range.width()) ? 64 * epsilon * std::min(range.width(), std::abs(best_)) : 0;
    return highest <= best_ + rounding || (highest < best_ahead_ && span_.before(step.time_at(to), time_ahead_));
  }

  void look_ahead(double time, double value) override {
    if (sense_ * value <= best_ahead_) return;
    best_ahead_ = sense_ * value;
    time_ahead_ = time;
  }

  /// Takes any peaks between the points. False if the proxy is too rough to tell.
  bool settles(GuardAlongStep& curve, const Interpolant& step, const ChebyshevProxy& proxy, bool splittable) {
    if (!could_beat(proxy.range()) || proxy.monotone()) return true;
    const double noise = 4 * curve.noise(proxy.to) + negligible;
    if (proxy.variation() <= noise) return true;
    if (splittable && proxy.error() > 1e-7 * proxy.variation() + noise) return false;
    take_peaks(curve, step, proxy);
    return true;
  }

  void take_peaks(GuardAlongStep& curve, const Interpolant& step, const ChebyshevProxy& proxy) {
    constexpr std::size_t parts = 16;
    static constexpr auto grid = [] {
      std::array<double, parts + 1> all{};
      for (std::size_t k = 0; k <= parts; ++k) all[k] = 2.0 * static_cast<double>(k) / parts - 1;
      return all;
    }();
    const auto rise = [&](double x) { return sense_ * proxy.slopes(std::array{x})[0]; };
    const auto slopes = proxy.slopes(grid);
    for (std::size_t k = 1; k <= parts; ++k) {
      const double left = sense_ * slopes[k - 1];
      const double right = sense_ * slopes[k];
      if (!(left > 0 && right <= 0)) continue;
      const double peak = proxy.theta_of(find_sign_change(rise, grid[k - 1], left, grid[k], right));
      take_point(step.time_at(peak), curve.at(peak));
    }
  }

  double sense_;
  double best_ = -infinity;
  double best_at_moment_ = -infinity;
  double best_ahead_ = -infinity;
  double time_ahead_ = 0;
};

class Average final : public MeasureAccumulator {
 public:
  using MeasureAccumulator::MeasureAccumulator;

  double result() const override {
    if (!covered_) return not_a_number;
    if (measure_.kind == Kind::integral) return area_.value();
    const double mean = duration_.value() != 0 ? area_.value() / duration_.value() : only_value_;
    return measure_.kind == Kind::rms ? std::sqrt(mean) : mean;
  }

  void reinitialize() override {
    MeasureAccumulator::reinitialize();
    area_ = duration_ = {};
    covered_ = false;
  }

  void save(double now, LaneView slots) const override {
    MeasureAccumulator::save(now, slots);
    slots.write(area_sum,
                std::array{area_.rounded_sum(), area_.correction(), duration_.rounded_sum(), duration_.correction()});
  }

  void restore(LaneView slots) override {
    area_ = {slots[area_sum], slots[area_correction]};
    duration_ = {slots[duration_sum], slots[duration_correction]};
    covered_ = covered_ || duration_.value() != 0;
  }

 private:
  void take_point(double /*time*/, double value) override { take_level(value, 0); }

  void take_level(double value, double duration) override {
    covered_ = true;
    only_value_ = value;
    if (duration == 0) return;
    area_.add(value * duration);
    duration_.add(duration);
  }

  void take_segment(GuardAlongStep& curve, const Interpolant& step, double from, double to) override {
    const bool splittable = may_split(curve, from, to);
    if (!splittable || curve.enclose(from, to).is_resolved) {
      const ChebyshevProxy proxy(curve, from, to);
      if (!proxy.finite()) return note_no_value(step.time_at(first_without_value(proxy)));
      const double excess = proxy.excess_error_of_mean();
      if (!splittable || excess <= negligible || excess <= 4 * curve.noise(to))
        return take_level(proxy.mean(), (to - from) * step.length());
    }
    take_segment(curve, step, from, (from + to) / 2);
    take_segment(curve, step, (from + to) / 2, to);
  }

  bool take_bounds(Interval range, const Interpolant& step, double from, double to) override {
    if (range.width() != 0) return false;
    take_level(range.low, (to - from) * step.length());
    return true;
  }

  CompensatedSum area_;
  CompensatedSum duration_;
  double only_value_ = 0;
  bool covered_ = false;
};

class Occurrence final : public MeasureAccumulator {
 public:
  using MeasureAccumulator::MeasureAccumulator;

  double result() const override { return time_; }

  void reinitialize() override {
    MeasureAccumulator::reinitialize();
    time_ = not_a_number;
    time_ahead_ = span_.start;
  }

 private:
  void take_point(double time, double value) override {
    if (value == 0 || (measure_.kind == Kind::first_time && !std::isnan(time_))) return;
    time_ = time;
    if (measure_.kind == Kind::first_time) declare_over();
  }

  void take_segment(GuardAlongStep& curve, const Interpolant& step, double from, double to) override {
    take_point(step.time_at(measure_.kind == Kind::first_time ? from : to), curve.at(from));
  }

  bool take_bounds(Interval range, const Interpolant& step, double from, double to) override {
    const bool is_first = measure_.kind == Kind::first_time;
    if (range.width() != 0) return !is_first && span_.before(step.time_at(to), time_ahead_);
    take_point(step.time_at(is_first ? from : to), range.low);
    return true;
  }

  void look_ahead(double time, double value) override {
    if (value != 0 && span_.before(time_ahead_, time)) time_ahead_ = time;
  }

  double time_ = not_a_number;
  double time_ahead_ = span_.start;  ///< at which the condition is known to hold
};

class ValueAt final : public MeasureAccumulator {
 public:
  explicit ValueAt(const Setup& setup)
      : MeasureAccumulator(setup), state_(setup.state_count), done_(span_.before(from_, span_.start)) {}

  double next_time_of_interest() const override { return done_ ? span_.never() : from_; }
  double result() const override { return value_; }

  void reinitialize() override {
    MeasureAccumulator::reinitialize();
    done_ = span_.before(from_, span_.start);
    value_ = not_a_number;
  }

  void on_span(const StepSegment& span) override {
    if (done_ || !span_.before(from_, span.end_time) || span.ends_at(from_)) return;
    if (!span_.before(span.first.time, from_)) return take(span.first);
    const Interpolant& step = span.source->interpolant();
    step.fill(step.fraction_at(from_), state_.data());
    take(span.first.moved_to(from_, state_.data()));
  }

  void on_jump(const StateView& before) override {
    if (measure_.before_events) on_end(before);
  }

  void on_end(const StateView& last) override {
    if (!done_ && same_output_time(from_, last.time)) take(last);
  }

 private:
  void take(const StateView& snapshot) {
    value_ = value_at(snapshot);
    done_ = true;
  }

  std::vector<double> state_;
  bool done_;
  double value_ = not_a_number;
};

class FinalValue final : public MeasureAccumulator {
 public:
  using MeasureAccumulator::MeasureAccumulator;

  double next_time_of_interest() const override { return span_.never(); }
  void on_span(const StepSegment& /*span*/) override {}
  void on_jump(const StateView& /*before*/) override {}
  void on_end(const StateView& last) override { value_ = value_at(last); }
  double result() const override { return value_; }

  void reinitialize() override {
    MeasureAccumulator::reinitialize();
    value_ = not_a_number;
  }

 private:
  double value_ = not_a_number;
};

}  // namespace

std::unique_ptr<MeasureAccumulator> make_accumulator(const MeasureAccumulator::Setup& setup) {
  switch (setup.measure.kind) {
    case Kind::integral:
    case Kind::mean:
    case Kind::rms: return std::make_unique<Average>(setup);
    case Kind::first_time:
    case Kind::last_time: return std::make_unique<Occurrence>(setup);
    case Kind::value: return std::make_unique<ValueAt>(setup);
    case Kind::final_value: return std::make_unique<FinalValue>(setup);
    default: return std::make_unique<Extreme>(setup);
  }
}

}  // namespace simrun::observe
