#include "ode/loops/events/loop_pulses.hpp"

#include <algorithm>
#include <set>

#include "core/stop_check.hpp"
#include "expr/eval/ball_arithmetic.hpp"
#include "expr/graph/math.hpp"
#include "ode/events/pulse_detection.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/loops/nonlocal_switches.hpp"
#include "ode/methods.hpp"
#include "ode/methods/repeating_stepper.hpp"

namespace simrun::ode {
namespace {

/// The screening loops also read the radii of the states, the delayed values and the sums, at the same addresses; and
/// the time, its radius and the signals' branches.
constexpr std::uint32_t radius_array = first_free_array;
constexpr std::uint32_t delayed_radius_array = radius_array + 1;
constexpr std::uint32_t sum_radius_array = radius_array + 2;
constexpr std::uint32_t clock_array = radius_array + 3;

/// Each takes a number in memory.
constexpr std::size_t max_searched_terms = 10'000'000;

/// Sharp terms are recognised as they are written.
Expr unfused(Expr value) {
  const Tape tape = tape_of(value);
  const auto split = [&](std::size_t i, const Operands& operands) {
    const auto [a, b, c] = operands;
    switch (tape.nodes[i].op) {
      case Op::multiply_add: return a * b + c;
      case Op::multiply_subtract: return a * b - c;
      case Op::subtract_product: return c - a * b;
      default: return rebuilt(tape.originals[i], operands);
    }
  };
  return rewrite(tape, split).front();
}

/// The bodies that have sharp terms. All the runs of a model share it.
struct CompiledPulses {
  /// A system whose states are a body's inputs, and one more whose derivative is the body.
  struct Body {
    AxisNumbers counts;  ///< 1 on an axis along which no sharp term varies
    std::vector<Access> inputs;
    std::unique_ptr<Rhs> rhs;
    std::size_t first_flag;
  };

  CompiledPulses(const ProjectedSystem& system, Graph& graph, const Exprs& signals)
      : functions(system.loops, system.loops.derivatives, graph, signals, Backend::interpreter) {
    for (std::size_t k = 0; k < functions.size(); ++k) {
      const bool is_added = add(system.loops, functions[k].counts, functions[k].inputs, functions[k].value);
      body_of_function.push_back(is_added ? std::optional(bodies.size() - 1) : std::nullopt);
    }
    std::vector<Loop> sums = system.loops.sums;
    if (has_nonlocal_triggers(system.loops)) std::ranges::copy(system.loops.event_sums, std::back_inserter(sums));
    const PointFunctions terms(system.loops, sums, graph, signals, Backend::interpreter);
    const std::size_t max_flags = flag_count + max_searched_terms;
    for (std::size_t k = 0; k < terms.size(); ++k)
      add(system.loops, terms[k].counts, terms[k].inputs, terms[k].value, max_flags);
    // Without range events, the small system's own solver looks after the signals.
    for (std::size_t k = 0; system.has_range_events && k < signals.size(); ++k)
      add(system.loops, {1, 1, 1, 1, 1, 1}, {}, signals[k]);
    const std::vector<std::uint32_t> branches = variables_read(graph.tape(signals), mode_buffer);
    branch_count = branches.empty() ? 0 : branches.back() + 1;
  }

