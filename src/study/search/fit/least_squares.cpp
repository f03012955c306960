#include "study/search/fit/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/constants.hpp"
#include "study/search/fit/uncertainty.hpp"

namespace simrun::study {
namespace {

/// The most that |D c| may be of |D v|.
constexpr double max_bend = 0.5;
/// A step that gains this share of what was predicted needs no correction.
constexpr double good_gain = 0.9;

double cost_of(const Residuals& residuals) {
  return residuals.values.empty() ? infinity : sum_of_squares(residuals.values);
}

class LevenbergMarquardt {
 public:
  explicit LevenbergMarquardt(const LeastSquares& problem) : problem_(problem) {}

  Solution from(std::vector<double> start) {
    Residuals first = trial_at(start, true);
    if (!std::isfinite(cost_of(first))) return {};
    scales_.resize(start.size());
    move_to(std::move(start), std::move(first));
    forget_scales();
    for (double cost_at_reset = infinity;;) {
      const Linearization model(now_.residuals, norms_, scales_);
      const double cost = now_.cost();
      const double noise = now_.residuals.noise;
      // What the model's own error could hide counts as converged, but is tried for as long as steps gain.
      now_.has_converged = model.promise() <= 1e-12 * cost + cost_noise();
      if (model.promise() <= 1e-18 * cost + 1e-4 * noise * noise) return now_;
      if ((now_.has_converged && polish(model)) || descend(model)) continue;
      now_.is_out_of_trials = !has_trials();
      if (now_.has_converged || now_.is_out_of_trials) return now_;
      if (!(cost < cost_at_reset * (1 - 1e-9))) {
        now_.has_converged = is_stationary(model);
        return now_;
      }
      // Scales from far away may be all that holds a variable still.
      cost_at_reset = cost;
      forget_scales();
    }
  }

 private:
  /// A step that keeps to the bounds.
  struct Step {
    std::vector<double> x;
    std::vector<double> predicted;  ///< r + J v
    double gain = 0;                ///< the fall in the sum of squares, by the linear model
    double damping = 0;
    std::optional<Linearization> reduced{};  ///< without the variables that reached a bound, if any did
  };

  bool has_trials() const { return trials_ < problem_.max_trials; }

  /// By how much the model's own error may change the sum of squares.
  double cost_noise() const { return now_.residuals.noise * (now_.residuals.noise + 2 * std::sqrt(now_.cost())); }

  Residuals trial_at(const std::vector<double>& x, bool with_jacobian) {
    ++trials_;
    Residuals residuals = problem_.evaluate(x, with_jacobian);
    problem_.on_trial();
    return residuals;
  }

  static std::vector<double> gradient_of(const Residuals& residuals, std::size_t n) {
    std::vector<double> gradient(n);
    for (std::size_t e = 0; e < residuals.jacobian.size(); ++e)
      gradient[e % n] += residuals.jacobian[e] * residuals.values[e / n];
    return gradient;
  }

  /// The norms of the columns, with 0 for each variable that the gradient presses against its bound.
  std::vector<double> free_norms(const std::vector<double>& x, const Residuals& residuals) const {
    std::vector<double> norms = column_norms(residuals);
    const std::vector<double> gradient = gradient_of(residuals, x.size());
    for (std::size_t j = 0; j < x.size(); ++j) {
      if ((x[j] == problem_.lower[j] && gradient[j] > 0) || (x[j] == problem_.upper[j] && gradient[j] < 0))
        norms[j] = 0;
    }
    return norms;
  }

  void move_to(std::vector<double> x, Residuals residuals) {
    now_.x = std::move(x);
    now_.residuals = std::move(residuals);
    norms_ = free_norms(now_.x, now_.residuals);
    for (std::size_t j = 0; j < norms_.size(); ++j) scales_[j] = std::max(scales_[j], norms_[j]);
    problem_.on_better();
  }

  void forget_scales() {
    scales_ = column_norms(now_.residuals);
    radius_ = scaled_length(now_.x);
    // A start near 0 tells nothing of how far to go.
    if (radius_ < 1e-3 * std::sqrt(now_.cost()) && (radius_ == 0 || trials_ > 1)) radius_ = std::sqrt(now_.cost());
  }

  double scaled_length(std::vector<double> v) const {
    for (std::size_t j = 0; j < v.size(); ++j) v[j] *= scales_[j];
    return std::sqrt(sum_of_squares(v));
  }

  std::vector<double> within_bounds(std::vector<double> x, const std::vector<double>& change) const {
    for (std::size_t j = 0; j < x.size(); ++j)
      x[j] = std::clamp(x[j] + change[j], problem_.lower[j], problem_.upper[j]);
    return x;
  }

  void predict(const std::vector<double>& change, Step& step) const {
    const Residuals& residuals = now_.residuals;
    step.predicted = residuals.values;
    step.gain = 0;
    for (std::size_t i = 0; i < step.predicted.size(); ++i) {
      const double shift = inner_product(change, std::span(residuals.jacobian).subspan(i * change.size()));
      step.gain -= shift * (2 * residuals.values[i] + shift);
      step.predicted[i] += shift;
    }
  }

