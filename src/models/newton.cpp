#include "models/newton.hpp"

#include <fmt/core.h>

#include <Eigen/LU>
#include <algorithm>
#include <deque>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/eval/ball_arithmetic.hpp"

namespace simrun::models {
namespace {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

class Newton final : public DiscreteProcess {
 public:
  Newton(const RootProblem& problem, const ProcessSetup& setup)
      : DiscreteProcess(setup),
        problem_(problem),
        size_(std::ssize(state_)),
        evaluate_(problem.code, setup.parameters),
        rounding_(problem.equations, setup.parameters),
        values_(state_.size() + problem.pattern.size() + 1) {
    if (problem.bracket) {
      bracket_ = *problem.bracket;
      const double at_high = value_at(bracket_.high);
      const double at_low = value_at(bracket_.low);
      rises_ = at_low < at_high;
      last_move_ = bracket_.width();
    }
    look_at(state_.data());
  }

 private:
  Eigen::Map<const Vector> f() const { return {values_.data(), size_}; }
  Eigen::Map<const Vector> x() const { return {state_.data(), size_}; }
  Eigen::Map<const Vector> partials() const { return {values_.data() + size_, std::ssize(problem_.pattern)}; }
  double residual() const { return f().cwiseAbs().maxCoeff<Eigen::PropagateNaN>(); }
  void look_at(const double* point) { evaluate_(&n_, point, nullptr, values_.data()); }

  double value_at(double point) {
    look_at(&point);
    return values_[0];
  }

  [[noreturn]] void fail(const std::string& cause) const {
    const std::string advice = size_ == 1 ? "; try another start, or give a bracket" : "; try another start";
    std::vector<std::string> values;
    values.reserve(state_.size());
    for (std::size_t i = 0; i < state_.size(); ++i)
      values.push_back(setup_.system.states[i].name + " = " + rounded_text(state_[i]));
    fail_run(fmt::format("{} at iteration {}, where {} and the residual is {}{}", cause, n_, listed(values),
                         rounded_text(residual()), problem_.bracket ? "" : advice));
  }

  bool is_done() override {
    if (!std::isfinite(residual())) fail("an equation is not a finite number");
    return settled_ || residual() <= problem_.f_tolerance.value_or(0);
  }

  void find_next(std::vector<double>& next) override {
    if (n_ >= problem_.max_iterations) fail("no root was found within max_iterations; there may be none. It stopped");
    Eigen::Map<Vector> point(next.data(), size_);
    if (problem_.bracket) {
      next[0] = safeguarded_point();
    } else {
      point -= newton_step();
      if (!point.allFinite()) fail("the iteration diverges");
      refuse_leap(point);
    }
    const Vector move = (point - x()).cwiseAbs();
    last_move_ = move.maxCoeff();
    largest_move_ = std::max(largest_move_, last_move_);
    // Newton's method only creeps towards a multiple root, and at 0 no rounding ever stops it.
    const Vector zeroed = (point.array().abs() < 1e-6 * largest_move_).select(0, point);
    if (n_ >= 20 && has_default_tolerance() && zeroed != point && residual_at(zeroed) == 0) point = zeroed;
    settled_ = has_settled(move, point);
    look_at(next.data());
    if (!settled_ && residual() > problem_.f_tolerance.value_or(0)) refuse_cycle(point);
  }

  bool has_default_tolerance() const {
    return !problem_.f_tolerance && !problem_.x_tolerance && !problem_.relative_tolerance;
  }

  double residual_at(const Vector& point) {
    look_at(point.data());
    return residual();
  }

  bool has_settled(const Vector& move, const Vector& point) {
    const auto within = [&](double tolerance_fraction) {
      return (move.array() <= tolerance_fraction * point.array().abs()).all();
    };
    if (has_default_tolerance())
      return is_zero_to_rounding(point) || (within(1e-14) && is_in_a_dip(point, 1e-10 * point.cwiseAbs()));
    const bool is_small = move.maxCoeff() <= problem_.x_tolerance.value_or(-1) ||
                          (problem_.relative_tolerance && within(*problem_.relative_tolerance));
    return is_small && (is_zero_to_rounding(point) || is_in_a_dip(point, 16 * move + 1e-10 * point.cwiseAbs()));
  }

  bool is_zero_to_rounding(const Vector& point) {
    rounding_.evaluate({&n_, point.data()}, {});
    for (std::size_t i = 0; i < state_.size(); ++i) {
      const auto [value, radius] = rounding_.result(i);
      if (!(std::abs(value) <= radius && std::isfinite(radius))) return false;
    }
    return true;
  }

