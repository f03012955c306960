#include "ode/methods/adaptive_stepper.hpp"

#include "core/diagnostic.hpp"
#include "core/math/elementary.hpp"

namespace simrun::ode {

AdaptiveStepper::AdaptiveStepper(const StepperSetup& setup, const std::string& name, int error_order, bool is_implicit)
    : setup_(setup),
      n_(setup.rhs.size()),
      rhs_(setup.rhs, setup.parameters, setup.branches),
      sizer_(error_order, setup.settings.max_step, setup.span.direction()),
      offsets_{n_},
      error_order_(error_order),
      is_implicit_(is_implicit),
      tolerances_(std::make_shared<AbsoluteTolerances>(setup)),
      steps_(setup.stats.steps_by_method[name]),
      probe_(3 * n_) {}

void AdaptiveStepper::allocate(const AdaptiveLayout& offsets, std::size_t evaluations, std::size_t operations) {
  constexpr std::size_t step_overhead = 300;
  constexpr std::size_t coded_operations_per_state = 30;
  const std::size_t evaluation =
      setup_.rhs.code() != nullptr ? coded_operations_per_state * n_ : setup_.rhs.tape().nodes.size();
  attempt_cost_ = static_cast<double>(step_overhead + evaluations * evaluation + operations);
  work_.resize(offsets.layout.size());
  kept_ = offsets.layout.kept();
  *work(offsets.rtol) = setup_.settings.rtol;
  step_.size = n_;
  step_.start = work(offsets.start);
  step_.end = work(offsets.end);
}

bool AdaptiveStepper::reinitialize() {
  rhs_.reload_parameters();
  sizer_ = {error_order_, setup_.settings.max_step, setup_.span.direction()};
  tolerances_->reset(setup_.parameters);
  attempts_ = 0;
  step_.set_times(0, 0, 0, 0);
  return has_lanes();
}

void AdaptiveStepper::start(double t, const double* state, double step_size) {
  std::copy_n(state, n_, work(offsets_.end));
  step_.end_time = t;
  step_.end_remainder = 0;
  sizer_.restart(step_size);
  load_tolerances();
  fresh_ = true;
  prepared_limit_.reset();
}

/// Hairer, Norsett and Wanner, section II.4.
double AdaptiveStepper::first_step_size(RhsEvaluator& rhs, double t, const double* x, const double* atol) {
  double* const weights = work(offsets_.weights);
  double* const rate = probe_.data();
  double* const ahead = rate + n_;
  double* const second_derivative = ahead + n_;
  const auto norm = [&](const double* values) { return std::sqrt(mean_square<double>(n_, values, weights)); };
  error_weights<double>(n_, *work(offsets_.rtol), atol, x, x, weights);
  // A state with no scale yet says nothing of the step.
  for (std::size_t i = 0; i < n_; ++i) weights[i] = x[i] == 0 && atol[i] == min_atol ? 0 : weights[i];
  const double guess = 1e-6 * std::min(1.0, std::abs(setup_.span.stop - setup_.span.start));
  rhs.derivative(t, x, rate);
  if (!all_finite(rate, n_)) throw StepFailure(StepFailure::Cause::not_finite, 0);
  const double state_norm = norm(x);
  const double rate_norm = norm(rate);
  const double probe = state_norm > 1e-5 && rate_norm > 1e-5 ? 0.01 * state_norm / rate_norm : guess;
  const double h = setup_.span.direction() * probe;
  for (std::size_t i = 0; i < n_; ++i) ahead[i] = x[i] + h * rate[i];
  rhs.derivative(t + h, ahead, second_derivative);
  setup_.stats.evaluations += 2;
  for (std::size_t i = 0; i < n_; ++i) second_derivative[i] = (second_derivative[i] - rate[i]) / h;
  const double size =
      std::min(100 * probe, elementary().pow(0.01 / std::max(rate_norm, norm(second_derivative)), 1.0 / error_order_));
  return std::max(size > 0 ? size : guess, 1000 * epsilon * std::abs(t));
}

void AdaptiveStepper::open_step(double limit) {
  const double t = step_.end_time;
  std::copy_n(work(offsets_.end), n_, work(offsets_.start));
  *work(offsets_.t) = t;
  if (tolerances_->observe(step_.start)) load_tolerances();
  if (sizer_.size() == 0) sizer_.restart(first_step_size(rhs_, t, step_.start, work(offsets_.atol)));
  begin_step(std::exchange(fresh_, false));

  origin_ = setup_.origin_at(t);
  from_ = (t - origin_) + (origin_ != 0 ? step_.end_remainder : 0);
  sizer_.begin_step(from_, limit - origin_);
  rejections_ = 0;
  open_attempt();
}

void AdaptiveStepper::open_attempt() {
  to_ = sizer_.next_end();
  *work(offsets_.h) = to_ - from_;
  if (!is_review_due()) return;
  review_tolerances();
  load_tolerances();
}

void AdaptiveStepper::step(double limit) {
  if (const std::optional<double> prepared = std::exchange(prepared_limit_, std::nullopt)) {
    if (*prepared != limit) throw Error(Error::Kind::misuse, "a step was prepared for another limit");
    conclude_attempt();
  } else {
    open_step(limit);
    attempt();
  }
  while (true) {
    ++attempts_;
    const double error = all_finite(step_.end, n_) ? *work(offsets_.squared_error) : not_a_number;
    const StepSizeController::Verdict verdict = sizer_.judge(error);
    if (verdict == StepSizeController::Verdict::accepted) {
      step_.set_times(origin_, from_, to_, limit);
      ++steps_;
      return;
    }
    ++setup_.stats.rejected;
    if (verdict == StepSizeController::Verdict::hopeless) {
      std::copy_n(work(offsets_.start), n_, work(offsets_.end));
      throw StepFailure(std::isfinite(error) ? StepFailure::Cause::vanishing_step : StepFailure::Cause::not_finite,
                        to_ - from_);
    }
    ++rejections_;
    open_attempt();
    attempt();
  }
}

double AdaptiveStepper::power_iteration(const SparsePattern& pattern, const double* jacobian) {
  constexpr int rounds = 8;
  const double* const weights = work(offsets_.weights);
  double* const vector = probe_.data();
  double* const image = vector + n_;
  for (std::size_t i = 0; i < n_; ++i)
    vector[i] = (1 + static_cast<double>(i * 7 % 11)) * (i % 2 == 0 ? 1 : -1) / weights[i];
  // The last two rounds are averaged, because a pair of complex eigenvalues makes the growth swing.
  double growth = 0;
  double last_growth = 0;
  for (int round = 0; round < rounds; ++round) {
    multiply(pattern, jacobian, vector, image);
    last_growth = std::exchange(growth, std::sqrt(mean_square<double>(n_, image, weights)));
    if (growth == 0) return 0;
    for (std::size_t i = 0; i < n_; ++i) vector[i] = image[i] / growth;
  }
  return std::sqrt(growth * last_growth);
}

}  // namespace simrun::ode
