#include "ode/batch/ensemble_batch.hpp"
#include "ode/batch/quiet_steps.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// One step, in place. The time comes from the time grid's own formula, so that many steps can run without leaving the
/// compiled loop, and equations that do not read it cost nothing for it.
struct Scheme {
  template <class Equations, class Number>
  void operator()(Equations& rhs, Number* w) const {
    const Number t = time(w);
    std::copy_n(w + state, n, w + previous);
    take_stages(tableau, 0, tableau.stages, rhs, n, t, w[h], w + previous, w + stage_derivatives, w + stage);
    combine(n, w + previous, w[h], tableau.a[tableau.stages - 1], w + stage_derivatives, w + state);
    w[tick] = w[tick] + 1.0;
  }

  template <class Number>
  Number time(const Number* w) const {
    return (w[origin] + w[tick] * w[stride]) / w[scale];
  }

  const ButcherTableau& tableau;
  std::size_t n;
  WorkLayout layout{};
  std::size_t state = layout.take(n), previous = layout.take(n), h = layout.take();
  std::size_t tick = layout.take(), origin = layout.take(), stride = layout.take(), scale = layout.take();
  std::size_t stage_derivatives = layout.take_scratch(n * tableau.stages), stage = layout.take_scratch(n);
};

/// The same step, which is taken only if it is quiet, ends on finite values, and starts before a given tick. That tick
/// and the switches' bands take the place of the step's scratch, which traced code does not use.
struct QuietScheme {
  std::optional<Kernel> trace(const CompiledMode& mode) const {
    if (!can_test_quietness(mode)) return std::nullopt;
    Exprs before;
    for (std::size_t i = 0; i < std::max(step.layout.size(), size(mode)); ++i)
      before.push_back(mode.cache.graph().variable(output_buffer, i));
    Exprs after = before;
    RhsTracer rhs(mode.rhs());
    step(rhs, after.data());

    const std::size_t n = step.n;
    Exprs dense(step.tableau.order > 1 ? 2 * n : 0);
    const TracedStep traced{step.time(before.data()), step.time(after.data()), std::span(before).subspan(step.state, n),
                            std::span(after).subspan(step.state, n), dense};
    if (!dense.empty()) {
      Exprs end_derivative(n);
      rhs.derivative(traced.end_time, traced.end.data(), end_derivative.data());
      hermite_coefficients<Expr>(n, before[step.h], traced.start.data(), traced.end.data(),
                                 &after[step.stage_derivatives], end_derivative.data(), dense.data());
    }
    Expr sum = traced.end.front();
    for (const Expr value : traced.end.subspan(1)) sum += value;
    const Expr is_taken = (before[step.tick] < before[last_tick]) * (abs(sum) < infinity) *
                          is_quiet(mode, traced, std::span(before).subspan(bands));
    std::vector<Assignment> changes{{static_cast<std::uint32_t>(step.tick), before[step.tick] + is_taken}};
    for (std::size_t i = 0; i < n; ++i)
      changes.push_back({static_cast<std::uint32_t>(step.state + i), select(is_taken, traced.end[i], traced.start[i])});
    return Kernel(changes);
  }

  std::size_t size(const CompiledMode& mode) const { return in_whole_lanes(bands + 2 * mode.watched().size()); }

  const Scheme& step;
  std::size_t last_tick = step.layout.kept(), bands = last_tick + 1;
};

class FixedRungeKutta final : public FixedStepper {
 public:
  FixedRungeKutta(const StepperSetup& setup, const ButcherTableau& tableau)
      : FixedStepper(setup, tableau.name, tableau.order),
        setup_(setup),
        scheme_{tableau, n_},
        step_kernel_(setup, {&tableau, 0}, scheme_.layout, operation_count(tableau, setup.rhs), scheme_),
        work_(scheme_.layout.size()),
        checkpoint_(n_) {
    use_memory(work_.data() + scheme_.previous, work_.data() + scheme_.state);
  }

  std::size_t step_many(double limit, std::size_t max) override {
    const double available = std::min(static_cast<double>(max), clock().tick_at_or_before(limit) - tick());
    if (!on_grid() || available < 2 || overflows_ahead_) return 0;
    // The last step is left to `step`, which makes it land on the limit itself.
    const auto count = static_cast<std::size_t>(available) - 1;
    std::copy_n(state(), n_, checkpoint_.begin());
    run(clock().origin(), clock().stride(), clock().scale(), clock().step(), count);
    if (!all_finite(state(), n_)) {
      std::ranges::copy(checkpoint_, state());
      overflows_ahead_ = true;
      return 0;
    }
    stats_.evaluations += count * scheme_.tableau.stages;
    skip_ticks(count);
    return count;
  }

