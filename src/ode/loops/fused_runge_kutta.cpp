#include "ode/loops/loop_steppers.hpp"
#include "ode/loops/temporal_blocking.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/fixed_stepper.hpp"

namespace simrun::ode {
namespace {

constexpr std::uint32_t step_start_array = first_free_array;
constexpr std::uint32_t first_stage_array = step_start_array + 1;

bool is_stage_kept(const ButcherTableau& tableau, std::size_t stage) {
  return std::ranges::any_of(std::span(tableau.a).first(tableau.stages).subspan(stage + 1),
                             [&](const Weights& row) { return row[stage] != 0; });
}

/// Stage s works out k[s] = f(y), stores it if a later stage needs it, and stores x + h*sum a[s][j]*k[j] as the result.
Loop stage_loop(const Loop& derivative, const LoopSystem& system, const ButcherTableau& tableau, std::uint32_t stage,
                bool is_checked) {
  Graph& graph = *system.graph;
  const Weights& weights = tableau.a[stage];
  Loop loop = derivative;
  Expr all = graph.constant(0);
  for (std::size_t m = 0; m < derivative.values.size(); ++m) {
    const auto in_buffer = [&](std::uint32_t buffer) {
      Access access = derivative.outputs[m];
      access.buffer = buffer;
      return access;
    };
    Expr sum = graph.constant(0);
    for (std::uint32_t j = 0; j < stage; ++j) {
      if (weights[j] != 0) sum = multiply_add(weights[j], loop.read(graph, in_buffer(first_stage_array + j)), sum);
    }
    const Expr start = loop.read(graph, in_buffer(stage == 0 ? std::uint32_t{state_array} : step_start_array));
    loop.values[m] = sum.is(0)
                         ? multiply_add(system.step * weights[stage], derivative.values[m], start)
                         : multiply_add(system.step, multiply_add(weights[stage], derivative.values[m], sum), start);
    all += loop.values[m];
    if (!is_stage_kept(tableau, stage)) continue;
    loop.values.push_back(derivative.values[m]);
    loop.outputs.push_back(in_buffer(first_stage_array + stage));
  }
  if (is_checked) loop.checked = all;
  return loop;
}

class FusedRungeKutta final : public FixedStepper {
 public:
  FusedRungeKutta(const StepperSetup& setup, const ButcherTableau& tableau, LoopRhs& rhs)
      : FixedStepper(setup, tableau.name, tableau.order),
        tableau_(tableau),
        rhs_(rhs),
        buffers_(first_stage_array + tableau.stages) {
    for (std::uint32_t s = 0; s < tableau.stages; ++s) {
      stages_.push_back(stage_runner(rhs.system().derivatives, s, s + 1 == tableau.stages, s));
      if (is_stage_kept(tableau, s)) buffers_[first_stage_array + s] = new_vector();
    }
    if (tableau.stages > 1) between_ = new_vector();
    double* const first = new_vector();
    use_memory(first, new_vector());
  }

  std::size_t step_many(double limit, std::size_t max) override {
    std::size_t count = 0;
    while (const std::size_t taken = step_in_block(limit, max - count)) count += taken;
    try {
      for (; count < max && on_grid() && tick() + 1 < clock().tick_at_or_before(limit); ++count) step(limit);
    } catch (const StepFailure&) {
      return count;  // the next step fails again
    }
    return count;
  }

 private:
  LoopRunner stage_runner(const std::vector<Loop>& derivatives, std::uint32_t stage, bool is_checked,
                          std::size_t cache_key) const {
    const LoopSystem& system = rhs_.system();
    const auto compile = [&] {
      std::deque<CompiledLoop> loops;
      for (const Loop& loop : derivatives) loops.emplace_back(stage_loop(loop, system, tableau_, stage, is_checked));
      return loops;
    };
    return {system.cache.get({&tableau_, cache_key}, compile), true};
  }

  /// Null if blocks do not suit the system.
  const TemporalBlocking* blocking() {
    if (!blocking_) {
      const LoopSystem& system = rhs_.system();
      const Stencil& stencil = system.cache.get({&system.arrays, 0}, [&] { return Stencil(system); });
      if (stencil.loops.empty()) return nullptr;
      std::size_t workers = SIZE_MAX;
      const auto last = static_cast<std::uint32_t>(tableau_.stages - 1);
      for (std::uint32_t s = 0; s <= tableau_.stages; ++s) {
        block_stages_.push_back(stage_runner(stencil.loops, std::min(s, last), s > last, tableau_.stages + s));
        workers = std::min(workers, block_stages_.back().worker_count());
      }
      blocking_.emplace(stencil, workers);
    }
    return &*blocking_;
  }

