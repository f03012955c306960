#include "ode/events/pulse_detection.hpp"

#include <algorithm>
#include <map>

#include "core/stop_check.hpp"
#include "expr/graph/math.hpp"
#include "ode/events/root_isolation.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/methods.hpp"
#include "ode/methods/repeating_stepper.hpp"

namespace simrun::ode {
namespace {

/// How far an exponent may rise above its values at the ends of a step, and by what factor a divisor may fall.
constexpr double exponent_margin = 3;
constexpr double divisor_margin = 4;
/// Below this, an exponential is 0.
constexpr double min_exponent = -700;
constexpr int max_repeats = 16;

Expr is_flat(const SharpTerm& term) {
  if (term.kind == SharpTerm::Kind::exponential) return literal(1, term.argument);
  if (term.kind == SharpTerm::Kind::rising) return term.visible_below * abs(term.argument) < 1;
  return term.visible_below < abs(term.argument);
}

/// Whether any term is flat at a point. It is the first test, and needs no bounds.
Kernel compile_flatness(const std::vector<SharpTerm>& terms) {
  Expr count = literal(0, terms.front().argument);
  for (const SharpTerm& term : terms) count += is_flat(term);
  return Kernel(in_order({&count, 1}), count.is_run_constant() ? Backend::interpreter : Backend::fastest);
}

/// The second test. Its buffer holds the radii of the time and of the states about a step's start, and then gets, for
/// each term, whether those leave room for a pulse.
struct SuspicionCode {
  SuspicionCode(const std::vector<SharpTerm>& terms, std::size_t state_count) {
    Graph& graph = terms.front().argument.graph();
    Exprs arguments;
    for (const SharpTerm& term : terms) arguments.push_back(term.argument);
    const Tape tape = graph.tape(arguments);
    states = variables_read(tape, state_buffer);
    const std::vector<std::uint32_t> branches = variables_read(tape, mode_buffer);
    branch_count = branches.empty() ? 0 : branches.back() + 1;
    Exprs inputs;
    for (std::size_t i = 0; i <= state_count; ++i) inputs.push_back(graph.variable(output_buffer, i));
    const Exprs radii = radii_of(arguments, {std::span(inputs).first(1), std::span(inputs).subspan(1)});
    std::vector<Assignment> assignments;
    assignments.reserve(terms.size());
    for (std::size_t k = 0; k < terms.size(); ++k)
      assignments.push_back(
          {static_cast<std::uint32_t>(inputs.size() + k), opposite(has_no_pulse_within(terms[k], radii[k]))});
    kernel = Kernel(assignments);
  }

  Kernel kernel{{}};
  std::vector<std::uint32_t> states;
  std::size_t branch_count = 0;
};

/// The values that an argument may take in a step that holds no pulse, given those at the step's ends.
Interval quiet_band(const SharpTerm& term, double first, double last) {
  if (term.kind == SharpTerm::Kind::exponential)
    return {-infinity, std::max({first + exponent_margin, last + exponent_margin, min_exponent})};
  if (term.kind == SharpTerm::Kind::rising) {
    const double edge = term.visible_below * std::max(std::abs(first), std::abs(last)) < 1 ? 1 : infinity;
    return {-edge, edge};
  }
  const double nearer = std::min({std::abs(first), std::abs(last), 1e300});
  if (!(nearer > term.visible_below)) return {-infinity, infinity};
  const double edge = term.kind == SharpTerm::Kind::sigmoid ? 1 : nearer / divisor_margin;
  return first > 0 ? Interval{edge, infinity} : Interval{-infinity, -edge};
}

/// A local maximum of `height` near u, by compass search.
template <class Height>
double climb(const Height& height, double u) {
  double best = height(u);
  for (double stride = 1e-9 * u; stride > 1e-12 * u;) {
    const double start = u;
    for (const double trial : {start + stride, start - stride}) {
      if (const double value = trial > 0 && trial < 1 ? height(trial) : -infinity; value > best) {
        best = value;
        u = trial;
        break;
      }
    }
    stride *= u != start ? 2 : 0.25;
  }
  return u;
}

class PulseDetector final : public RepeatingStepper {
 public:
  PulseDetector(std::unique_ptr<Stepper> inner, const StepperSetup& setup, const std::vector<SharpTerm>& terms)
      : RepeatingStepper(std::move(inner), setup),
        setup_(setup),
        terms_(terms),
        flatness_(setup.rhs.cache.get({&terms, 0}, [&] { return compile_flatness(terms); }), setup.parameters),
        buffer_(1 + setup.rhs.size() + terms.size()) {}

  void step(double limit) override {
    inner_->step(limit);
    for (int repeats = 0; const std::optional<double> peak = first_hidden_peak(); ++repeats) {
      check_for_stop();
      // A peak that is found again and again just short of the end would otherwise never be passed.
      const double start = inner_->last_step().start_time;
      const double end = repeats < max_repeats ? *peak : (start + *peak) / 2;
      rewind(std::abs(end - start));
      step_again(end);
    }
    step_ = inner_->last_step();
  }