  bool prepare_quiet_steps(const QuietSteps& wanted, KernelCall& call) override {
    // The last step before the limit is left to `step`, as in `step_many`.
    const double count =
        std::min(static_cast<double>(wanted.max), clock().tick_at_or_before(wanted.limit) - tick() - 1);
    if (!on_grid() || count < 2 || !supports_batches()) return false;
    const QuietScheme quiet{scheme_};
    if (quiet_kernel_ == nullptr) {
      quiet_kernel_ = &setup_.rhs.cache.get({&scheme_.tableau, 1}, [&] { return quiet.trace(wanted.mode); });
      quiet_work_.resize(quiet.size(wanted.mode));
    }
    const std::optional<Kernel>& kernel = *quiet_kernel_;
    if (!kernel) return false;
    Evaluator& evaluator = quiet_evaluator_ ? *quiet_evaluator_ : quiet_evaluator_.emplace(*kernel, setup_.parameters);
    std::copy_n(state(), n_, &quiet_work_[scheme_.state]);
    set_clock(quiet_work_, clock().origin(), clock().stride(), clock().scale(), clock().step());
    quiet_work_[quiet.last_tick] = tick() + count;
    write_bands(wanted.mode, setup_.branches, quiet_work_.data() + quiet.bands);
    call = {&*kernel, &evaluator, setup_.branches, quiet_work_.data(), static_cast<std::size_t>(count), false};
    return true;
  }

  std::size_t accept_quiet_steps() override {
    const auto count = static_cast<std::size_t>(quiet_work_[scheme_.tick] - tick());
    if (count == 0) return 0;
    std::copy_n(&quiet_work_[scheme_.state], n_, state());
    stats_.evaluations += count * scheme_.tableau.stages;
    skip_ticks(count);
    return count;
  }

  bool supports_batches() const override { return step_kernel_.native_kernel() != nullptr; }

  void integrate_batch(EnsembleBatch& batch) override {
    BatchWorkspace work(setup_, *step_kernel_.native_kernel(), scheme_.layout.kept());
    std::uint64_t steps = 0;
    for (std::size_t first = 0; first < batch.count; first += EnsembleBatch::width) {
      const std::size_t lanes = std::min(EnsembleBatch::width, batch.count - first);
      for (std::size_t i = 0; i < lanes; ++i) {
        work.set_parameters(i, batch.parameters_of(first + i));
        work.lane(i).write(scheme_.state, batch.state_of(first + i));
      }
      const std::uint64_t steps_each = run_to_stop(work, lanes, batch);
      for (std::size_t i = 0; i < lanes; ++i) {
        work.lane(i).read(scheme_.state, batch.state_of(first + i));
        batch.finished[first + i] = all_finite(batch.state_of(first + i).data(), n_) && batch.accepts(first + i);
        steps += batch.finished[first + i] ? steps_each : 0;
      }
    }
    batch.stats = {steps, 0, steps * scheme_.tableau.stages, 0, {{scheme_.tableau.name, steps}}};
  }

 private:
  /// Whole steps, and a short one if the stop time is off the grid. Returns how many.
  std::uint64_t run_to_stop(BatchWorkspace& work, std::size_t lanes, const EnsembleBatch& batch) const {
    const auto take_steps = [&](double origin, double stride, double scale, double h, std::uint64_t count) {
      work.set(scheme_.origin, origin);
      work.set(scheme_.stride, stride);
      work.set(scheme_.scale, scale);
      work.set(scheme_.h, h);
      for (std::uint64_t k = 1; k <= count; ++k) {
        work.run(lanes);
        if (k % 1024 == 0) batch.poll();
      }
      return count;
    };
    const double stop = setup_.span.stop;
    const double last_tick = clock().tick_at_or_before(stop);
    const double last = clock().at(last_tick);
    work.set(scheme_.tick, 0);
    const std::uint64_t whole = take_steps(clock().origin(), clock().stride(), clock().scale(), clock().step(),
                                           static_cast<std::uint64_t>(last_tick));
    return whole + take_steps(last, 0, 1, stop - last, same_instant(stop, last) && whole > 0 ? 0 : 1);
  }

  void advance(double t, double h, bool whole_step) override {
    if (whole_step) {
      run(clock().origin(), clock().stride(), clock().scale(), h, 1);
    } else {
      run(t, 0, 1, h, 1);
    }
    stats_.evaluations += scheme_.tableau.stages;
  }

  void set_clock(std::vector<double>& work, double origin, double stride, double scale, double h) const {
    work[scheme_.origin] = origin;
    work[scheme_.stride] = stride;
    work[scheme_.scale] = scale;
    work[scheme_.tick] = tick();
    work[scheme_.h] = h;
  }

  void run(double origin, double stride, double scale, double h, std::size_t count) {
    set_clock(work_, origin, stride, scale, h);
    step_kernel_(work_.data(), count);
  }

  StepperSetup setup_;
  Scheme scheme_;
  StepKernel step_kernel_;
  std::vector<double> work_;
  std::vector<double> checkpoint_;
  bool overflows_ahead_ = false;                         ///< then single steps find where
  const std::optional<Kernel>* quiet_kernel_ = nullptr;  ///< null until it is asked for
  std::optional<Evaluator> quiet_evaluator_;
  std::vector<double> quiet_work_;
};

}  // namespace

std::unique_ptr<Stepper> make_fixed_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau) {
  return std::make_unique<FixedRungeKutta>(setup, tableau);
}

}  // namespace simrun::ode
