#include <deque>
#include <map>
#include <set>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "ode/delays/delayed_stepper.hpp"
#include "ode/loops/loop_steppers.hpp"
#include "ode/methods/forwarding_stepper.hpp"

namespace simrun::ode {
namespace {

/// The method of steps. No step is longer than the shortest lag, so it reads only a past that is known.
///
/// A jump in derivative d at time s arrives at s + lag as one in derivative d + 1. Steps end at arrivals until they are
/// too smooth for the method, and read the past on their own side of each.
class LoopDelays final : public ForwardingStepper {
 public:
  LoopDelays(std::unique_ptr<Stepper> inner, const StepperSetup& setup, LoopRhs& rhs)
      : ForwardingStepper(std::move(inner)),
        rhs_(rhs),
        copies_(rhs.system().earlier),
        is_adaptive_(setup.settings.rtol > 0) {
    for (const LoopSystem::EarlierValues& copy : copies_) {
      lags_.insert(copy.lag);
      lags_.insert(copy.lags.begin(), copy.lags.end());
      if (!columns_.try_emplace(copy.source, Columns{width_, copy.size}).second) continue;
      width_ += copy.size;
    }
    lags_.erase(0);
    // With many lags, the smoother arrivals are left to the control of the error.
    constexpr double max_echoes = 2000;
    const int needed = smoothness_needed(*setup.settings.method);
    for (double echoes = 1; smoothness_ < needed; ++smoothness_) {
      echoes *= (static_cast<double>(lags_.size()) + smoothness_ + 1) / (smoothness_ + 1);
      if (echoes > max_echoes) break;
    }
    rhs_.before_evaluation = [this](double t) { fill_copies(t); };
  }
  ~LoopDelays() override { rhs_.before_evaluation = nullptr; }

  void start(double t, const double* state, double step_size) override {
    if (past_.empty()) record({.start_time = t - 1, .end_time = t, .start = state, .end = state});
    while (past_.size() > 1 && past_.back().curve.start_time >= t) past_.pop_back();
    past_.back().to = t;
    add_breakpoint(t, 1);
    add_jumps(t, state);
    restart(t, state, step_size);
  }

  void step(double limit) override {
    const double t = step_.end_time;
    if (!arrivals_.empty() && has_come(arrivals_.begin()->first, t)) {
      const std::vector<double> state(step_.end, step_.end + step_.size);
      restart(t, state.data(), inner_->step_size());
    }
    const double reach = std::min({TimeGrid(t, *lags_.begin()).at(1), next_arrival(), horizon(t)});
    side_.start = t;
    inner_->step(has_come(limit, reach) ? limit : reach);
    step_ = inner_->interpolant();
    while (past_.size() > 1 && past_.front().to < t - *lags_.rbegin() - blur(t)) past_.pop_front();
    record(step_);
  }

 private:
  struct Columns {
    std::size_t first;
    std::size_t count;
  };
  struct Piece {
    std::vector<double> values;
    Interpolant curve;
    double to;
  };

  static bool has_come(double moment, double time) { return moment <= time || same_instant(moment, time); }
  double blur(double t) const { return 16 * epsilon * std::max(std::abs(t), *lags_.rbegin()); }
  double next_arrival() const { return arrivals_.empty() ? infinity : arrivals_.begin()->first; }

  /// The piece that holds a time, or the last.
  std::size_t piece_at(double time) const {
    const auto found = std::ranges::partition_point(past_, [&](const Piece& piece) { return piece.to <= time; });
    return std::min(static_cast<std::size_t>(found - past_.begin()), past_.size() - 1);
  }

  /// An adaptive step reads only a few earlier steps, so that it cannot pass over a pulse that is coming back.
  double horizon(double t) const {
    constexpr std::size_t max_pieces = 8;
    double time = infinity;
    for (const double lag : lags_) {
      const std::size_t last = piece_at(t - lag + 256 * blur(t)) + max_pieces;
      if (is_adaptive_ && last < past_.size()) time = std::min(time, past_[last].to + lag);
    }
    return time;
  }

  void restart(double t, const double* state, double step_size) {
    int derivative = smoothness_;
    for (; has_come(next_arrival(), t); arrivals_.erase(arrivals_.begin()))
      derivative = std::min(derivative, arrivals_.begin()->second);
    add_breakpoint(t, derivative + 1);
    side_ = {t, next_arrival()};
    inner_->start(t, state, step_size);
    step_ = inner_->last_step();
    step_.size = rhs_.size();
  }

