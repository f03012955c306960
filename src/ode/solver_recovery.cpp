// How a run goes on where no step can: a transient too fast for the time to resolve, the edge of the equations'
// domain, a corner beyond a crossing, and the limit of a pile-up.

#include <algorithm>

#include "ode/events/sharp_terms.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"

namespace simrun::ode {
namespace {

struct StraightLine final : DenseOutputSource {
  explicit StraightLine(const Interpolant& line) { step_ = line; }
};

}  // namespace

/// True if the run can go on after all.
bool Solver::recover(const StepFailure& failure) {
  fetch_state();
  const bool resolves_time = std::abs(time_ - time_origin_) <= StepperSetup::origin_reach * std::abs(time_);
  if (!resolves_time && is_fast_transient()) {
    time_origin_ = time_;
  } else if (extrapolate_to_crossing(failure)) {
    return true;
  } else if (failure.cause != StepFailure::Cause::no_convergence && !domain_failure_ && has_derivatives_at(now()) &&
             mode_.compiled_mode().clamped_rhs().derivatives() != mode_.compiled_mode().rhs().derivatives()) {
    domain_failure_.emplace(failure, time_);
  } else {
    return false;
  }
  restart(0);
  return true;
}

/// True if the step has crossed, at `theta`, a switch of equations that can have an unmarked corner, and could be taken
/// again to end sooner.
bool Solver::may_have_corner_after(double theta) {
  const Interpolant& step = stepper_->last_step();
  const CompiledMode& mode = mode_.compiled_mode();
  const bool is_plain_graph = !system_.constraints && !external_.make_stepper && mode.rhs().code() == nullptr;
  const auto steers = [&](const Crossing& crossing) { return mode.steers_rhs(crossing.index); };
  if (settings_.method->kind != Method::Kind::adaptive || !is_plain_graph || std::ranges::none_of(crossings_, steers))
    return false;
  const bool is_well_inside =
      theta >= 1e-12 && theta <= 0.9 && !is_short(step) && !same_instant(step.start_time, step.time_at(theta));
  return is_well_inside && !mode_.detector().has_passed_breakpoints() && may_have_corners(mode.rhs());
}

/// Past a crossing a frozen branch can have a corner, as sqrt(w^2) has where w changes sign. If all the stages but the
/// first lie beyond it, they agree on the wrong formula, and only the defect shows that the part which is kept is
/// wrong.
bool Solver::has_defect_before(double theta) {
  if (!may_have_corner_after(theta)) return false;
  const Interpolant& dense = stepper_->interpolant();
  std::vector<double> middle(dense.size);
  dense.fill(theta / 2, middle.data());
  if (!has_derivatives_at(mode_.snapshot().moved_to(dense.time_at(theta / 2), middle.data()))) return false;
  for (std::size_t i = 0; i < middle.size(); ++i) {
    // Both are the change up to the crossing, at the rate that holds halfway there.
    const double by_slope = 32 * (dense.at(i, theta * 33 / 64) - dense.at(i, theta * 31 / 64));
    const double by_rate = theta * dense.length() * rates_[i];
    const double defect = std::abs(by_slope - by_rate);
    if (defect > 0.01 * std::abs(by_rate) && defect > error_bound(i, middle[i])) return true;
  }
  return false;
}

/// True unless a derivative is NaN for more than the error of the states.
bool Solver::has_derivatives_at(const StateView& at) {
  const Rhs& rhs = mode_.compiled_mode().rhs();
  rates_.resize(state_.size());
  unclamped_evaluators_.try_emplace(&mode_.compiled_mode(), rhs, parameters_, at.branches)
      .first->second.derivative(at.time, at.state, rates_.data());
  TolerantEvaluator(rhs.kernel().program(), parameters_).mend(at, rates_);
  return all_finite(rates_.data(), rates_.size());
}

/// Steps shorter than a rounding of the time can follow a fast transient, but would creep through a pole. At a pole,
/// rounding the time or the states changes the fastest derivative greatly.
bool Solver::is_fast_transient() {
  if (settings_.method->kind != Method::Kind::adaptive || delays_ != nullptr || state_.empty()) return false;
  std::vector<double> roundings(state_.size());
  std::ranges::transform(state_, roundings.begin(), [](double x) { return epsilon * std::abs(x); });
  const double time_rounding = epsilon * std::abs(time_);
  BallEvaluator rates(mode_.compiled_mode().rhs().kernel().program(), parameters_);
  rates.evaluate({&time_, state_.data(), mode_.snapshot().branches}, {&time_rounding, roundings.data()});
  const auto urgency = [&](std::size_t i) {
    return std::abs(rates.result(i).value) / (error_bound(i, state_[i]) + 1e-300);
  };
  std::size_t fastest = 0;
  for (std::size_t i = 1; i < state_.size(); ++i) fastest = urgency(i) > urgency(fastest) ? i : fastest;
  const auto [rate, radius] = rates.result(fastest);
  const double min_change = stepper_->absolute_tolerance(fastest) + 1e-9 * std::abs(state_[fastest]);
  return radius < 1e-6 * std::abs(rate) && 1e3 * time_rounding * std::abs(rate) > min_change;
}

/// A tank that drains as sqrt(h) has no equations past h = 0, so no step can show the crossing there. When steps fail,
/// the tangent is followed for as far as the last one tried to go, in case a crossing is that near.
bool Solver::extrapolate_to_crossing(const StepFailure& failure) {
  if (mode_.compiled_mode().watched().empty()) return false;
  const std::vector<double> start = state_;
  std::vector<double> end(start.size());
  const double length = std::max(std::abs(failure.step), 1e-9 * std::abs(time_));
  const double end_time = span_.earlier(limit_, time_ + span_.direction() * length);
  RhsEvaluator(mode_.compiled_mode().rhs(), parameters_, mode_.detector().path().branches.data())
      .derivative(time_, start.data(), end.data());
  for (std::size_t i = 0; i < end.size(); ++i) end[i] = start[i] + (end_time - time_) * end[i];
  if (end_time == time_ || !all_finite(end.data(), end.size())) return false;

  StraightLine line({time_, end_time, end.size(), start.data(), end.data()});
  if (delays_ != nullptr) delays_->record(line.last_step());
  mode_.detector().path().step = &line.last_step();
  const auto theta = mode_.detector().next_instant(mode_.compiled_mode().watched(), 0, 1, crossings_);
  if (crossings_.empty() || !theta) return false;
  const double time = line.last_step().time_at(*theta);
  if (time != time_)
    observer_.on_span({.first = at_state(start.data()),
                       .source = &line,
                       .to = *theta,
                       .end_time = time,
                       .starts_row = starts_row_,
                       .is_extrapolated = true});
  starts_row_ = false;
  time_ = time;
  line.last_step().fill(*theta, state_.data());
  handle_instant(*theta, length, nullptr);
  restart(0);
  return true;
}

void Solver::run_to_limit(std::size_t event, double limit) {
  if (limit != time_) {
    // Something else comes first, so the firings are simply followed.
    if (span_.before(span_.earlier(limit_, event_iteration_.next_time()), limit)) return;
    const std::vector<double> last = state_;
    event_iteration_.history(event).extrapolate(state_);
    for (const std::uint32_t i : nonnegative_) state_[i] = std::max(state_[i], 0.0);
    StraightLine shortcut({time_, limit, state_.size(), last.data(), state_.data()});
    if (delays_ != nullptr) delays_->record(shortcut.last_step());
    observer_.on_span(
        {.first = at_state(last.data()), .source = &shortcut, .end_time = limit, .is_extrapolated = true});
    time_ = limit;
    mode_.read_all();
  }
  mode_.forget_turns();
  event_iteration_.at_limit_of(event);
}

}  // namespace simrun::ode
