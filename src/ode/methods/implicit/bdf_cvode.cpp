#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_spgmr.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/diagnostic.hpp"
#include "ode/methods/absolute_tolerances.hpp"
#include "ode/methods/implicit/bdf.hpp"
#include "ode/methods/implicit/cvode_vectors.hpp"
#include "ode/methods/implicit/iteration_matrix.hpp"
#include "ode/methods/implicit/newton_algebra.hpp"
#include "ode/methods/steppers.hpp"

#ifdef OPEN_MPI
#pragma weak ompi_mpi_comm_null  // `SUN_COMM_NULL`; MPI itself is not linked
#endif

namespace simrun::ode {
namespace {

constexpr std::size_t highest_order = 5;
constexpr std::size_t min_for_own_arithmetic = 1000;

void check(int flag) {
  if (flag < 0) fail_run("CVODE refused to start, with the flag " + std::to_string(flag));
}

/// SUNDIALS' CVODE, given the exact Jacobian and our own linear algebra.
class Bdf final : public CountedStepper {
 public:
  explicit Bdf(const StepperSetup& setup)
      : setup_(setup),
        n_(setup.rhs.size()),
        rhs_(setup.rhs, setup.parameters, setup.branches),
        algebra_(setup),
        tolerances_(setup),
        previous_(n_),
        dense_(highest_order * n_),
        steps_(setup.stats.steps_by_method["bdf"]) {
#if SUNDIALS_VERSION_MAJOR >= 7
    check(SUNContext_Create(SUN_COMM_NULL, &context_));
    SUNContext_ClearErrHandlers(context_);
#else
    check(SUNContext_Create(nullptr, &context_));
#endif
    state_ = N_VNew_Serial(static_cast<sunindextype>(n_), context_);
    if (n_ >= min_for_own_arithmetic) cvode_vectors::use_own_arithmetic(state_);
    scratch_ = N_VClone(state_);
    cvode_ = CVodeCreate(CV_BDF, context_);
    N_VConst(0, state_);
    check(CVodeInit(cvode_, derivative, setup.span.start, state_));
#if SUNDIALS_VERSION_MAJOR < 7
    CVodeSetErrFile(cvode_, nullptr);
#endif
    CVodeSetUserData(cvode_, this);
    CVodeSetMaxHnilWarns(cvode_, -1);
    check(CVodeWFtolerances(cvode_, weigh));
    if (std::isfinite(setup.settings.max_step)) CVodeSetMaxStep(cvode_, setup.settings.max_step);
    algebra_.needs_krylov() ? attach_krylov_solver() : attach_direct_solver();
    if (setup.settings.rtol >= loose_rtol) {
      // With an old Jacobian that is far too large, Newton's corrections are small before it has converged.
      CVodeSetLSetupFrequency(cvode_, 1);
      CVodeSetNonlinConvCoef(cvode_, 0.01);
    }
    step_.size = n_;
    step_.start = previous_.data();
    step_.end = data(state_);
    step_.dense = dense_.data();
  }

  Bdf(const Bdf&) = delete;
  Bdf& operator=(const Bdf&) = delete;

  ~Bdf() override {
    CVodeFree(&cvode_);
    if (algebra_.needs_krylov()) {
      SUNLinSolFree(solver_);
    } else {
      SUNLinSolFreeEmpty(solver_);
    }
    SUNMatFreeEmpty(matrix_);
    N_VDestroy(scratch_);
    N_VDestroy(state_);
    SUNContext_Free(&context_);
  }

  void start(double t, const double* state, double /*step_size*/) override {
    std::copy_n(state, n_, data(state_));
    step_.end_time = t;
    fresh_ = true;
  }

  void step(double limit) override {
    const double t = step_.end_time;
    std::copy_n(step_.end, n_, previous_.begin());
    step_.dense_count = 0;
    const double origin = setup_.origin_at(t);
    fresh_ = std::exchange(origin_, origin) != origin || fresh_;
    if (fresh_) elapsed_ = t - origin;
    const double from = elapsed_;
    // CVODE refuses to cover a few roundings of time, and the state cannot change much in them.
    has_dense_ = std::abs(limit - origin - from) <= 200 * epsilon * std::abs(from);
    if (has_dense_) fresh_ = true;
    elapsed_ = has_dense_ ? limit - origin : advance_with_review(t, limit);
    step_.set_times(origin, from, elapsed_, limit);
    ++steps_;
    algebra_.review();
  }