  LaneStepper* prepare_lane(LaneRequest& request) override { return inner_->prepare_lane(request); }

  void note_lane_steps() override {
    inner_->note_lane_steps();
    step_ = inner_->last_step();
  }

  bool reinitialize() override {
    flatness_.set_parameters(setup_.parameters);
    if (suspicion_) suspicion_->set_parameters(setup_.parameters);
    for (auto& [term, curve] : curves_) curve.reload_parameters();
    effort_ = {};
    return inner_->reinitialize();
  }

  const Interpolant& interpolant() override { return step_ = inner_->interpolant(); }

 private:
  /// For each term, 0 if the last step cannot have hidden a pulse of it.
  std::span<const double> suspects() {
    const Interpolant& step = inner_->last_step();
    double any_flat = 0;
    flatness_(&step.start_time, step.start, setup_.branches, &any_flat);
    if (any_flat == 0) return {};
    if (!suspicion_) {
      code_ = &setup_.rhs.cache.get({&terms_, 1}, [&] { return SuspicionCode(terms_, step.size); });
      suspicion_.emplace(code_->kernel, setup_.parameters);
    }
    buffer_[0] = std::abs(step.length());
    for (const std::uint32_t i : code_->states) {
      Interval range = inner_->rough_bounds(i);
      if (std::isinf(range.low)) range = inner_->interpolant().bounds(i, 0, 1);
      buffer_[1 + i] = std::max(range.high - step.start[i], step.start[i] - range.low);
    }
    (*suspicion_)(&step.start_time, step.start, setup_.branches, buffer_.data());
    return std::span(buffer_).last(terms_.size());
  }

  GuardAlongStep& curve_of(std::size_t k) {
    if (!path_) path_.emplace(setup_.rhs.size(), code_->branch_count);
    auto found = curves_.find(k);
    if (found == curves_.end()) {
      const GuardKernel& code = setup_.rhs.cache.get({&terms_, 2 + k}, [&] { return GuardKernel(terms_[k].argument); });
      found = curves_.try_emplace(k, code, setup_.parameters, *path_).first;
    }
    for (const std::uint32_t i : found->second.code().branches) path_->branches[i] = setup_.branches[i];
    path_->step = &inner_->interpolant();
    return found->second;
  }

  std::optional<double> first_hidden_peak() {
    const std::span<const double> is_suspect = suspects();
    double first = 1;
    for (std::size_t k = 0; k < is_suspect.size(); ++k) {
      if (is_suspect[k] == 0) continue;
      GuardAlongStep& curve = curve_of(k);
      const Interval band = quiet_band(terms_[k], curve.at(0), curve.at(1));
      if (!(band.low > -infinity || band.high < infinity)) continue;
      const std::optional<Root> exit = first_crossing(curve, band, 0, 0, first, effort_);
      if (!exit) continue;
      const SharpTerm::Kind kind = terms_[k].kind;
      const auto height = [&](double u) {
        if (kind == SharpTerm::Kind::exponential) return curve.at(u);
        return kind == SharpTerm::Kind::rising ? std::abs(curve.at(u)) : -std::abs(curve.at(u));
      };
      first = std::min(first, climb(height, exit->theta));
    }
    const Interpolant& step = inner_->last_step();
    const double time = step.time_at(first);
    const auto is_near = [&](double end) { return std::abs(time - end) <= 256 * epsilon * std::abs(end); };
    return is_near(step.start_time) || is_near(step.end_time) ? std::nullopt : std::optional(time);
  }

  StepperSetup setup_;
  const std::vector<SharpTerm>& terms_;
  Evaluator flatness_;
  const SuspicionCode* code_ = nullptr;
  std::optional<Evaluator> suspicion_;
  std::vector<double> buffer_;
  std::optional<StepContext> path_;
  std::map<std::size_t, GuardAlongStep> curves_;
  SubdivisionBudget effort_;
};

}  // namespace

Expr has_no_pulse_within(const SharpTerm& term, Expr radius) {
  const Expr a = term.argument;
  if (term.kind == SharpTerm::Kind::exponential) return either(radius <= exponent_margin, a + radius < min_exponent);
  const Expr room = term.kind == SharpTerm::Kind::rising ? 1 - abs(a) : (1 - 1 / divisor_margin) * abs(a);
  return either(opposite(is_flat(term)), radius < room);
}

std::unique_ptr<Stepper> with_pulse_detection(std::unique_ptr<Stepper> stepper, const StepperSetup& setup) {
  if (setup.settings.method->kind != Method::Kind::adaptive || sharp_terms(setup.rhs).empty()) return stepper;
  return std::make_unique<PulseDetector>(std::move(stepper), setup, sharp_terms(setup.rhs));
}

}  // namespace simrun::ode
