#include "ode/multirate/multirate_stepper.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/time_grid.hpp"
#include "ode/delays/delay_lines.hpp"
#include "ode/methods.hpp"
#include "ode/methods/repeating_stepper.hpp"
#include "ode/multirate/crossing_queue.hpp"

namespace simrun::ode {
namespace {

/// A correction on less of the step than lies after this is ill-conditioned, and would save little.
constexpr double latest_theta = 0.875;
/// Short steps make each correction cheap, so steps shrink until their corrections cost about this many whole steps.
constexpr double wanted_cost = 2;

bool is_before(double time, double later) { return time < later && !same_instant(time, later); }

bool guards_read_delays(const CompiledMode& mode) {
  return std::ranges::any_of(mode.watched(), [&](std::size_t i) {
    return std::ranges::count(mode.switches()[i].code.kernel.program().code, Op::delay_lookup, &Node::op) > 0;
  });
}

class MultirateStepper final : public RepeatingStepper {
 public:
  MultirateStepper(std::unique_ptr<Stepper> inner, const StepperSetup& setup, const CompiledMode& mode,
                   ZeroCrossingDetector& detector, PartHandler on_part)
      : RepeatingStepper(std::move(inner), setup),
        setup_(setup),
        mode_(mode),
        detector_(detector),
        delays_(DelayLines::of(setup.system, setup.parameters)),
        on_part_(std::move(on_part)) {}

  void start(double t, const double* state, double step_size) override {
    RepeatingStepper::start(t, state, step_size);
    is_own_step_ = false;
    if (delays_ != nullptr) delays_->leave_corners_to_stepper();
  }

  void step(double limit) override {
    resume();
    const double t = step_.end_time;
    const bool may_correct = wait_ == 0;
    if (!may_correct) --wait_;
    if (delays_ != nullptr) limit = limit_for_delays(t, limit, may_correct);
    inner_->step(limit);
    step_ = inner_->last_step();
    arrivals_.clear();
    if (delays_ != nullptr) list_arrivals(step_.end_time);
    const bool is_busy = std::exchange(was_busy_, false) || detector_.exit_count() > 1;
    if (!arrivals_.empty() || (may_correct && is_busy && is_correctable())) correct();
  }

  const Interpolant& interpolant() override { return is_own_step_ ? step_ : step_ = inner_->interpolant(); }
  Interval rough_bounds(std::size_t i) const override {
    return is_own_step_ ? Interval{-infinity, infinity} : inner_->rough_bounds(i);
  }
  double step_size() const override { return std::min(inner_->step_size(), is_own_step_ ? longest_ : infinity); }

 private:
  /// What corrections need. Most runs never make it.
  struct Workspace {
    StepCorrector corrector;
    CrossingQueue crossings;
  };

  /// The inner stepper starts afresh after a step that is not the one it took, and at the arrival of a corner.
  void resume() {
    const double t = step_.end_time;
    const bool is_at_arrival = delays_ != nullptr && !is_before(t, delays_->next_corner());
    if (!is_own_step_ && !is_at_arrival) return;
    state_.assign(step_.end, step_.end + setup_.rhs.size());
    if (is_at_arrival) delays_->pass_arrivals(t);
    start(t, state_.data(), step_size());
    if (delays_ != nullptr) delays_->resume(t, state_.data(), false);
  }

  /// A step that is to be corrected must not read itself. Any other ends at the next arrival.
  double limit_for_delays(double t, double limit, bool may_correct) {
    arrivals_.clear();
    if (may_correct) list_arrivals(std::min(limit, t + std::min(step_size(), delays_->shortest_lag())));
    const double end = arrivals_.size() > 1 ? t + delays_->shortest_lag() : delays_->next_corner();
    return is_before(end, limit) ? end : limit;
  }

  void list_arrivals(double end) {
    for (std::size_t line = 0; line < delays_->line_count(); ++line) list_arrival(line, end);
  }

  void list_arrival(std::size_t line, double end) {
    if (is_before(delays_->arrival(line), end)) arrivals_.emplace(delays_->arrival(line), line);
  }

  double next_arrival_theta() const {
    return arrivals_.empty() ? infinity : step_.fraction_at(arrivals_.begin()->first);
  }

  bool is_correctable() const {
    const bool reads_itself =
        delays_ != nullptr && is_before(step_.start_time + delays_->shortest_lag(), step_.end_time);
    return !reads_itself && std::abs(step_.length()) > 1e8 * epsilon * std::abs(step_.end_time);
  }

  Workspace& workspace() {
    if (!workspace_) {
      const bool has_simple_switches = mode_.sliding().surfaces().empty() && &setup_.rhs == &mode_.rhs();
      workspace_ =
          std::make_unique<Workspace>(Workspace{{setup_, *inner_}, {mode_, detector_, setup_, has_simple_switches}});
    }
    return *workspace_;
  }

  void correct() {
    auto& [corrector, crossings] = workspace();
    if (!crossings.begins_simply(inner_->interpolant()) && arrivals_.empty()) {
      if (!crossings.selected().empty()) back_off();
      return;
    }
    corrector.polynomials().assign(inner_->interpolant());
    step_ = corrector.polynomials().step();
    is_own_step_ = true;
    crossings.fill(step_);
    from_ = 0;
    cost_ = 0;
    std::size_t passed = 0;
    const auto next_theta = [&] { return std::min(workspace().crossings.next_theta(), next_arrival_theta()); };
    while (next_theta() < latest_theta && pass_next()) ++passed;

    const bool is_blocked = next_theta() < latest_theta;
    was_busy_ = passed > 1;
    if (passed > 2) failures_ = 0;
    if (passed <= 2 && is_blocked) back_off();
    longest_ = std::abs(step_.length()) * (is_blocked ? 0.5 : std::clamp(wanted_cost / (cost_ + 1e-3), 0.25, 2.0));
    give_rest(is_blocked);
  }