  /// Expands CVODE's polynomial about the end of the step, in v = 1 - u, and divides out v and u by turns.
  const Interpolant& interpolant() override {
    if (std::exchange(has_dense_, true)) return step_;
    int last_order = 0;
    CVodeGetLastOrder(cvode_, &last_order);
    const auto order = static_cast<std::size_t>(last_order);
    double factor = 1;
    for (std::size_t k = 1; k <= order; ++k) {
      factor *= -step_.length() / static_cast<double>(k);
      CVodeGetDky(cvode_, elapsed_, static_cast<int>(k), scratch_);
      for (std::size_t i = 0; i < n_; ++i) dense_[(k - 1) * n_ + i] = factor * data(scratch_)[i];
    }
    step_.dense_count = order - 1;
    for (std::size_t i = 0; i < n_; ++i) {
      std::array<double, highest_order> powers{};
      for (std::size_t k = 0; k < order; ++k) powers[k] = dense_[k * n_ + i];
      for (std::size_t k = 0; k < order; ++k) {
        // Dividing by u = 1 - v leaves the value at v = 1, and dividing by v leaves the constant.
        const bool by_u = k == 0 || k % 2 == 1;
        for (std::size_t j = order - 1; by_u && j > k; --j) powers[j - 1] += powers[j];
        for (std::size_t j = k + 1; by_u && j < order; ++j) powers[j] = -powers[j];
        if (k > 0) dense_[(k - 1) * n_ + i] = powers[k];
      }
    }
    return step_;
  }

  double step_size() const override {
    double size = 0;
    if (!fresh_) CVodeGetCurrentStep(cvode_, &size);
    return std::abs(size);
  }

  double absolute_tolerance(std::size_t i) const override { return tolerances_.values()[i]; }
  double work() const override { return algebra_.work() + 250 * static_cast<double>(steps_ * n_); }

 private:
  static double* data(N_Vector vector) { return N_VGetArrayPointer(vector); }

  /// CVODE weighs errors by the start of a step alone, so a state that leaves 0 needs a scale beforehand.
  double advance_with_review(double t, double limit) {
    if (tolerances_.are_constant()) return advance(elapsed_, limit - origin_);
    constexpr int max_retries = 50;  // enough to loosen an array from the least tolerance
    const double reach = std::isinf(limit) ? 1e-6 * std::max(1.0, std::abs(t)) : 1e-3 * std::abs(limit - t);
    const double h = setup_.span.direction() * (step_size() > 0 ? step_size() : reach);
    tolerances_.observe(previous_);
    if (fresh_ && std::ranges::count(tolerances_.values(), min_atol) > 0) {
      tolerances_.review_at_rest(t, h, previous_.data());
    } else if (const AbsoluteTolerances::StepAttempt trial{t, h, 0, true}; tolerances_.is_review_due(trial)) {
      tolerances_.review(trial, previous_.data(), previous_.data());
    }
    bool may_revise = true;
    for (int retries = 0;;) {
      try {
        const double reached = advance(elapsed_, limit - origin_);
        if (retries > 0 || !std::exchange(may_revise, false) ||
            !tolerances_.revises_scales({t, h, 0, true}, previous_.data(), step_.end))
          return reached;
        std::ranges::copy(previous_, data(state_));
        tolerances_.review_at_rest(t, h, previous_.data());
        fresh_ = true;
      } catch (const StepFailure&) {
        const std::vector<double> before(tolerances_.values().begin(), tolerances_.values().end());
        tolerances_.review_at_rest(t, h, previous_.data(), true);
        if (retries > 0 || std::ranges::equal(before, tolerances_.values())) tolerances_.loosen_at_rest();
        if (retries++ == max_retries || std::ranges::equal(before, tolerances_.values())) throw;
        fresh_ = true;
      }
    }
  }

  /// These times are counted from the origin.
  double advance(double t, double limit) {
    if (std::exchange(fresh_, false)) {
      check(CVodeReInit(cvode_, t, state_));
      CVodeSetMinStep(cvode_, 32 * epsilon * std::abs(t));
      rejected_ = 0;
    }
    const double direction = setup_.span.direction();
    CVodeSetStopTime(cvode_, std::isinf(limit) ? direction * 1e308 : limit);
    double reached = t;
    // CVODE scales its first step by the distance to this time.
    double horizon = std::isinf(limit) ? t + direction * (1 + std::abs(t)) : limit;
    if (origin_ != 0)
      horizon = setup_.span.earlier(horizon, t + direction * (epsilon * std::abs(origin_) + std::abs(t)));
    const int flag = CVode(cvode_, horizon, state_, &reached, CV_ONE_STEP);
    long rejected = 0;
    CVodeGetNumErrTestFails(cvode_, &rejected);
    setup_.stats.rejected += static_cast<std::uint64_t>(rejected - std::exchange(rejected_, rejected));
    if (flag >= 0 && !same_instant(t, reached) && cvode_vectors::is_finite(state_)) return reached;
    std::ranges::copy(previous_, data(state_));
    const bool not_finite = flag == CV_FIRST_RHSFUNC_ERR || flag == CV_REPTD_RHSFUNC_ERR ||
                            flag == CV_UNREC_RHSFUNC_ERR || flag == CV_RHSFUNC_FAIL;
    throw StepFailure(not_finite ? StepFailure::Cause::not_finite : StepFailure::Cause::vanishing_step,
                      direction * step_size());
  }

