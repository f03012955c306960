#include <array>
#include <complex>

#include "ode/methods/implicit/interpolation_error.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

// Radau IIA with three stages (Hairer and Wanner, section IV.8). The inverse of its matrix has one real eigenvalue and
// a complex pair, so in the basis of its eigenvectors each Newton iteration is one real and one complex solve.
using Complex = std::complex<double>;
using StageRow = std::array<double, 3>;
constexpr double root6 = 2.449489742783178;
constexpr StageRow collocation{(4 - root6) / 10, (4 + root6) / 10, 1};
constexpr StageRow error_row{(-13 - 7 * root6) / 3, (-13 + 7 * root6) / 3, -1. / 3};
constexpr double real_eigenvalue = 3.637834252744496;
constexpr Complex complex_eigenvalue{2.6810828736277523, -3.050430199247411};
constexpr std::array<StageRow, 3> from_eigenbasis{{
    {0.09443876248897524, -0.14125529502095421, 0.03002919410514742},
    {0.25021312296533332, 0.20412935229379994, -0.38294211275726192},
    {1, 1, 0},
}};
constexpr std::array<StageRow, 3> to_eigenbasis{{
    {4.17871859155190428, 0.32768282076106237, 0.52337644549944951},
    {-4.17871859155190428, -0.32768282076106237, 0.47662355450055044},
    {0.50287263494578682, -2.57192694985560522, 0.59603920482822492},
}};

struct RadauLayout : AdaptiveLayout {
  std::size_t entry_count;
  std::size_t lu_count;
  std::size_t jacobian = layout.take(entry_count), lu = layout.take(lu_count), first_stage = layout.take(n);
  std::size_t stages = layout.take(3 * n);  ///< each stage's state, less the start
  std::size_t stage_rates = layout.take(3 * n), change = layout.take(3 * n), scratch = layout.take(3 * n);
  std::size_t dense = layout.take(2 * n), last_polynomial = layout.take(3 * n);
};

class Radau5 final : public AdaptiveStepper {
 public:
  explicit Radau5(const StepperSetup& setup)
      : AdaptiveStepper(setup, "radau5", 4, true),
        pattern_(setup.rhs.jacobian().pattern),
        linear_solver_(setup.rhs),
        at_{{n_}, setup.rhs.jacobian().entry_count(), linear_solver_.storage()},
        complex_lu_(linear_solver_.storage()),
        complex_change_(n_) {
    allocate(at_, 9, 30 * linear_solver_.work() + 80 * linear_solver_.entry_count());
    step_.dense = work(at_.dense);
    step_.dense_count = 2;
  }

  double spectral_radius() override { return power_iteration(pattern_, work(at_.jacobian)); }

 private:
  void begin_step(bool fresh) override {
    last_length_ = fresh ? 0 : step_.length();
    std::copy_n(work(at_.stages + 2 * n_), n_, work(at_.last_polynomial));
    std::copy_n(work(at_.dense), 2 * n_, work(at_.last_polynomial + n_));
    rhs_.derivative(*work(at_.t), step_.start, work(at_.first_stage));
    rhs_.jacobian(*work(at_.t), step_.start, work(at_.jacobian));
    ++setup_.stats.evaluations;
    ++setup_.stats.jacobians;
  }

  void attempt() override {
    const double h = *work(at_.h);
    *work(at_.squared_error) = infinity;
    linear_solver_.factor(real_eigenvalue / h, work(at_.jacobian), work(at_.lu), work(at_.scratch));
    linear_solver_.factor(complex_eigenvalue / h, work(at_.jacobian), complex_lu_.data(), complex_change_.data());
    guess_stages(h);
    if (linear_solver_.max_inverse_pivot(work(at_.lu)) > SymbolicLu::inverse_pivot_limit * std::abs(h) ||
        !solve_stages(h)) {
      last_length_ = 0;  // the guess may be to blame
      return;
    }
    const double* const z = work(at_.stages);
    for (std::size_t i = 0; i < n_; ++i) {
      const auto dense_at_node = [&](std::size_t s) {
        return (z[s * n_ + i] / collocation[s] - z[2 * n_ + i]) / (1 - collocation[s]);
      };
      work(at_.dense)[n_ + i] = (dense_at_node(1) - dense_at_node(0)) / (collocation[1] - collocation[0]);
      work(at_.dense)[i] = dense_at_node(0) - collocation[0] * step_.dense[n_ + i];
    }
    combine(n_, work(at_.first_stage), 1 / h, error_row, z, work(at_.change));
    linear_solver_.solve(work(at_.lu), work(at_.change));
    const double inside = interpolation_error<RhsEvaluator, double>(rhs_, at_, linear_solver_, 0.85, work(),
                                                                    step_.dense, 2, work(at_.lu), work(at_.scratch));
    *work(at_.squared_error) = max(mean_square<double>(n_, work(at_.change), work(at_.weights)), inside);
    ++setup_.stats.evaluations;
  }

