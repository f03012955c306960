#include "study/search/minimizer.hpp"

#include <nlopt.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <memory>
#include <utility>

#include "core/constants.hpp"

namespace simrun::study {
namespace {

/// How far inside a constraint the search aims, in units of its scale, so that the best point truly keeps to it.
constexpr double margin = 1e-8;
constexpr double equality_slack = 1e-6;
/// The steps of the last look around a minimum. The short ones matter where the bounds are very wide.
constexpr std::array poll_steps{1e-3, 1e-5, 1e-7};

class Minimizer {
 public:
  explicit Minimizer(const Problem& problem) : problem_(problem), scales_(1 + problem.is_equality.size(), 1) {}

  Verdict from(std::vector<double> x) {
    try {
      if (trial_at(x, problem_.has_gradient).values.empty()) return Verdict::all_failed;
      first_ = last_.values.front();
      scales_ = steepness_at(x, 0.1);
      has_scales_ = true;
      bool uses_gradient = problem_.has_gradient;
      for (double reach = 0.25;; x = best_.empty() ? x : best_) {
        const bool has_settled = descend(x, uses_gradient, reach);
        if (best_.empty() && !uses_gradient) return Verdict::infeasible;
        if (!has_settled || best_.empty() || !is_near_best(x)) {
          if (!uses_gradient && std::exchange(has_stumbled_, true)) return Verdict::not_converged;
          uses_gradient = false;
          reach = 0.02;
          continue;
        }
        const double step = poll();
        if (step == 0) return is_cut_off_ ? Verdict::not_converged : Verdict::converged;
        // The search goes on at the scale of the step that was better.
        reach = 20 * step;
        scales_.front() = steepness_at(best_, step).front() / reach;
      }
    } catch (const OutOfTrials&) {
      return best_.empty() ? Verdict::infeasible : Verdict::not_converged;
    }
  }

 private:
  struct OutOfTrials : std::exception {};

  const Trial& trial_at(std::span<const double> x, bool with_gradient) {
    const bool is_known =
        std::ranges::equal(x, last_x_) && (!with_gradient || !last_.jacobian.empty() || last_.values.empty());
    if (is_known) return last_;
    if (++trials_ > problem_.max_trials) throw OutOfTrials();
    last_x_.assign(x.begin(), x.end());
    last_ = problem_.evaluate(x, with_gradient);
    if (last_.values.empty()) return last_;
    worst_ = std::max(worst_, last_.values.front());
    if (is_feasible(last_) && last_.values.front() < best_objective_) {
      best_objective_ = last_.values.front();
      best_ = last_x_;
      problem_.on_better(best_objective_);
    }
    return last_;
  }

  bool is_feasible(const Trial& trial) const {
    for (std::size_t c = 1; c < trial.values.size(); ++c) {
      if (trial.values[c] > (problem_.is_equality[c - 1] && has_scales_ ? equality_slack * scales_[c] : 0))
        return false;
    }
    return true;
  }

  /// How much each function would change across the cube, as judged by its gradient and by steps of `length`.
  std::vector<double> steepness_at(std::vector<double> start, double length) {
    Trial first = trial_at(start, problem_.has_gradient);
    const std::size_t n = problem_.size;
    std::vector<double> jacobian = first.jacobian;
    jacobian.resize(scales_.size() * n);
    for (std::size_t j = 0; j < n && (first.jacobian.empty() || j == 0); ++j) {
      std::vector<double> x = start;
      const double step = x[j] > 0.5 ? -length : length;
      x[j] += step;
      const Trial& other = trial_at(x, false);
      for (std::size_t k = 0; k < other.values.size(); ++k)
        jacobian[k * n + j] =
            std::max(std::abs(jacobian[k * n + j]), std::abs((other.values[k] - first.values[k]) / step));
    }
    std::vector<double> found(scales_.size());
    for (std::size_t k = 0; k < first.values.size(); ++k) {
      for (std::size_t j = 0; j < n; ++j) found[k] = std::max(found[k], std::abs(jacobian[k * n + j]));
      if (found[k] <= 1e-12 * std::abs(first.values[k])) found[k] = std::abs(first.values[k]);
    }
    std::ranges::replace(found, 0.0, 1.0);
    last_x_ = std::move(start);
    last_ = std::move(first);
    return found;
  }

  /// The objective or a constraint, scaled. A failed trial looks worse than any other, so the search steps back.
  double scaled(std::size_t k, std::span<const double> x, double* jacobian) {
    const Trial& trial = trial_at(x, jacobian != nullptr);
    for (std::size_t j = 0; jacobian != nullptr && j < x.size(); ++j)
      jacobian[j] = trial.values.empty() ? 0 : trial.jacobian[k * x.size() + j] / scales_[k];
    if (trial.values.empty()) return k == 0 ? (worst_ - origin_) / scales_[0] + 1 : 1;
    if (k == 0) return (trial.values[0] - origin_) / scales_[0];
    // One that is exactly met, as a count of 0 is, has no inside to aim for.
    if (problem_.is_equality[k - 1]) return trial.values[k] / scales_[k] - equality_slack / 4;
    return trial.values[k] == 0 ? 0 : trial.values[k] / scales_[k] + margin;
  }

