#include "ode/loops/loop_steppers.hpp"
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
Loop stage_loop(const Loop& derivative, const LoopSystem& system, const ButcherTableau& tableau, std::uint32_t stage) {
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
  if (stage + 1 == tableau.stages) loop.checked = all;
  return loop;
}

class FusedRungeKutta final : public FixedStepper {
 public:
  FusedRungeKutta(const StepperSetup& setup, const ButcherTableau& tableau, LoopRhs& rhs)
      : FixedStepper(setup, tableau.name, tableau.order),
        tableau_(tableau),
        rhs_(rhs),
        buffers_(first_stage_array + tableau.stages) {
    const LoopSystem& system = rhs.system();
    for (std::uint32_t s = 0; s < tableau.stages; ++s) {
      const auto compile = [&] {
        std::deque<CompiledLoop> loops;
        for (const Loop& loop : system.derivatives) loops.emplace_back(stage_loop(loop, system, tableau, s));
        return loops;
      };
      stages_.emplace_back(system.cache.get({&tableau, s}, compile), true);
      if (is_stage_kept(tableau, s)) buffers_[first_stage_array + s] = new_vector();
    }
    if (tableau.stages > 1) between_ = new_vector();
    double* const first = new_vector();
    use_memory(first, new_vector());
  }

  std::size_t step_many(double limit, std::size_t max) override {
    std::size_t count = 0;
    try {
      for (; count < max && on_grid() && tick() + 1 < clock().tick_at_or_before(limit); ++count) step(limit);
    } catch (const StepFailure&) {
      return count;  // the next step fails again
    }
    return count;
  }

 private:
  /// Each starts at another place in a page, so that their elements do not contend for one set of the cache.
  double* new_vector() {
    constexpr std::size_t page = 4096;
    std::vector<double>& memory = vectors_.emplace_back(n_ + page / sizeof(double));
    const std::size_t wanted = vectors_.size() * 1600;
    const std::size_t skipped = (wanted - reinterpret_cast<std::uintptr_t>(memory.data())) % page / sizeof(double);
    return &memory[skipped];
  }

  /// The stages' states go by turns to the vector for the step's end, and to one other.
  void advance(double t, double h, bool /*whole_step*/) override {
    use_memory(state(), previous());
    rhs_.set_step(h);
    buffers_[step_start_array] = previous();
    const double* input = previous();
    for (std::size_t s = 0; s < stages_.size(); ++s) {
      buffers_[result_array] = (stages_.size() - s) % 2 == 1 ? state() : between_;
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
};

}  // namespace

std::unique_ptr<Stepper> make_fused_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau,
                                                LoopRhs& rhs) {
  return std::make_unique<FusedRungeKutta>(setup, tableau, rhs);
}

}  // namespace simrun::ode