  /// Takes some whole steps together, if that gains, and returns how many. The state that they start from is left
  /// alone, so that a failure among them can be found one step at a time.
  std::size_t step_in_block(double limit, std::size_t max) {
    constexpr std::size_t min_sweeps = 8;
    constexpr double steps_to_repay_compiling = 50;
    const double room = std::min(clock().tick_at_or_before(limit) - tick() - 1, static_cast<double>(max));
    const bool may_gain = on_grid() && tick() >= steps_to_repay_compiling &&
                          room * static_cast<double>(stages_.size()) >= min_sweeps && !has_failed_in_block_;
    const TemporalBlocking* const blocks = may_gain ? blocking() : nullptr;
    const std::size_t count =
        blocks != nullptr ? std::min(static_cast<std::size_t>(room), blocks->max_sweeps() / stages_.size()) : 0;
    if (count * stages_.size() < min_sweeps) return 0;

    if (spare_ == nullptr) spare_ = new_vector();
    rhs_.set_step(clock().step());
    for (LoopRunner& stage : block_stages_) stage.set_parameters(rhs_.parameters());
    buffers_[table_array] = rhs_.tables();
    sweeps_.resize(count * stages_.size());
    std::array<double*, 3> states{state(), previous(), spare_};  // the start of a step, its end, and the next end
    for (std::size_t k = 0; k < sweeps_.size(); ++k) {
      const std::size_t s = k % stages_.size();
      if (s == 0 && k > 0) states = {states[1], states[2], states[1]};
      buffers_[state_array] = s == 0 ? states[0] : buffers_[result_array];
      buffers_[step_start_array] = states[0];
      buffers_[result_array] = result_of_stage(s, states[1]);
      sweeps_[k].loops = &block_stages_[s];
      sweeps_[k].buffers = buffers_;
    }
    // Each step adds to the state before, so one that is not finite stays so, and only the last needs a check.
    sweeps_.back().loops = &block_stages_.back();
    has_failed_in_block_ = !std::isfinite(blocks->run(sweeps_));
    if (has_failed_in_block_) return 0;
    spare_ = states[2] == states[0] ? state() : states[2];
    use_memory(states[0], states[1]);
    skip_ticks(count);
    stats_.evaluations += sweeps_.size();
    return count;
  }

  /// The stages' states go by turns to the vector for the step's end, and to one other.
  double* result_of_stage(std::size_t s, double* end) const { return (stages_.size() - s) % 2 == 1 ? end : between_; }

  /// Each starts at another place in a page, so that their elements do not contend for one set of the cache.
  double* new_vector() {
    constexpr std::size_t page = 4096;
    std::vector<double>& memory = vectors_.emplace_back(n_ + page / sizeof(double));
    const std::size_t wanted = vectors_.size() * 1600;
    const std::size_t skipped = (wanted - reinterpret_cast<std::uintptr_t>(memory.data())) % page / sizeof(double);
    return &memory[skipped];
  }

  void advance(double t, double h, bool /*whole_step*/) override {
    use_memory(state(), previous());
    rhs_.set_step(h);
    buffers_[step_start_array] = previous();
    const double* input = previous();
    for (std::size_t s = 0; s < stages_.size(); ++s) {
      buffers_[result_array] = result_of_stage(s, state());
      stages_[s].continue_from(stages_[(s == 0 ? stages_.size() : s) - 1]);
      total_ = rhs_.run(stages_[s], t + h * tableau_.c[s], input, buffers_);
      input = buffers_[result_array];
    }
    stats_.evaluations += stages_.size();
  }

  bool is_finite() override { return std::isfinite(total_) || FixedStepper::is_finite(); }

  const ButcherTableau& tableau_;
  LoopRhs& rhs_;
  std::vector<LoopRunner> stages_;
  std::vector<std::vector<double>> vectors_;
  std::vector<double*> buffers_;
  double* between_ = nullptr;
  double total_ = 0;  ///< of the new state
  std::optional<TemporalBlocking> blocking_;
  std::vector<LoopRunner> block_stages_;  ///< then the last stage again, with the check
  std::vector<TemporalBlocking::Sweep> sweeps_;
  double* spare_ = nullptr;
  bool has_failed_in_block_ = false;
};

}  // namespace

std::unique_ptr<Stepper> make_fused_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau,
                                                LoopRhs& rhs) {
  return std::make_unique<FusedRungeKutta>(setup, tableau, rhs);
}

}  // namespace simrun::ode