  bool add(const LoopSystem& system, const AxisNumbers& counts, const std::vector<Access>& inputs, Expr value,
           std::size_t max_flags = SIZE_MAX) {
    Graph& graph = value.graph();
    value = unfused(value);
    Exprs derivatives;
    for (const Access& input : inputs)
      derivatives.push_back(graph.constant(is_moving_state(system, input) || is_nonlocal(system, input) ? 1 : 0));
    derivatives.push_back(value);
    Body body{{1, 1, 1, 1, 1, 1}, inputs, std::make_unique<Rhs>(graph, derivatives), flag_count};
    std::vector<SharpTerm> terms = sharp_terms(*body.rhs);
    std::erase_if(terms, [&](const SharpTerm& term) {
      return !inputs.empty() && variables_read(tape_of(term.argument), state_buffer).empty();
    });
    if (terms.empty()) return false;
    Loop loop = screen(system, body, terms);
    for (const Access& input : loop.inputs) {
      for (std::size_t axis = 0; axis < max_axes; ++axis) {
        if (input.strides[axis] != 0) body.counts[axis] = counts[axis];
      }
    }
    const auto count = static_cast<std::size_t>(point_count(body.counts));
    if (flag_count + count > max_flags) {
      is_complete = false;
      return false;
    }
    loop.counts = body.counts;
    loop.outputs = {{result_array, static_cast<std::int64_t>(body.first_flag), dense_strides(body.counts)}};
    screens.emplace_back(std::move(loop));
    flag_count += count;
    bodies.push_back(std::move(body));
    return true;
  }

  /// The inputs and the value of a loop in the model's graph, which gives 1 for a point that must be searched.
  Loop screen(const LoopSystem& system, const Body& body, const std::vector<SharpTerm>& terms) {
    Graph& graph = terms.front().argument.graph();
    Loop loop{};
    Exprs arguments;
    for (const SharpTerm& term : terms) arguments.push_back(term.argument);
    const Tape tape = graph.tape(arguments);
    arguments = rewrite(tape, [&](std::size_t i, const Operands& operands) {
      if (tape.nodes[i].op != Op::variable) return rebuilt(tape.originals[i], operands);
      const auto [buffer, index] = tape.nodes[i].address();
      if (buffer == state_buffer) return loop.read(graph, body.inputs[index]);
      return loop.read(graph, {clock_array, buffer == time_buffer ? 0 : 2 + std::int64_t{index}});
    });
    Exprs radii;
    for (Access input : std::vector(loop.inputs)) {
      if (is_moving_state(system, input)) {
        bounded.insert(&system.array_of(address_of(input, {})));
        input.buffer = radius_array;
        radii.push_back(loop.read(graph, input));
      } else if (is_nonlocal(system, input)) {
        reads_nonlocal = true;
        input.buffer = input.buffer == sum_array ? sum_radius_array : delayed_radius_array;
        radii.push_back(loop.read(graph, input));
      } else {
        const bool is_time = input.buffer == clock_array && input.offset == 0;
        radii.push_back(is_time ? loop.read(graph, {clock_array, 1}) : graph.constant(0));
      }
    }
    radii = radii_of(arguments, {radii});
    Expr flag = graph.constant(0);
    for (std::size_t k = 0; k < terms.size(); ++k)
      flag += opposite(has_no_pulse_within({terms[k].kind, arguments[k], terms[k].visible_below}, radii[k]));
    loop.values = {flag};
    return loop;
  }

  PointFunctions functions;
  std::vector<Body> bodies;
  std::vector<std::optional<std::size_t>> body_of_function;
  std::deque<CompiledLoop> screens;
  std::set<const LoopSystem::Array*> bounded;  ///< whose radii they read
  std::size_t flag_count = 0;
  std::size_t branch_count = 0;
  bool reads_nonlocal = false;  ///< a sharp term reads a long sum or a delayed value
  bool is_complete = true;
};

/// Plays one given step to a pulse detector, and notes where that wants it to end instead.
class GivenStep final : public Stepper {
 public:
  void give(const Interpolant& step) {
    step_ = step;
    peak = infinity;
  }
  /// The step that is taken again has no length, so nothing more is found in it.
  void start(double /*t*/, const double* /*state*/, double /*step_size*/) override {
    step_ = {step_.start_time, step_.start_time, step_.size, step_.start, step_.start};
  }
  void step(double limit) override { peak = step_.length() == 0 ? limit : infinity; }
  double step_size() const override { return 0; }

