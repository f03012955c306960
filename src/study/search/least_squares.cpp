#include "study/search/least_squares.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/constants.hpp"

namespace simrun::study {
namespace {

/// Below this fraction of the largest, an eigenvalue of the normal matrix is lost in the error of the Jacobian.
constexpr double min_eigenvalue = 1e-12;

double sum_of_squares(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

/// The normal equations in their eigenvectors, with each variable measured in a unit of its own. A unit of 0 leaves it
/// out.
class NormalEquations {
 public:
  NormalEquations(const Residuals& residuals, std::vector<double> units) : units_(std::move(units)) {
    const auto n = std::ssize(units_);
    Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(n, n);
    std::vector<double> gradient(units_.size());
    for (std::size_t i = 0; i < residuals.values.size(); ++i) {
      const auto partial = [&](std::size_t j) { return residuals.jacobian[i * units_.size() + j] * units_[j]; };
      for (std::size_t j = 0; j < units_.size(); ++j) {
        gradient[j] += partial(j) * residuals.values[i];
        for (std::size_t k = 0; k <= j; ++k)
          matrix(static_cast<Eigen::Index>(j), static_cast<Eigen::Index>(k)) += partial(j) * partial(k);
      }
    }
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(matrix);
    eigenvalues.assign(solver.eigenvalues().data(), solver.eigenvalues().data() + n);
    vectors_.assign(solver.eigenvectors().data(), solver.eigenvectors().data() + n * n);
    gradient_.resize(units_.size());
    for (std::size_t e = 0; e < units_.size(); ++e) {
      for (std::size_t j = 0; j < units_.size(); ++j) gradient_[e] += component(e, j) * gradient[j];
    }
  }

  double component(std::size_t e, std::size_t j) const { return vectors_[e * units_.size() + j]; }
  bool is_lost(std::size_t e) const { return !(eigenvalues[e] > min_eigenvalue * eigenvalues.back()); }

  std::vector<double> step(double damping) const {
    std::vector<double> change(units_.size());
    for (std::size_t e = 0; e < units_.size(); ++e) {
      for (std::size_t j = 0; j < units_.size() && !is_lost(e); ++j)
        change[j] -= units_[j] * component(e, j) * gradient_[e] / (eigenvalues[e] + damping);
    }
    return change;
  }

  /// By how much an undamped step would lower the sum of squares, if the model were linear.
  double promise() const {
    double sum = 0;
    for (std::size_t e = 0; e < units_.size(); ++e)
      sum += is_lost(e) ? 0 : gradient_[e] * gradient_[e] / eigenvalues[e];
    return sum;
  }

  std::vector<double> eigenvalues;  ///< rising

 private:
  std::vector<double> units_;
  std::vector<double> vectors_;
  std::vector<double> gradient_;
};

/// The norm of each column of the Jacobian J, and the gradient J^T r.
std::pair<std::vector<double>, std::vector<double>> columns_of(const Residuals& residuals, std::size_t n) {
  std::vector<double> lengths(n);
  std::vector<double> gradient(n);
  for (std::size_t e = 0; e < residuals.jacobian.size(); ++e) {
    lengths[e % n] += residuals.jacobian[e] * residuals.jacobian[e];
    gradient[e % n] += residuals.jacobian[e] * residuals.values[e / n];
  }
  for (double& length : lengths) length = std::sqrt(length);
  return {lengths, gradient};
}

/// With the variables that are free to move, each in the unit that makes its longest column so far 1.
NormalEquations free_equations(const LeastSquares& problem, const Solution& now, std::vector<double>& longest) {
  const auto [lengths, gradient] = columns_of(now.residuals, now.x.size());
  std::vector<double> units(now.x.size());
  for (std::size_t j = 0; j < units.size(); ++j) {
    longest[j] = std::clamp(longest[j], lengths[j], 1e3 * lengths[j]);
    const bool is_pressed =
        (now.x[j] == problem.lower[j] && gradient[j] > 0) || (now.x[j] == problem.upper[j] && gradient[j] < 0);
    units[j] = is_pressed || longest[j] == 0 ? 0 : 1 / longest[j];
  }
  return {now.residuals, std::move(units)};
}

}  // namespace

double Solution::cost() const { return x.empty() ? infinity : sum_of_squares(residuals.values); }

bool Solution::is_better_than(const Solution& other) const {
  const double slack = has_converged == other.has_converged ? 0 : 1e-6;
  return cost() < other.cost() * (has_converged ? 1 + slack : 1 - slack);
}

Solution solve(const LeastSquares& problem, std::vector<double> start) {
  Solution now{.residuals = problem.evaluate(start)};
  if (now.residuals.values.empty()) return now;
  now.x = std::move(start);
  problem.on_better();
  std::vector<double> longest(now.x.size());
  double damping = 1e-2;
  int failures = 0;
  for (std::size_t trials = 1;; ++trials) {
    const double cost = now.cost();
    const NormalEquations equations = free_equations(problem, now, longest);
    // What the model's own error could hide counts as converged, but is tried for as long as steps gain.
    const double hidden = problem.noise * (problem.noise + 2 * std::sqrt(cost));
    now.has_converged = equations.promise() <= 1e-8 * cost + hidden;
    const bool is_done = equations.promise() <= 1e-16 * cost + 1e-10 * problem.noise * problem.noise;
    if (is_done || trials >= problem.max_trials || failures > (now.has_converged ? 1 : 20)) return now;

    std::vector<double> x = equations.step(damping);
    for (std::size_t j = 0; j < x.size(); ++j) x[j] = std::clamp(now.x[j] + x[j], problem.lower[j], problem.upper[j]);
    Residuals residuals = problem.evaluate(x);
    if (residuals.values.empty() || !(sum_of_squares(residuals.values) < cost)) {
      damping = std::max(damping, 1e-3 * equations.eigenvalues.front()) * std::ldexp(2.0, std::min(++failures, 4));
      continue;
    }
    now.x = std::move(x);
    now.residuals = std::move(residuals);
    problem.on_better();
    damping = std::max(damping / 5, 1e-15);
    failures = 0;
  }
}

Uncertainty uncertainty_of(const Solution& solution) {
  const std::size_t n = solution.x.size();
  std::vector<double> units = columns_of(solution.residuals, n).first;
  for (double& unit : units) unit = unit > 0 ? 1 / unit : 0;
  const NormalEquations equations(solution.residuals, units);
  auto freedom = static_cast<double>(solution.residuals.values.size());
  for (std::size_t e = 0; e < n; ++e) freedom -= equations.is_lost(e) ? 0 : 1;
  const double variance = freedom > 0 ? sum_of_squares(solution.residuals.values) / freedom : not_a_number;

  Uncertainty found{std::vector<double>(n), {}};
  for (std::size_t e = 0; e < n; ++e) {
    std::vector<std::size_t> involved;
    bool swamps_a_value = false;
    for (std::size_t j = 0; j < n; ++j) {
      const double part = equations.component(e, j);
      const double contribution =
          equations.is_lost(e) ? 0 : variance * std::pow(units[j] * part, 2) / equations.eigenvalues[e];
      found.standard_errors[j] += equations.is_lost(e) && std::abs(part) > 1e-3 ? not_a_number : contribution;
      if (std::abs(part) > 0.1) involved.push_back(j);
      swamps_a_value = swamps_a_value || contribution > solution.x[j] * solution.x[j];
    }
    // An eigenvalue of 1e-3 is a correlation of 0.999.
    if (equations.is_lost(e) || (equations.eigenvalues[e] < 1e-3 && swamps_a_value))
      found.confounded.push_back(involved);
  }
  for (double& error : found.standard_errors) error = std::sqrt(error);
  return found;
}

}  // namespace simrun::study