  void add_arrival(double t, double lag, int derivative) {
    int& lowest = arrivals_.try_emplace(TimeGrid(t, lag).at(1), derivative).first->second;
    lowest = std::min(lowest, derivative);
  }

  void add_breakpoint(double t, int derivative) {
    if (derivative > smoothness_) return;
    for (const double lag : lags_) add_arrival(t, lag, derivative);
  }

  /// A jump arrives only after the lags at which its own element is read.
  void add_jumps(double t, const double* state) {
    const Interpolant& last = past_.back().curve;
    const double u = t == last.end_time ? 1 : last.fraction_at(t);
    for (const LoopSystem::EarlierValues& copy : copies_) {
      const std::size_t first = columns_.at(copy.source).first;
      for (std::size_t k = 0; k < copy.count(); ++k) {
        const std::size_t i = copy.element(k);
        if (copy.lag_of(k) > 0 &&
            std::abs(state[copy.source + i] - last.at(first + i, u)) > 16 * last.noise(first + i, 1))
          add_arrival(t, copy.lag_of(k), 0);
      }
    }
  }

  void record(const Interpolant& step) {
    constexpr double max_bytes = 0x1p32;
    const std::size_t rows = 2 + step.dense_count;
    if (static_cast<double>(past_.size() * rows * width_ * sizeof(double)) > max_bytes) {
      fail_run("at t = " + rounded_text(step.end_time) +
               " the steps that a delay looks back over fill 4 GiB, which is the limit for loops; take longer steps");
    }
    Piece& piece = past_.emplace_back(Piece{std::vector<double>(rows * width_), step, step.end_time});
    double* const values = piece.values.data();
    for (std::size_t row = 0; row < rows; ++row) {
      const double* from = row == 0 ? step.start : step.end;
      if (row > 1) from = step.dense + (row - 2) * step.size;
      for (const auto& [source, columns] : columns_)
        std::copy_n(from + source, columns.count, values + row * width_ + columns.first);
    }
    piece.curve = {step.start_time, step.end_time,       width_,          values,
                   values + width_, values + 2 * width_, step.dense_count};
  }

  void fill_copies(double t) {
    if (past_.empty()) return;
    const double inside =
        rhs_.reads_after_jumps ? t + blur(t) : std::max(std::min(t, side_.stop - blur(t)), side_.start + blur(t));
    for (const LoopSystem::EarlierValues& copy : copies_) {
      const std::size_t first = columns_.at(copy.source).first;
      const LoopSystem::Array& array = rhs_.system().array_of(copy.source);
      double* const out = rhs_.tables() + copy.start;
      // Each run of elements with one lag looks its piece up once.
      for (std::size_t k = 0, count = copy.count(); k < count;) {
        const double lag = copy.lag_of(k);
        const Interpolant& curve = past_[piece_at(inside - lag)].curve;
        const double u = std::clamp(curve.fraction_at(t - lag), 0.0, 1.0);
        for (; k < count && copy.lag_of(k) == lag; ++k) out[k] = curve.at(first + copy.element(k), u);
      }
      for (std::size_t k = 0; array.has_nonnegative() && k < copy.count(); ++k)
        out[k] = array.is_nonnegative_at(copy.source + copy.element(k)) ? std::max(out[k], 0.0) : out[k];
    }
  }

  LoopRhs& rhs_;
  const std::vector<LoopSystem::EarlierValues>& copies_;
  bool is_adaptive_;
  std::set<double> lags_;
  std::map<std::size_t, Columns> columns_;  ///< of the past, by the first state of a delayed array
  std::size_t width_ = 0;
  std::deque<Piece> past_;          ///< the first stands for all earlier time
  std::map<double, int> arrivals_;  ///< the lowest derivative of a delayed value that may jump at each time
  int smoothness_ = 0;
  TimeSpan side_;  ///< the step's start, and the next arrival
};

}  // namespace

std::unique_ptr<Stepper> with_loop_delays(std::unique_ptr<Stepper> stepper, const StepperSetup& setup, LoopRhs& rhs) {
  return std::make_unique<LoopDelays>(std::move(stepper), setup, rhs);
}

}  // namespace simrun::ode
