#include "models/nbody/particles/particle_stepper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "ode/methods.hpp"

namespace simrun::models::particles {

bool uses_jacobian(const IntegratorSettings& settings) {
  const std::string& name = settings.method->name;
  if (name == "backward_euler") return settings.solve != "predictor";
  return name == "auto" || name == "rodas5p" || name == "radau5" || name == "bdf";
}

ParticleStepper::ParticleStepper(const World& world, ParticleRhs& rhs, const System& system,
                                 const IntegratorSettings& settings, std::vector<double> start)
    : world_(world),
      code_(rhs),
      system_(system),
      settings_(settings),
      may_split_(settings.method->kind == Method::Kind::fixed_step && uses_jacobian(settings)),
      may_go_back_(settings.method->kind == Method::Kind::adaptive || may_split_),
      saved_state_(std::move(start)),
      last_{world.span.start, world.span.start, saved_state_.size(), saved_state_.data(), saved_state_.data()} {
  if (may_split_ && settings.solve == "newton") rhs.serve_newton();
  if (settings.method->kind == Method::Kind::adaptive) {
    tunnelling_check_.emplace(world, rhs.force_ranges(), rhs.reflecting_walls());
    if (!tunnelling_check_->has_work()) tunnelling_check_.reset();
  }
}

void ParticleStepper::restart(double step_size) {
  method_.reset();
  rhs_ = std::make_unique<Rhs>(graph_, code_);
  method_ = settings_.method->make({system_, *rhs_, {}, nullptr, settings_, world_.span, stats_});
  method_->start(last_.end_time, last_.end, step_size);
}

void ParticleStepper::discard_attempt(double step_size) {
  for (auto& [name, count] : stats_.steps_by_method) count = steps_before_[name];
  ++stats_.rejected;
  method_->start(last_.end_time, last_.end, step_size);
}

bool ParticleStepper::halve_part(double limit) {
  const double t = last_.end_time;
  const TimeGrid clock(world_.span.start, world_.span.direction() * settings_.step);
  const double length = world_.span.earlier(limit, clock.at(clock.tick_at_or_before(t) + 1)) - t;
  if (std::abs(length) < settings_.step / 1000 || same_instant(t, t + length / 2)) return false;
  longest_part_ = std::abs(length) / 2;
  discard_attempt(0);
  code_.begin_step(last_.end);
  if (std::exchange(regrowths_, 0) > 0) restart(0);
  return true;
}

std::optional<double> ParticleStepper::attempt(double limit) {
  const double t = last_.end_time;
  const double step_size = method_->step_size();
  std::optional<StepFailure> failure;
  try {
    method_->step(limit);
  } catch (const StepFailure& thrown) {
    failure = thrown;
  }
  const bool is_outgrown = code_.has_outgrown_pattern();
  // Newton's method meets ever more pairs only when it is lost.
  const bool is_lost = is_outgrown ? ++regrowths_ > 3 : failure && failure->cause == StepFailure::Cause::no_convergence;
  if (may_split_ && is_lost && halve_part(limit)) return t + world_.span.direction() * longest_part_;
  if (is_outgrown) {
    discard_attempt(step_size);
    restart(step_size);
    return limit;
  }
  if (failure) {
    code_.end_step();
    fail_run(explain(*failure));
  }
  double fraction = tunnelling_check_ ? tunnelling_check_->safe_fraction(method_->interpolant()) : 1;
  if (code_.has_force_field() && settings_.method->kind == Method::Kind::adaptive)
    fraction = std::min(fraction, code_.safe_fraction(method_->interpolant()));
  if (fraction == 1) return std::nullopt;
  const double length = method_->last_step().length();
  // The shorter step is searched too, so a cut that is too mild costs little, and one that is too deep may recur.
  const double sooner = t + std::clamp(fraction, 0.05, 0.95) * length;
  discard_attempt(std::abs(length));
  if (same_instant(t, sooner)) {
    code_.end_step();
    fail_run(fmt::format("just after t = {} there is an encounter too brief to tell apart from that time",
                         rounded_text(t, 10)));
  }
  return sooner;
}

void ParticleStepper::step() {
  const auto is_part_way = [&] { return !method_->on_grid() && last_.end_time != world_.span.stop; };
  take_part();
  is_split_ = is_part_way();
  if (!is_split_) return;
  before_split_ = saved_state_;
  const Interpolant before{last_.start_time, last_.start_time, last_.size, before_split_.data(), before_split_.data()};
  try {
    while (is_part_way()) take_part();
  } catch (const Error&) {
    last_ = before;
    throw;
  }
  last_ = {before.start_time, last_.end_time, last_.size, before.start, last_.end};
}

void ParticleStepper::take_part() {
  if (may_go_back_ && last_.end != saved_state_.data()) {
    std::copy_n(last_.end, saved_state_.size(), saved_state_.begin());
    last_.end = saved_state_.data();
    steps_before_ = stats_.steps_by_method;
  }
  last_ = {last_.end_time, last_.end_time, last_.size, last_.end, last_.end};
  code_.begin_step(last_.end);
  if (!method_) {
    restart(0);
    if (!may_go_back_) {
      last_.start = last_.end = method_->last_step().end;
      saved_state_ = std::vector<double>();
    }
  }
  const TimeSpan& span = world_.span;
  std::optional<double> limit = span.stop;
  regrowths_ = 0;
  longest_part_ = 2 * longest_part_ < 0.9 * settings_.step ? 2 * longest_part_ : infinity;
  if (const double longest = tunnelling_check_ ? tunnelling_check_->longest_step() : longest_part_;
      std::isfinite(longest)) {
    const double furthest = last_.end_time + span.direction() * longest;
    if (!same_instant(furthest, span.stop) && !same_instant(furthest, last_.end_time))
      limit = span.earlier(span.stop, furthest);
  }
  while (limit) limit = attempt(*limit);
  code_.end_step();
  last_ = method_->last_step();
  ++stats_.steps;
}

std::string ParticleStepper::explain(const StepFailure& failure) {
  const std::string time = rounded_text(last_.end_time, 10);
  if (!code_.failure_reason().empty()) return fmt::format("just after t = {}, {}", time, code_.failure_reason());
  const std::optional<PairInteraction> interaction = code_.strongest_interaction(last_.end);
  const std::string where = interaction
                                ? fmt::format(", where {} and {} are {} m apart", world_.name_of(interaction->a),
                                              world_.name_of(interaction->b), rounded_text(norm(interaction->apart), 3))
                                : "";
  switch (failure.cause) {
    case StepFailure::Cause::no_convergence:
      return fmt::format("the implicit step from t = {} does not converge{}; try a shorter step", time, where);
    case StepFailure::Cause::vanishing_step:
      return fmt::format(
          "the step has shrunk to nothing at t = {}{}; if they meet at one point, give the force some softening or "
          "add a contact force, and if a contact is very stiff, soften it",
          time, where);
    default:
      return fmt::format("the motion is not finite just after t = {}{}; the step is probably too long for the forces",
                         time, where);
  }
}

}  // namespace simrun::models::particles
