#include "ode/methods/adaptive_stepper.hpp"

#include "core/diagnostic.hpp"
#include "ode/methods/starting_step.hpp"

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

double AdaptiveStepper::first_step_size(double t) {
  double* const rate = probe_.data();
  rhs_.derivative(t, step_.start, rate);
  if (!all_finite(rate, n_)) throw StepFailure(StepFailure::Cause::not_finite, 0);
  setup_.stats.evaluations += 2;
  const StartingStep::Start<double> at{
      t, step_.start, rate, work(offsets_.atol), *work(offsets_.rtol), StartingStep::guess_for(setup_.span)};
  return StartingStep(n_, error_order_, setup_.span.direction()).length(rhs_, at, work(offsets_.weights), rate + n_);
}

void AdaptiveStepper::open_step(double limit) {
  const double t = step_.end_time;
  std::copy_n(work(offsets_.end), n_, work(offsets_.start));
  *work(offsets_.t) = t;
  if (tolerances_->observe(step_.start)) load_tolerances();
  if (sizer_.size() == 0) sizer_.restart(first_step_size(t));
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
  for (bool is_revised = false;;) {
    ++attempts_;
    const double error = all_finite(step_.end, n_) ? *work(offsets_.squared_error) : not_a_number;
    if (error <= 1 && !is_revised && tolerances_->revises_scales(trial(), step_.start, step_.end)) {
      is_revised = true;
      open_attempt();
      attempt();
      continue;
    }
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