  double peak = infinity;
};

class LoopPulseSearch final : public PulseSearch {
 public:
  LoopPulseSearch(const CompiledPulses& code, const StepperSetup& small, LoopRhs& rhs)
      : code_(code),
        small_(small),
        rhs_(rhs),
        screens_(code.screens, true),
        radii_(code.bounded.empty() ? 0 : rhs.size()),
        delayed_radii_(code.reads_nonlocal && !rhs.system().earlier.empty() ? rhs.system().branch_start : 0),
        sum_radii_(code.reads_nonlocal ? rhs.system().sum_size : 0),
        clock_(2 + code.branch_count),
        flags_(code.flag_count) {
    for (const CompiledPulses::Body& body : code.bodies) {
      auto given = std::make_unique<GivenStep>();
      given_.push_back(given.get());
      detectors_.push_back(with_pulse_detection(
          std::move(given),
          {small.system, *body.rhs, small.parameters, small.branches, small.settings, small.span, own_stats_}));
    }
  }

  bool is_complete() const override { return code_.is_complete; }

  double first_peak(Stepper& method) override {
    screen(method);
    const double direction = small_.span.direction();
    double first = infinity;
    for (std::size_t b = 0; b < code_.bodies.size(); ++b) {
      const CompiledPulses::Body& body = code_.bodies[b];
      const auto flags = std::span(flags_).subspan(body.first_flag, static_cast<std::size_t>(point_count(body.counts)));
      if (std::ranges::all_of(flags, [](double flag) { return flag == 0; })) continue;
      auto flag = flags.begin();
      for_each_point(body.counts, [&](const AxisNumbers& point) {
        if (*flag++ == 0) return;
        const double peak = peak_in(b, inputs_along(method.interpolant(), body, point, first));
        if (peak != infinity && (first == infinity || direction * peak < direction * first)) first = peak;
      });
    }
    return first;
  }

  double first_peak(PiecewiseState& state, std::span<const std::uint32_t> rows, double end) override {
    double first = infinity;
    for (const std::uint32_t row : rows) {
      const LoopPoint point = code_.functions.find(row);
      if (const std::optional<std::size_t> b = code_.body_of_function[point.function])
        first = std::min(first, peak_in(*b, state.along(code_.bodies[*b].inputs, point.at, bundle_, end, 1)));
    }
    return first;
  }

 private:
  /// Puts the delayed values of the step's start in the table buffer, and returns the sums there.
  const double* bound_nonlocal_inputs(const Interpolant& step) {
    const Interpolant& curves = nonlocal_.fit(step);
    const auto radius = [&](std::size_t i) {
      const Interval range = curves.bounds(i, 0, 1);
      return std::max(range.high - curves.start[i], curves.start[i] - range.low);
    };
    for (std::size_t i = 0; i < sum_radii_.size(); ++i) sum_radii_[i] = radius(i);
    for (std::size_t i = sum_radii_.size(), at = nonlocal_.first_delayed(); at < delayed_radii_.size(); ++i, ++at) {
      delayed_radii_[at] = radius(i);
      rhs_.tables()[at] = curves.start[i];
    }
    return curves.start;
  }

  void screen(Stepper& method) {
    const double* const sums = code_.reads_nonlocal ? bound_nonlocal_inputs(method.interpolant()) : nullptr;
    const Interpolant step = method.last_step();
    for (const LoopSystem::Array* array : code_.bounded) {
      const Interpolant* const dense =
          std::isinf(method.rough_bounds(array->start).low) ? &method.interpolant() : nullptr;
      for (std::size_t i = array->start, end = i + array->size(); i < end; ++i) {
        const Interval range = dense != nullptr ? dense->bounds(i, 0, 1) : method.rough_bounds(i);
        radii_[i] = std::max(range.high - step.start[i], step.start[i] - range.low);
      }
    }
    clock_[0] = step.start_time;
    clock_[1] = std::abs(step.length());
    std::copy_n(small_.branches, code_.branch_count, clock_.begin() + 2);
    // No loop writes the states or the sums.
    const std::array<double*, clock_array + 1> buffers{nullptr,
                                                       const_cast<double*>(step.start),
                                                       rhs_.tables(),
                                                       const_cast<double*>(sums),
                                                       flags_.data(),
                                                       radii_.data(),
                                                       delayed_radii_.data(),
                                                       sum_radii_.data(),
                                                       clock_.data()};
    screens_(buffers, small_.parameters);
  }