  /// Each failure in a row doubles the wait for the next try, so that a system which does not gain loses little.
  void back_off() {
    constexpr unsigned free_failures = 3;
    failures_ = std::min(failures_ + 1, free_failures + 8);
    wait_ = failures_ > free_failures ? 1U << (failures_ - free_failures) : 0;
  }

  bool pass_next() {
    const double crossing = workspace().crossings.next_theta();
    const double arrival = next_arrival_theta();
    // What happens at one instant with something else is for the solver to put in order.
    if (!is_correctable() || std::abs(crossing - arrival) < 1e-6 || crossing < from_ + 1e-9) return false;
    return crossing < arrival ? pass_crossings() : pass_arrivals();
  }

  bool pass_crossings() {
    CrossingQueue& crossings = workspace().crossings;
    if (!crossings.select_next()) return false;
    inputs_.clear();
    for (const Crossing& crossing : crossings.selected())
      inputs_.push_back({Dependencies::Input::Kind::branch, crossing.index});
    const double theta = crossings.selected_theta();
    const auto set = [&](bool on) { crossings.set_selected(on); };
    if (!workspace().corrector.prepare(theta, inputs_, set, crossings.rests())) return false;
    on_part_(from_, theta, crossings.selected());
    workspace().corrector.apply();
    crossings.pass_selected();
    // An empty part shows the solver the states that are now exactly at rest.
    if (!crossings.rests().empty()) on_part_(theta, theta, {});
    follow_correction(theta, step_.time_at(theta), 1);
    return true;
  }

  bool pass_arrivals() {
    const double time = arrivals_.begin()->first;
    const double theta = next_arrival_theta();
    inputs_.clear();
    std::vector<std::size_t> lines;
    auto later = arrivals_.begin();
    for (; later != arrivals_.end() && same_instant(later->first, time); ++later) {
      lines.push_back(later->second);
      for (const std::uint32_t handle : delays_->handles(later->second))
        inputs_.push_back({Dependencies::Input::Kind::parameter, handle});
    }
    const auto set = [&](bool on) { on ? delays_->try_arrivals(lines, time) : delays_->undo_arrivals(); };
    if (!workspace().corrector.prepare(theta, inputs_, set)) return false;
    on_part_(from_, theta, {});
    const int derivative = delays_->cross_arrivals(lines, time);
    arrivals_.erase(arrivals_.begin(), later);
    for (const std::size_t line : lines) list_arrival(line, step_.end_time);
    workspace().corrector.apply();
    follow_correction(theta, time, derivative + 1);
    return true;
  }

  /// `derivative` is the lowest that jumps in a state whose equation changed.
  void follow_correction(double theta, double time, int derivative) {
    auto& [corrector, crossings] = workspace();
    const std::vector<StepCorrector::Change>& changes = corrector.changes();
    crossings.update(theta, changes);
    for (std::size_t k = 0; delays_ != nullptr && k < changes.size(); ++k)
      delays_->amend(changes[k].state, step_, time, derivative + changes[k].distance);
    cost_ += corrector.cost();
    from_ = theta;
  }

  /// The step that the solver sees ends at the next arrival. It also ends before a crossing that was only too late to
  /// pass, as the next step can pass that one.
  void give_rest(bool is_blocked) {
    auto& [corrector, crossings] = workspace();
    double to = std::min(1.0, next_arrival_theta());
    double end_time = arrivals_.empty() ? step_.end_time : arrivals_.begin()->first;
    if (const double halfway = (from_ + crossings.next_theta()) / 2;
        !is_blocked && from_ > 0 && crossings.next_theta() < to && halfway > from_ + 1e-6) {
      to = halfway;
      end_time = step_.time_at(to);
    }
    if (from_ == 0 && arrivals_.empty()) {
      is_own_step_ = false;
      step_ = inner_->interpolant();
      return;
    }
    corrector.polynomials().restrict_to(from_, to, end_time);
    step_ = corrector.polynomials().step();
  }

  StepperSetup setup_;
  const CompiledMode& mode_;
  ZeroCrossingDetector& detector_;
  DelayLines* delays_;  ///< null if there are none
  PartHandler on_part_;
  std::unique_ptr<Workspace> workspace_;

  bool is_own_step_ = false;  ///< the last step is not the inner stepper's
  double from_ = 0;           ///< the fraction of it that has been passed
  double cost_ = 0;           ///< of its corrections
  double longest_ = infinity;
  std::set<std::pair<double, std::size_t>> arrivals_;  ///< the time and the line of each that is inside the step
  std::vector<Dependencies::Input> inputs_;
  std::vector<double> state_;

  bool was_busy_ = false;
  unsigned failures_ = 0;
  unsigned wait_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> with_local_corrections(std::unique_ptr<Stepper> stepper, const StepperSetup& setup,
                                                const CompiledMode& mode, ZeroCrossingDetector& detector,
                                                PartHandler on_part) {
  const bool suits = setup.rhs.size() >= min_multirate_states && setup.rhs.code() == nullptr &&
                     setup.settings.method->kind == Method::Kind::adaptive && setup.settings.locate_events &&
                     !setup.system.constraints;
  if (!suits) return stepper;
  const DelayLines* const delays = DelayLines::of(setup.system, setup.parameters);
  const bool gains = delays != nullptr ? delays->follows_each_state() && !guards_read_delays(mode)
                                       : mode.watched().size() > 1 && mode.sliding().surfaces().empty();
  if (!gains) return stepper;
  return std::make_unique<MultirateStepper>(std::move(stepper), setup, mode, detector, std::move(on_part));
}

}  // namespace simrun::ode