  /// CVODE gives GMRES the Jacobian's products by differences, which see the couplings that the pattern leaves out.
  /// On the left, the preconditioner would shrink the residual of a slow mode by the stiffness, and hide its error.
  void attach_krylov_solver() {
    constexpr int max_vectors = 30;
    solver_ = SUNLinSol_SPGMR(state_, SUN_PREC_RIGHT, max_vectors, context_);
    check(SUNLinSol_SPGMRSetMaxRestarts(solver_, 2));
    check(CVodeSetLinearSolver(cvode_, solver_, nullptr));
    const auto prepare = [](double t, N_Vector x, N_Vector, int, int* is_current, double scale, void* user) {
      return factor(t, x, nullptr, nullptr, 0, is_current, scale, user, nullptr, nullptr, nullptr);
    };
    const auto solve = [](double, N_Vector, N_Vector, N_Vector b, N_Vector x, double, double, int, void* user) {
      static_cast<Bdf*>(user)->algebra_.solve(data(b), data(x));
      return 0;
    };
    check(CVodeSetPreconditioner(cvode_, prepare, solve));
  }

  void attach_direct_solver() {
    matrix_ = SUNMatNewEmpty(context_);
    matrix_->ops->getid = [](SUNMatrix) { return SUNMATRIX_CUSTOM; };
    solver_ = SUNLinSolNewEmpty(context_);
    solver_->content = this;
    solver_->ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_DIRECT; };
    solver_->ops->solve = [](SUNLinearSolver solver, SUNMatrix, N_Vector x, N_Vector b, double) {
      static_cast<Bdf*>(solver->content)->algebra_.solve(data(b), data(x));
      return 0;
    };
    check(CVodeSetLinearSolver(cvode_, solver_, matrix_));
    check(CVodeSetLinSysFn(cvode_, factor));
  }

  static int weigh(N_Vector x, N_Vector weights, void* user) {
    const Bdf& self = *static_cast<Bdf*>(user);
    const std::span<const double> values(data(x), self.n_);
    const std::span<const double> atols = self.tolerances_.values();
    double* const out = data(weights);
    with_widest_lanes([&] {
      const double rtol = self.setup_.settings.rtol;
      for (std::size_t i = 0; i < values.size(); ++i) out[i] = 1 / (rtol * std::abs(values[i]) + atols[i]);
    });
    return 0;
  }

  /// CVODE takes a positive answer as a reason to try a shorter step.
  static int derivative(double t, N_Vector x, N_Vector rate, void* user) {
    Bdf& self = *static_cast<Bdf*>(user);
    self.rhs_.derivative(self.origin_ + t, data(x), data(rate));
    ++self.setup_.stats.evaluations;
    return cvode_vectors::is_finite(rate) ? 0 : 1;
  }

  /// CVODE's matrix is I - scale*J.
  static int factor(double t, N_Vector x, N_Vector /*slope*/, SUNMatrix /*matrix*/, int /*may_reuse*/, int* is_current,
                    double scale, void* user, N_Vector /*unused*/, N_Vector /*unused*/, N_Vector /*unused*/) {
    Bdf& self = *static_cast<Bdf*>(user);
    *is_current = 1;
    return self.algebra_.prepare(self.origin_ + t, data(x), scale) ? 0 : 1;
  }

  StepperSetup setup_;
  std::size_t n_;
  RhsEvaluator rhs_;
  NewtonAlgebra algebra_;
  AbsoluteTolerances tolerances_;
  std::vector<double> previous_;
  std::vector<double> dense_;
  std::uint64_t& steps_;
  double origin_ = 0;   ///< from which CVODE counts time
  double elapsed_ = 0;  ///< since then, at the end of the last step
  long rejected_ = 0;
  bool fresh_ = true;
  bool has_dense_ = false;

  SUNContext context_ = nullptr;
  N_Vector state_ = nullptr;
  N_Vector scratch_ = nullptr;
  SUNMatrix matrix_ = nullptr;
  SUNLinearSolver solver_ = nullptr;
  void* cvode_ = nullptr;
};

}  // namespace

bool has_bdf() { return true; }

std::unique_ptr<CountedStepper> make_counted_bdf(const StepperSetup& setup) { return std::make_unique<Bdf>(setup); }

std::unique_ptr<Stepper> make_bdf(const StepperSetup& setup) { return std::make_unique<Bdf>(setup); }

}  // namespace simrun::ode