  /// NLopt is C, so what is thrown waits outside it.
  template <class Action>
  void guarded(const Action& action) {
    try {
      if (!thrown_) action();
    } catch (...) {
      thrown_ = std::current_exception();
      nlopt_force_stop(search_);
    }
  }

  static double objective(unsigned n, const double* x, double* jacobian, void* data) {
    auto& self = *static_cast<Minimizer*>(data);
    double value = 0;
    self.guarded([&] { value = self.scaled(0, {x, n}, jacobian); });
    return value;
  }

  static void constraints(unsigned m, double* values, unsigned n, const double* x, double* jacobian, void* data) {
    auto& self = *static_cast<Minimizer*>(data);
    for (std::size_t c = 0; c < m; ++c)
      self.guarded([&] { values[c] = self.scaled(1 + c, {x, n}, jacobian != nullptr ? jacobian + c * n : nullptr); });
  }

  /// Leaves `x` where the method ended. True if it ended because it had settled.
  bool descend(std::vector<double>& x, bool uses_gradient, double reach) {
    const auto m = static_cast<unsigned>(problem_.is_equality.size());
    nlopt_algorithm method = m > 0 ? NLOPT_LN_COBYLA : NLOPT_LN_SBPLX;
    if (uses_gradient) method = NLOPT_LD_SLSQP;
    const std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)> search(
        nlopt_create(method, static_cast<unsigned>(x.size())), nlopt_destroy);
    search_ = search.get();
    const std::vector<double> tolerances(m, margin);
    nlopt_set_min_objective(search_, objective, this);
    if (m > 0) nlopt_add_inequality_mconstraint(search_, m, constraints, this, tolerances.data());
    nlopt_set_lower_bounds1(search_, 0);
    nlopt_set_upper_bounds1(search_, 1);
    nlopt_set_initial_step1(search_, reach);
    nlopt_set_xtol_abs1(search_, reach * (uses_gradient ? 4e-9 : 4e-7));
    // A method may ask for one point for ever, which would not count as trials.
    nlopt_set_maxeval(search_, static_cast<int>(uses_gradient ? 200 + 20 * x.size() : 2 * problem_.max_trials));
    origin_ = best_.empty() ? first_ : best_objective_;
    double value = 0;
    const nlopt_result result = nlopt_optimize(search_, x.data(), &value);
    if (thrown_) std::rethrow_exception(thrown_);
    return result == NLOPT_SUCCESS || result == NLOPT_XTOL_REACHED || result == NLOPT_FTOL_REACHED ||
           result == NLOPT_ROUNDOFF_LIMITED;
  }

  /// The method's own answer may lie outside a constraint, and the best trial that does not may be far from it.
  bool is_near_best(const std::vector<double>& x) {
    const Trial& trial = trial_at(x, false);
    return !trial.values.empty() && best_objective_ <= trial.values.front() + 1e-6 * scales_[0];
  }

  /// The length of a step from the best point that is clearly better, or 0. It tries each axis, and at the longest
  /// length the diagonals of neighbouring axes, by which a saddle is left.
  double poll() {
    const std::vector<double> centre = best_;
    const double enough =
        best_objective_ - 1e-7 * std::abs(best_objective_) - 1e-11 * std::abs(first_ - best_objective_);
    const auto works = [&](std::size_t j, double along, double along_next) {
      std::vector<double> x = centre;
      x[j] = std::clamp(x[j] + along, 0.0, 1.0);
      if (along_next != 0) x[j + 1] = std::clamp(x[j + 1] + along_next, 0.0, 1.0);
      return x != centre && !trial_at(x, false).values.empty();
    };
    is_cut_off_ = false;
    for (const double step : poll_steps) {
      for (std::size_t j = 0; j < centre.size(); ++j) {
        const bool works_above = works(j, step, 0);
        const bool works_below = works(j, -step, 0);
        is_cut_off_ = is_cut_off_ || (step == poll_steps.back() && !works_above && !works_below);
        for (int k = 0; k < 4 && step == poll_steps.front() && j + 1 < centre.size(); ++k)
          works(j, k < 2 ? step : -step, k % 2 == 0 ? step : -step);
      }
      if (best_objective_ < enough) return step;
    }
    return 0;
  }

  const Problem& problem_;
  std::vector<double> scales_;
  bool has_scales_ = false;
  bool has_stumbled_ = false;
  bool is_cut_off_ = false;  ///< along some axis, the trials beside the best point fail
  double first_ = 0;
  double origin_ = 0;
  std::size_t trials_ = 0;
  std::vector<double> last_x_;
  Trial last_;
  std::vector<double> best_;
  double best_objective_ = infinity;
  double worst_ = -infinity;
  nlopt_opt search_ = nullptr;
  std::exception_ptr thrown_;
};

}  // namespace

Verdict minimize(const Problem& problem, std::vector<double> start) {
  return Minimizer(problem).from(std::move(start));
}

}  // namespace simrun::study
