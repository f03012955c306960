#include "study/search/minimizer.hpp"

#include <nlopt.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <limits>
#include <memory>
#include <utility>

#include "core/constants.hpp"

namespace simrun::study {
namespace {

/// How far inside a constraint the search aims, in units of its scale, so that the best point truly keeps to it.
constexpr double margin = 1e-8;
constexpr double equality_slack = 1e-6;
constexpr double penalty = 1e3;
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
      Method method = problem_.has_gradient ? Method::gradients : derivative_free_method();
      for (double reach = 0.25;; x = best_.empty() ? x : best_) {
        const bool has_settled = descend(x, method, reach);
        if (best_.empty() && method == Method::simplex) return Verdict::infeasible;
        if (!has_settled || best_.empty() || !is_near_best(x)) {
          if (method == Method::simplex && std::exchange(has_stumbled_, true)) return Verdict::not_converged;
          method = method == Method::gradients ? derivative_free_method() : Method::simplex;
          reach = best_.empty() ? 0.25 : 0.02;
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
  using Search = std::unique_ptr<nlopt_opt_s, void (*)(nlopt_opt)>;
  enum class Method : std::uint8_t { gradients, differences, simplex };

  Method derivative_free_method() const { return problem_.is_equality.empty() ? Method::simplex : Method::differences; }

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

  /// The trial at x, with central differences for its Jacobian. They are one-sided at a bound, or beside a failure.
  const Trial& differenced_at(std::span<const double> x) {
    if (std::ranges::equal(x, last_x_) && !last_.jacobian.empty()) return last_;
    Trial middle = trial_at(x, false);
    middle.jacobian.assign(middle.values.size() * x.size(), 0);
    for (std::size_t j = 0; j < x.size() && !middle.values.empty(); ++j) {
      const auto beside = [&](double step) {
        std::vector<double> moved(x.begin(), x.end());
        moved[j] = std::clamp(x[j] + step, 0.0, 1.0);
        const Trial& trial = moved[j] != x[j] ? trial_at(moved, false) : middle;
        return trial.values.empty() ? std::pair(x[j], middle.values) : std::pair(moved[j], trial.values);
      };
      const auto [low, below] = beside(-difference_step_);
      const auto [high, above] = beside(difference_step_);
      for (std::size_t k = 0; k < below.size() && low < high; ++k)
        middle.jacobian[k * x.size() + j] = (above[k] - below[k]) / (high - low);
    }
    last_x_.assign(x.begin(), x.end());
    return last_ = std::move(middle);
  }

  /// The objective or a constraint, scaled. A failed trial looks worse than any other, so the search steps back.
  double scaled(std::size_t k, std::span<const double> x, double* jacobian) {
    const Trial& trial =
        jacobian != nullptr && difference_step_ > 0 ? differenced_at(x) : trial_at(x, jacobian != nullptr);
    for (std::size_t j = 0; jacobian != nullptr && j < x.size(); ++j)
      jacobian[j] = trial.values.empty() ? 0 : trial.jacobian[k * x.size() + j] / scales_[k];
    if (trial.values.empty()) return k == 0 ? (worst_ - origin_) / scales_[0] + 1 : 1;
    if (k == 0) return (trial.values[0] - origin_) / scales_[0];
    // One that is exactly met, as a count of 0 is, has no inside to aim for.
    if (problem_.is_equality[k - 1]) return trial.values[k] / scales_[k] - equality_slack / 4;
    return trial.values[k] == 0 ? 0 : trial.values[k] / scales_[k] + margin;
  }

  /// An exact penalty, for a method that takes no constraints. Until a feasible point is known, only that is sought.
  double penalized(std::span<const double> x) {
    double violation = 0;
    for (std::size_t k = 1; k < scales_.size(); ++k) violation += std::max(scaled(k, x, nullptr), 0.0);
    return seeks_feasible_ ? violation : scaled(0, x, nullptr) + penalty * violation;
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

  static double penalized_objective(unsigned n, const double* x, double* /*jacobian*/, void* data) {
    auto& self = *static_cast<Minimizer*>(data);
    double value = 0;
    self.guarded([&] { value = self.penalized({x, n}); });
    return value;
  }

  static void constraints(unsigned m, double* values, unsigned n, const double* x, double* jacobian, void* data) {
    auto& self = *static_cast<Minimizer*>(data);
    for (std::size_t c = 0; c < m; ++c)
      self.guarded([&] { values[c] = self.scaled(1 + c, {x, n}, jacobian != nullptr ? jacobian + c * n : nullptr); });
  }

  /// Leaves `x` where the method ended. True if it ended because it had settled.
  bool descend(std::vector<double>& x, Method method, double reach) {
    if (method == Method::gradients) return run_slsqp(x, reach, 0, 200 + 20 * x.size());
    if (method == Method::differences) return descend_by_differences(x, reach);
    if (best_.empty()) run_subplex(x, reach, true);
    if (best_.empty()) return false;
    if (problem_.is_equality.empty()) return run_subplex(x, reach, false);
    x = best_;
    const bool has_settled = run_subplex(x, reach, false);
    // A simplex can jam against a constraint, which SLSQP can follow.
    const double jammed = best_objective_;
    x = best_;
    const bool has_followed = descend_by_differences(x, reach);
    if (best_objective_ < jammed - 1e-6 * scales_[0] && !(has_followed && is_near_best(x))) return false;
    x = best_;
    return has_settled;
  }

  /// The first differences are long, to see past the small jumps of a result that rests on chance.
  bool descend_by_differences(std::vector<double>& x, double reach) {
    run_slsqp(x, reach, reach / 10, 10 + x.size());
    if (!std::ranges::all_of(x, [](double value) { return std::isfinite(value); })) return false;
    return run_slsqp(x, reach, reach * 4e-6, 100 + 10 * x.size());
  }

  bool run_slsqp(std::vector<double>& x, double reach, double difference_step, std::size_t max_evaluations) {
    const auto m = static_cast<unsigned>(problem_.is_equality.size());
    const Search search(nlopt_create(NLOPT_LD_SLSQP, static_cast<unsigned>(x.size())), nlopt_destroy);
    const std::vector<double> tolerances(m, margin);
    nlopt_set_min_objective(search.get(), objective, this);
    if (m > 0) nlopt_add_inequality_mconstraint(search.get(), m, constraints, this, tolerances.data());
    nlopt_set_xtol_abs1(search.get(), std::max(reach * 4e-9, difference_step / 100));
    nlopt_set_maxeval(search.get(), static_cast<int>(max_evaluations));
    if (std::exchange(difference_step_, difference_step) != difference_step) last_.jacobian.clear();
    return run(search, x, reach);
  }

  bool run_subplex(std::vector<double>& x, double reach, bool seeks_feasible) {
    const Search search(nlopt_create(NLOPT_LN_SBPLX, static_cast<unsigned>(x.size())), nlopt_destroy);
    nlopt_set_min_objective(search.get(), penalized_objective, this);
    nlopt_set_xtol_abs1(search.get(), reach * 4e-7);
    // A method may ask for one point for ever, which would not count as trials.
    nlopt_set_maxeval(search.get(), static_cast<int>(2 * problem_.max_trials));
    if (seeks_feasible) nlopt_set_stopval(search.get(), std::numeric_limits<double>::min());
    seeks_feasible_ = seeks_feasible;
    return run(search, x, reach);
  }

  bool run(const Search& search, std::vector<double>& x, double reach) {
    search_ = search.get();
    nlopt_set_lower_bounds1(search_, 0);
    nlopt_set_upper_bounds1(search_, 1);
    nlopt_set_initial_step1(search_, reach);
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
  bool seeks_feasible_ = false;
  double difference_step_ = 0;  ///< 0 for the problem's own gradients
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