  /// Each variable that would pass its bound stops there, and the step is found again for the others.
  void keep_to_bounds(std::vector<double> change, Step& step) const {
    std::vector<double> norms = norms_;
    std::vector<double> stopped(change.size());
    for (;;) {
      step.x = within_bounds(now_.x, change);
      bool has_passed = false;
      for (std::size_t j = 0; j < change.size(); ++j) {
        if (norms[j] == 0 || step.x[j] == now_.x[j] + change[j]) continue;
        has_passed = true;
        norms[j] = 0;
        stopped[j] = step.x[j] - now_.x[j];
      }
      if (!has_passed) break;
      predict(stopped, step);
      change = step.reduced.emplace(now_.residuals, norms, scales_).step(step.predicted, step.damping);
      // Twice the way there is sure to end on the bound itself, whatever the rounding.
      for (std::size_t j = 0; j < change.size(); ++j) change[j] += 2 * stopped[j];
    }
    for (std::size_t j = 0; j < change.size(); ++j) change[j] = step.x[j] - now_.x[j];
    predict(change, step);
  }

  /// Tries ever shorter steps until one gains. False if none could gain more than the noise.
  bool descend(const Linearization& model) {
    for (int widenings = 0; has_trials();) {
      Step step{.x = {}, .predicted = {}, .damping = model.damping_for(radius_)};
      const std::vector<double> change = model.step(now_.residuals.values, step.damping);
      const double length = scaled_length(change);
      predict(change, step);
      if (!std::isfinite(length)) return false;
      if (!(step.gain > 1e-4 * cost_noise() + epsilon * now_.cost())) {
        // A region that is too small to tell anything is widened, unless a step has failed.
        if (widenings < 0 || ++widenings > 100 || length < radius_ / 2) return false;
        radius_ *= 16;
        continue;
      }
      widenings = -1;
      keep_to_bounds(change, step);
      if (!(step.gain > 0)) {
        radius_ = std::min(radius_, length) / 4;
      } else if (try_step(step.reduced ? *step.reduced : model, step, std::min(radius_, length))) {
        return true;
      }
    }
    return false;
  }

  /// Moves if the step or its correction gains, and sets the radius by how well the gain was predicted.
  bool try_step(const Linearization& model, const Step& step, double length) {
    std::vector<double> x = step.x;
    Residuals found = trial_at(x, was_predicted_);
    const auto gain_ratio = [&] { return (now_.cost() - cost_of(found)) / step.gain; };
    was_predicted_ = gain_ratio() >= good_gain;
    std::vector<double> missed = found.values;
    for (std::size_t i = 0; i < missed.size(); ++i) missed[i] -= step.predicted[i];
    const std::vector<double> correction = missed.empty() ? missed : model.step(missed, step.damping);
    const double bend = missed.empty() ? infinity : scaled_length(correction) / length;
    if (bend <= max_bend && !was_predicted_ && has_trials()) {
      std::vector<double> corrected = within_bounds(x, correction);
      if (Residuals other = trial_at(corrected, false); cost_of(other) < cost_of(found)) {
        x = std::move(corrected);
        found = std::move(other);
      }
      found.jacobian.clear();  // so that the point which is kept is the last to be evaluated
    }
    double ratio = bend <= max_bend ? gain_ratio() : -1;
    if (ratio > 1e-4 && found.jacobian.empty()) found = problem_.evaluate(x, true);
    if (found.values.empty()) ratio = -1;

    if (ratio > 0.75) radius_ = std::max(radius_, (bend < 1e-3 ? 16 : 2) * length);
    if (!(ratio > 0.25)) radius_ = length / (bend < 4 * max_bend ? 2 : 4);
    if (!(ratio > 1e-4)) return false;
    move_to(std::move(x), std::move(found));
    return true;
  }

  /// Near the minimum the sum of squares is lost in noise long before its gradient is. So a full step is judged by
  /// what is left to promise after it.
  bool polish(const Linearization& model) {
    if (!may_polish_ || !has_trials()) return false;
    std::vector<double> x = within_bounds(now_.x, model.step(now_.residuals.values, model.damping_for(infinity)));
    Residuals found = trial_at(x, true);
    may_polish_ = cost_of(found) <= now_.cost() + cost_noise();
    if (!may_polish_) return false;
    const std::vector<double> norms = free_norms(x, found);
    may_polish_ = Linearization(found, norms, norms).promise() < 0.9 * model.promise();
    if (may_polish_) move_to(std::move(x), std::move(found));
    return may_polish_;
  }

  /// For a point from which no step gains. Where the Jacobian is nearly singular, as when two exponentials have merged,
  /// the linear model promises much even at a minimum, and only the gradient can tell.
  bool is_stationary(const Linearization& model) const {
    const double slack = 1e-8 * now_.cost() + cost_noise();
    if (model.promise() <= slack) return true;
    const std::vector<double> gradient = gradient_of(now_.residuals, norms_.size());
    for (std::size_t j = 0; j < norms_.size(); ++j) {
      if (norms_[j] > 0 && std::abs(gradient[j] / norms_[j]) > std::sqrt(slack)) return false;
    }
    return !Uncertainty(now_.x, now_.residuals).confounded.empty();
  }

  const LeastSquares& problem_;
  Solution now_;
  std::vector<double> norms_;   ///< `free_norms` at the present point
  std::vector<double> scales_;  ///< D
  double radius_ = 0;
  std::size_t trials_ = 0;
  bool was_predicted_ = false;  ///< the last step needed no correction, so the next is run with its Jacobian at once
  bool may_polish_ = true;
};

}  // namespace

double Solution::cost() const { return cost_of(residuals); }

bool Solution::is_better_than(const Solution& other) const {
  const double slack = has_converged == other.has_converged ? 0 : 1e-6;
  return cost() < other.cost() * (has_converged ? 1 + slack : 1 - slack);
}

Solution solve(const LeastSquares& problem, std::vector<double> start) {
  return LevenbergMarquardt(problem).from(std::move(start));
}

}  // namespace simrun::study