  /// Extends the polynomial of the step before.
  void guess_stages(double h) {
    const double* const last = work(at_.last_polynomial);
    for (std::size_t s = 0; s < 3; ++s) {
      double* const z = work(at_.stages + s * n_);
      if (last_length_ == 0) {
        std::fill_n(z, n_, 0);
        continue;
      }
      const double u = 1 + collocation[s] * h / last_length_;
      combine(n_, nullptr, u - 1, StageRow{1, -u, -u * u}, last, z);
    }
  }

  bool solve_stages(double h) {
    const double accuracy =
        std::max(10 * epsilon / setup_.settings.rtol, std::min(0.03, std::sqrt(setup_.settings.rtol)));
    double last_size = 0;
    for (int iteration = 0; iteration < 8; ++iteration) {
      const double size = iterate(h);
      const double rate = iteration == 0 ? 0.5 : size / last_size;
      if (size <= 0.1 * accuracy || (rate < 1 && size * rate / (1 - rate) <= accuracy)) return true;
      if (!(rate < 1) || !std::isfinite(size)) return false;
      last_size = size;
    }
    return false;
  }

  /// One simplified Newton iteration. Returns the size of the correction, in tolerances.
  double iterate(double h) {
    double* const z = work(at_.stages);
    double* const change = work(at_.change);
    double* const rotated = work(at_.scratch);
    for (std::size_t s = 0; s < 3; ++s) {
      for (std::size_t i = 0; i < n_; ++i) work(at_.end)[i] = step_.start[i] + z[s * n_ + i];
      rhs_.derivative(*work(at_.t) + collocation[s] * h, step_.end, work(at_.stage_rates + s * n_));
    }
    setup_.stats.evaluations += 3;
    for (std::size_t s = 0; s < 3; ++s) {
      combine(n_, nullptr, 1, to_eigenbasis[s], work(at_.stage_rates), change + s * n_);
      combine(n_, nullptr, 1 / h, to_eigenbasis[s], z, rotated + s * n_);
    }
    for (std::size_t i = 0; i < n_; ++i) {
      change[i] -= real_eigenvalue * rotated[i];
      complex_change_[i] = Complex(change[n_ + i], change[2 * n_ + i]) -
                           complex_eigenvalue * Complex(rotated[n_ + i], rotated[2 * n_ + i]);
    }
    linear_solver_.solve(work(at_.lu), change);
    linear_solver_.solve(complex_lu_.data(), complex_change_.data());
    for (std::size_t i = 0; i < n_; ++i) {
      change[n_ + i] = complex_change_[i].real();
      change[2 * n_ + i] = complex_change_[i].imag();
    }
    for (std::size_t s = 0; s < 3; ++s) combine(n_, z + s * n_, 1, from_eigenbasis[s], change, z + s * n_);
    // The weights are those of the corrected end, since a state that starts at 0 may have no other scale.
    for (std::size_t i = 0; i < n_; ++i) work(at_.end)[i] = step_.start[i] + z[2 * n_ + i];
    error_weights<double>(n_, *work(at_.rtol), work(at_.atol), step_.start, step_.end, work(at_.weights));
    double sum = 0;
    for (std::size_t s = 0; s < 3; ++s) sum += mean_square<double>(n_, change + s * n_, work(at_.weights));
    return std::sqrt(sum / 3);
  }

  const SparsePattern& pattern_;
  IterationSolver linear_solver_;
  RadauLayout at_;
  std::vector<Complex> complex_lu_;
  std::vector<Complex> complex_change_;
  double last_length_ = 0;
};

}  // namespace

std::unique_ptr<AdaptiveStepper> make_radau5(const StepperSetup& setup) { return std::make_unique<Radau5>(setup); }

}  // namespace simrun::ode