  /// Only as far as `peak`, if one is known, since the step will end there.
  const Interpolant& inputs_along(const Interpolant& step, const CompiledPulses::Body& body, const AxisNumbers& point,
                                  double peak) {
    bundle_.reset(body.inputs.size() + 1, step.start_time, peak != infinity ? peak : step.end_time);
    for (std::size_t k = 0; k < body.inputs.size(); ++k) {
      if (body.inputs[k].buffer == state_array) {
        bundle_.set(k, StateCurve::of(step, address_of(body.inputs[k], point)));
      } else if (code_.reads_nonlocal && is_nonlocal(rhs_.system(), body.inputs[k])) {
        bundle_.set(k, nonlocal_.of(body.inputs[k], point));
      } else {
        bundle_.set(k, read_input(rhs_, body.inputs[k], point, step.start));
      }
    }
    return bundle_.interpolant();
  }

  double peak_in(std::size_t body, const Interpolant& inputs) {
    if (inputs.length() == 0) return infinity;
    given_[body]->give(inputs);
    detectors_[body]->step(inputs.end_time);
    return given_[body]->peak;
  }

  const CompiledPulses& code_;
  StepperSetup small_;
  LoopRhs& rhs_;
  LoopRunner screens_;
  std::vector<double> radii_;
  std::vector<double> delayed_radii_;
  std::vector<double> sum_radii_;
  NonlocalCurves nonlocal_{rhs_};
  std::vector<double> clock_;
  std::vector<double> flags_;
  Stats own_stats_;
  std::vector<GivenStep*> given_;
  std::vector<std::unique_ptr<Stepper>> detectors_;
  CurveBundle bundle_;
};

class PulseSearchingStepper final : public RepeatingStepper {
 public:
  PulseSearchingStepper(std::unique_ptr<Stepper> inner, const StepperSetup& setup, PulseSearch& pulses)
      : RepeatingStepper(std::move(inner), setup), pulses_(pulses) {}

  void step(double limit) override {
    try {
      inner_->step(limit);
      for (int repeats = 0;; ++repeats) {
        const double peak = pulses_.first_peak(*inner_);
        if (peak == infinity) break;
        check_for_stop();
        const double start = inner_->last_step().start_time;
        const double end = PulseSearch::next_end(start, peak, repeats);
        rewind(std::abs(end - start));
        step_again(end);
      }
    } catch (const StepFailure&) {
      step_ = inner_->last_step();
      throw;
    }
    step_ = inner_->last_step();
  }

  const Interpolant& interpolant() override { return step_ = inner_->interpolant(); }

 private:
  PulseSearch& pulses_;
};

}  // namespace

std::unique_ptr<PulseSearch> PulseSearch::make(const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs) {
  if (small.settings.method->kind != Method::Kind::adaptive) return nullptr;
  const CompiledPulses& code = system.loops.cache.get({&small.rhs, 0}, [&] {
    Graph& graph = small.rhs.cache.graph();
    const auto lock = graph.lock();
    return CompiledPulses(system, graph, frozen_signals(system, small.rhs));
  });
  return code.bodies.empty() && code.is_complete ? nullptr : std::make_unique<LoopPulseSearch>(code, small, rhs);
}

std::unique_ptr<Stepper> with_pulse_search(std::unique_ptr<Stepper> stepper, const StepperSetup& setup,
                                           PulseSearch& pulses) {
  return std::make_unique<PulseSearchingStepper>(std::move(stepper), setup, pulses);
}

}  // namespace simrun::ode