  /// A small step also comes of a pole or a jump. Only at a root is the residual larger a little way off.
  bool is_in_a_dip(const Vector& point, const Vector& reach) {
    const double here = residual_at(point);
    const bool rises = !(residual_at(point + reach) <= 2 * here) && !(residual_at(point - reach) <= 2 * here);
    if (rises || !problem_.bracket || bracket_.width() > 4 * reach[0]) return rises;
    look_at(state_.data());
    fail("no root: the sign changes by a jump or a pole");
  }

  /// The slope of a sine at 90 degrees is not quite 0, and would throw the next point out to 1e16.
  void refuse_leap(const Vector& point) {
    if ((point - x()).norm() < 1e12 * (1 + x().norm())) return;
    const Vector before = partials();
    residual_at(x().array() * (1 + 1e-9) + 1e-9);
    const double change = (partials() - before).norm();
    look_at(state_.data());
    if (change > 100 * before.norm()) fail("the derivative is zero, to rounding,");
  }

  Vector sparse_step(const MatrixEntries& entries) const {
    const std::vector<double> step =
        PivotedLu<double>(state_.size(), entries).solve({values_.begin(), values_.begin() + size_});
    if (!all_finite(step.data(), step.size())) fail("the Jacobian is singular (a zero derivative)");
    return Eigen::Map<const Vector>(step.data(), size_);
  }

  Vector newton_step() const {
    constexpr Eigen::Index max_dense_size = 40;
    if (!partials().allFinite()) fail("the derivative is not a finite number");
    MatrixEntries entries = problem_.pattern;
    for (std::size_t k = 0; k < entries.size(); ++k) entries[k].value = values_[state_.size() + k];
    if (size_ > max_dense_size) return sparse_step(entries);
    Matrix jacobian = Matrix::Zero(size_, size_);
    for (const auto& [row, column, value] : entries) jacobian(row, column) = value;
    // Scaling the rows and columns keeps a mixture of units from passing for a singular matrix.
    const Vector rows = jacobian.cwiseAbs().rowwise().maxCoeff().cwiseMax(1e-300).cwiseInverse();
    const Matrix scaled = rows.asDiagonal() * jacobian;
    const Vector columns = scaled.cwiseAbs().colwise().maxCoeff().cwiseMax(1e-300).cwiseInverse();
    const Eigen::FullPivLU<Matrix> lu(scaled * columns.asDiagonal());
    if (!lu.isInvertible())
      fail(size_ == 1 ? "the derivative is zero" : "the Jacobian is singular (a zero derivative)");
    if (size_ == 1) return f() / jacobian(0, 0);
    return columns.asDiagonal() * lu.solve(rows.asDiagonal() * f());
  }

  /// Newton's point if it is inside the bracket and gains enough, otherwise the middle.
  double safeguarded_point() {
    ((values_[0] < 0) == rises_ ? bracket_.low : bracket_.high) = state_[0];
    const double point = state_[0] - values_[0] / values_[1];
    const bool inside = (point > bracket_.low && point < bracket_.high) || (point == state_[0] && n_ > 0);
    const bool good = std::isfinite(values_[1]) && inside && std::abs(point - state_[0]) <= last_move_ / 2;
    return good ? point : (bracket_.low + bracket_.high) / 2;
  }

  void refuse_cycle(const Vector& point) {
    recent_.emplace_front(x());
    if (recent_.size() > 8) recent_.pop_back();
    for (std::size_t k = 0; k < recent_.size(); ++k) {
      if ((point - recent_[k]).cwiseAbs().maxCoeff() > 1e-12 * last_move_) continue;
      look_at(state_.data());
      if (last_move_ <= 1e-12 * point.cwiseAbs().maxCoeff()) fail("rounding keeps the tolerance from being met");
      fail(fmt::format("the iteration is caught in a cycle of {} points", k + 1));
    }
  }

  const RootProblem& problem_;
  Eigen::Index size_;
  Evaluator evaluate_;
  BallEvaluator rounding_;
  std::vector<double> values_;  ///< what the code gives, then a 0 for an equation that has no slope
  Interval bracket_;
  bool rises_ = true;
  double last_move_ = 0;
  double largest_move_ = 0;
  bool settled_ = false;
  std::deque<Vector> recent_;
};

}  // namespace

std::unique_ptr<Process> make_newton(const RootProblem& problem, const ProcessSetup& setup) {
  return std::make_unique<Newton>(problem, setup);
}

}  // namespace simrun::models
