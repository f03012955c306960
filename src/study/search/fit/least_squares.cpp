#include "study/search/fit/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/constants.hpp"
#include "core/math/elementary.hpp"
#include "study/search/fit/uncertainty.hpp"

namespace simrun::study {
namespace {

/// The most that |D c| may be of |D v|.
constexpr double max_bend = 0.5;
/// A step that gains this fraction of what was predicted needs no correction.
constexpr double good_gain = 0.9;
constexpr double min_gain = 1e-4;
constexpr int max_corrections = 5;
/// A fit that takes more moves than this is crawling, and `step_by_ratio` is worth its trial.
constexpr std::size_t plain_moves = 10;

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

  /// A fall in the sum of squares that the model's error cannot account for.
  double clear_gain() const { return 1e-6 * now_.cost() + cost_noise(); }

  /// True if the directions that were left out as lost in the Jacobian's error promise a clear gain.
  bool may_gain_beyond_rank() const {
    if (now_.residuals.rank_tolerance <= min_rank_tolerance) return false;
    Residuals trusted = now_.residuals;
    trusted.rank_tolerance = min_rank_tolerance;
    return Linearization(trusted, norms_, scales_).promise() > clear_gain();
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

  /// A trial at the end of a step, or near it.
  struct Probe {
    double miss() const { return missed.empty() ? infinity : std::sqrt(sum_of_squares(missed)); }

    std::vector<double> x;
    Residuals residuals;
    std::vector<double> missed;  ///< e, or nothing if the trial failed
    double ratio;                ///< of the gain to the step's predicted one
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
    ++moves_;
    problem_.on_better();
  }

  void forget_scales() {
    scales_ = column_norms(now_.residuals);
    radius_ = scaled_length(now_.x);
    if (radius_ == 0) radius_ = std::sqrt(now_.cost());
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
    bool has_failed = false;
    for (int widenings = 0; has_trials();) {
      Step step{.x = {}, .predicted = {}, .damping = model.damping_for(radius_)};
      const std::vector<double> change = model.step(now_.residuals.values, step.damping);
      const double length = scaled_length(change);
      predict(change, step);
      if (!std::isfinite(length)) return false;
      if (!(step.gain > 1e-4 * cost_noise() + epsilon * now_.cost())) {
        // A region that is too small to tell anything is widened, unless a step has failed.
        if (has_failed || widenings == 100 || length < radius_ / 2) return false;
        ++widenings;
        radius_ *= 16;
        continue;
      }
      has_failed = true;
      keep_to_bounds(change, step);
      if (!(step.gain > 0)) {
        radius_ = std::min(radius_, length) / 4;
      } else if (try_step(step.reduced ? *step.reduced : model, step, std::min(radius_, length))) {
        return true;
      }
    }
    return false;
  }

  Probe probe(std::vector<double> x, const Step& step, bool with_jacobian) {
    Residuals residuals = trial_at(x, with_jacobian);
    std::vector<double> missed = residuals.values;
    for (std::size_t i = 0; i < missed.size(); ++i) missed[i] -= step.predicted[i];
    const double ratio = (now_.cost() - cost_of(residuals)) / step.gain;
    return {std::move(x), std::move(residuals), std::move(missed), ratio};
  }

  /// Along the valley of a*exp(b*t), a changes by ratios. So the variable that changes most for its size is tried at
  /// x exp(v/x) in place of x + v, and kept there if the linear model then misses far less.
  void step_by_ratio(const Step& step, Probe& found) {
    std::size_t chosen = 0;
    double largest = 0;
    for (std::size_t j = 0; j < step.x.size(); ++j) {
      const double fraction = now_.x[j] != 0 ? step.x[j] / now_.x[j] - 1 : 0;
      if (std::abs(fraction) <= std::abs(largest)) continue;
      largest = fraction;
      chosen = j;
    }
    std::vector<double> x = step.x;
    x[chosen] = std::clamp(now_.x[chosen] * elementary().exp(largest), problem_.lower[chosen], problem_.upper[chosen]);
    if (largest == 0 || !std::isfinite(x[chosen]) || !has_trials()) return;
    Probe other = probe(std::move(x), step, false);
    if (other.miss() < found.miss() / 2) found = std::move(other);
  }

  /// Corrects again for as long as each correction halves what the gain falls short by.
  void correct(const Linearization& model, const Step& step, Probe& found) {
    for (int round = 0; round < max_corrections && has_trials(); ++round) {
      Probe other = probe(within_bounds(found.x, model.step(found.missed, step.damping)), step, false);
      if (!(other.ratio > found.ratio)) return;
      const bool is_slow = 1 - other.ratio > (1 - found.ratio) / 2;
      found = std::move(other);
      if (is_slow || found.ratio > 0.75) return;
    }
  }

  /// Moves if the step or a correction of it gains, and sets the radius by how well the gain was predicted.
  bool try_step(const Linearization& model, const Step& step, double length) {
    Probe found = probe(step.x, step, was_predicted_);
    was_predicted_ = found.ratio >= good_gain;
    if (!was_predicted_ && moves_ > plain_moves) step_by_ratio(step, found);
    const double bend =
        found.missed.empty() ? infinity : scaled_length(model.step(found.missed, step.damping)) / length;
    if (bend <= max_bend && found.ratio < good_gain) correct(model, step, found);
    double ratio = bend <= max_bend ? found.ratio : -1;
    if (ratio > min_gain) {
      // The point that is kept must be the last to be evaluated.
      if (!was_predicted_ || found.residuals.jacobian.empty()) found.residuals = problem_.evaluate(found.x, true);
      if (found.residuals.values.empty()) ratio = -1;
    }

    if (ratio > 0.75) radius_ = std::max(radius_, (bend < 1e-3 ? 16 : 2) * length);
    if (!(ratio > 0.25)) radius_ = length / (bend < 4 * max_bend ? 2 : 4);
    if (!(ratio > min_gain)) return false;
    move_to(std::move(found.x), std::move(found.residuals));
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
  std::size_t moves_ = 0;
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
  LevenbergMarquardt search(problem);
  Solution solution = search.from(std::move(start));
  if (!solution.has_converged || !search.may_gain_beyond_rank()) return solution;
  // The Jacobian's error is only an estimate. A direction that it seemed to swamp is real if following it gains.
  LeastSquares finer = problem;
  finer.evaluate = [&](std::span<const double> x, bool with_jacobian) {
    Residuals residuals = problem.evaluate(x, with_jacobian);
    residuals.rank_tolerance = min_rank_tolerance;
    return residuals;
  };
  Solution other = LevenbergMarquardt(finer).from(solution.x);
  if (other.cost() < solution.cost() - search.clear_gain()) return other;
  problem.evaluate(solution.x, true);
  problem.on_better();
  return solution;
}

}  // namespace simrun::study
