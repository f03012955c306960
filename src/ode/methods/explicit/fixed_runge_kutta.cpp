#include "ode/batch/ensemble_batch.hpp"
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
    std::copy_n(w + state, n, w + previous);
    take_step(rhs, (w[origin] + w[tick] * w[stride]) / w[scale], w[h], w + previous, w + state, w);
    w[tick] = w[tick] + 1.0;
  }

  /// It uses only the scratch of `w`.
  template <class Equations, class Number>
  void take_step(Equations& rhs, Number t, Number length, const Number* from, Number* to, Number* w) const {
    take_stages(tableau, 0, tableau.stages, rhs, n, t, length, from, w + stage_derivatives, w + stage);
    combine(n, from, length, tableau.a[tableau.stages - 1], w + stage_derivatives, to);
  }

  const ButcherTableau& tableau;
  std::size_t n;
  WorkLayout layout{};
  std::size_t state = layout.take(n), previous = layout.take(n), h = layout.take();
  std::size_t tick = layout.take(), origin = layout.take(), stride = layout.take(), scale = layout.take();
  std::size_t stage_derivatives = layout.take_scratch(n * tableau.stages), stage = layout.take_scratch(n);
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
    const std::size_t count = whole_steps_before(limit, max);
    if (count == 0) return 0;
    std::copy_n(state(), n_, checkpoint_.begin());
    set_grid(clock().origin(), clock().stride(), clock().scale(), clock().step());
    step_kernel_(work_.data(), count);
    if (!all_finite(state(), n_)) {
      std::ranges::copy(checkpoint_, state());
      overflows_ahead_ = true;
      return 0;
    }
    stats_.evaluations += count * scheme_.tableau.stages;
    skip_ticks(count);
    return count;
  }

  std::size_t step_each(double limit, std::size_t max, const std::function<void()>& after_step) override {
    const std::size_t count = whole_steps_before(limit, max);
    set_grid(clock().origin(), clock().stride(), clock().scale(), clock().step());
    for (std::size_t taken = 0; taken < count; ++taken) {
      step_kernel_(work_.data());
      if (!all_finite(state(), n_)) {
        std::copy_n(previous(), n_, state());
        overflows_ahead_ = true;
        return taken;
      }
      stats_.evaluations += scheme_.tableau.stages;
      step_.start_time = step_.end_time;
      skip_ticks(1);
      after_step();
    }
    return count;
  }

  bool reinitialize() override {
    rhs_.reload_parameters();
    step_kernel_.set_parameters(setup_.parameters);
    overflows_ahead_ = false;
    return step_kernel_.is_traced();
  }

  bool supports_batches() const override { return step_kernel_.native_kernel() != nullptr; }

  void integrate_batch(EnsembleBatch& batch) override {
    const double last_tick = clock().tick_at_or_before(setup_.span.stop);
    auto steps_each = static_cast<std::uint64_t>(last_tick);
    const Kernel& whole_step = setup_.rhs.cache.get({&scheme_.tableau, 1}, [&] { return trace_whole_step(); });
    step_all(batch, whole_step, {{scheme_.tick, 0}}, steps_each);
    if (const double last = clock().at(last_tick); steps_each == 0 || !same_instant(setup_.span.stop, last)) {
      step_all(batch, *step_kernel_.native_kernel(),
               {{scheme_.origin, last}, {scheme_.stride, 0}, {scheme_.scale, 1}, {scheme_.h, setup_.span.stop - last}},
               1);
      ++steps_each;
    }
    std::uint64_t steps = 0;
    for (std::size_t run = 0; run < batch.count; ++run) {
      batch.finished[run] = all_finite(batch.state_of(run).data(), n_) && batch.accepts(run, {setup_.span.stop});
      steps += batch.finished[run] ? steps_each : 0;
    }
    batch.stats = {steps, 0, steps * scheme_.tableau.stages, 0, {{scheme_.tableau.name, steps}}};
  }

 private:
  /// The last step is left to `step`, which makes it land on the limit itself.
  std::size_t whole_steps_before(double limit, std::size_t max) const {
    const double available = std::min(static_cast<double>(max), clock().tick_at_or_before(limit) - tick());
    return on_grid() && available >= 2 && !overflows_ahead_ ? static_cast<std::size_t>(available) - 1 : 0;
  }

  bool has_lanes() const override { return supports_batches(); }
  void count_lane_steps(std::size_t count) override { stats_.evaluations += count * scheme_.tableau.stages; }

  Exprs trace_step(const RhsTracer& rhs, Expr t, Expr h, const Exprs& start) const override {
    Exprs scratch(scheme_.layout.size());
    Exprs end(n_);
    scheme_.take_step(rhs, t, h, start.data(), end.data(), scratch.data());
    return end;
  }

  /// A step on the grid, with the grid's numbers compiled in. It keeps only the state, and the tick if that is read.
  Kernel trace_whole_step() const {
    Graph& graph = setup_.rhs.cache.graph();
    Exprs start;
    for (std::size_t i = 0; i < n_; ++i) start.push_back(graph.variable(output_buffer, scheme_.state + i));
    const Expr now = graph.variable(output_buffer, scheme_.tick);
    const Expr t = (clock().origin() + now * clock().stride()) / clock().scale();
    std::vector<Assignment> changes =
        in_order(trace_step(RhsTracer(setup_.rhs), t, graph.constant(clock().step()), start));
    if (!variables_read(setup_.rhs.tape(), time_buffer).empty())
      changes.push_back({static_cast<std::uint32_t>(scheme_.tick), now + 1});
    return Kernel(changes);
  }

  /// Runs a kernel on the states of all the runs of a batch, so many times over. `settings` are put in its work array.
  void step_all(EnsembleBatch& batch, const Kernel& kernel,
                std::initializer_list<std::pair<std::size_t, double>> settings, std::uint64_t times) const {
    const std::size_t size = scheme_.layout.kept();
    BatchWorkspace work(size);
    BatchEvaluator step(setup_.rhs.cache.get({&kernel, 0}, [&] { return BatchKernel(kernel, {{0, 0, 0, size}}); }),
                        setup_.parameters, BatchWorkspace::groups);
    for (std::size_t first = 0; first < batch.count; first += EnsembleBatch::width) {
      const std::size_t lanes = std::min(EnsembleBatch::width, batch.count - first);
      for (const auto& [offset, value] : settings) work.set(offset, value);
      for (std::size_t i = 0; i < lanes; ++i) {
        step.set_parameters(i, batch.parameters_of(first + i));
        work.lane(i).write(scheme_.state, batch.state_of(first + i));
      }
      for (std::uint64_t k = 1; k <= times; ++k) {
        work.run(step, lanes);
        if (k % 1024 == 0) batch.poll();
      }
      for (std::size_t i = 0; i < lanes; ++i) work.lane(i).read(scheme_.state, batch.state_of(first + i));
    }
  }

  void advance(double t, double h, bool whole_step) override {
    if (whole_step) {
      set_grid(clock().origin(), clock().stride(), clock().scale(), h);
    } else {
      set_grid(t, 0, 1, h);
    }
    step_kernel_(work_.data());
    stats_.evaluations += scheme_.tableau.stages;
  }

  void set_grid(double origin, double stride, double scale, double h) {
    work_[scheme_.origin] = origin;
    work_[scheme_.stride] = stride;
    work_[scheme_.scale] = scale;
    work_[scheme_.tick] = tick();
    work_[scheme_.h] = h;
  }

  StepperSetup setup_;
  Scheme scheme_;
  StepKernel step_kernel_;
  std::vector<double> work_;
  std::vector<double> checkpoint_;
  bool overflows_ahead_ = false;  ///< then single steps find where
};

}  // namespace

std::unique_ptr<Stepper> make_fixed_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau) {
  return std::make_unique<FixedRungeKutta>(setup, tableau);
}

}  // namespace simrun::ode
