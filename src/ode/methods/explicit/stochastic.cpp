#include <algorithm>
#include <optional>
#include <utility>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/methods/explicit/shared_noise.hpp"
#include "ode/methods/explicit/zero_boundary.hpp"
#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// What `noise_terms` gives for each noisy state.
enum NoiseTerm : std::uint8_t {
  diffusion,            ///< the coefficient g
  milstein_correction,  ///< g*g'/2
  diffusion_at_zero,    ///< of a nonnegative state, g with that state at 0
  noise_term_count
};

Exprs noise_terms(const System& system, bool corrects) {
  Exprs states;
  for (std::uint32_t i = 0; i < system.states.size(); ++i) states.push_back(system.state(i));
  Exprs terms;
  for (std::uint32_t i = 0; i < system.states.size(); ++i) {
    const Expr g = system.states[i].noise;
    if (!g) continue;
    const Expr zero = literal(0, g);
    terms.push_back(g);
    terms.push_back(corrects && system.states[i].shared_noise.empty()
                        ? finite_or_zero(g * derivative(g, system.state(i)) / 2)
                        : zero);
    states[i] = zero;
    terms.push_back(system.states[i].nonnegative ? substitute(tape_of(g), {std::span<const Expr>(), states}).front()
                                                 : zero);
    states[i] = system.state(i);
  }
  return terms;
}

/// What a state's own Wiener process adds in a step of length h.
template <class Number>
Number stochastic_change(Number coefficient, Number correction, Number increment, Number h) {
  return coefficient * increment + correction * (increment * increment - h);
}

/// Euler-Maruyama, and Milstein's method. The Wiener processes, a state's own or shared, are in Ito's sense.
class Stochastic final : public FixedStepper {
 public:
  Stochastic(const StepperSetup& setup, const std::string& name, bool corrects)
      : FixedStepper(setup, name, 1),
        system_(setup.system),
        corrects_(corrects),
        noise_(setup.rhs.cache.get({&setup.system.states, corrects},
                                   [&] { return Kernel(in_order(noise_terms(setup.system, corrects))); }),
               setup.parameters),
        shared_terms_(setup.rhs.cache.get({&setup.system.states, corrects},
                                          [&] { return SharedNoiseTerms(setup.system, corrects); })),
        shared_noise_(shared_terms_.kernel, setup.parameters),
        derivative_(n_),
        shared_factors_(shared_terms_.terms.size()) {
    for (const std::string& process : shared_terms_.processes) processes_.emplace_back(setup.key, "wiener." + process);
    for (std::size_t i = 0; i < n_; ++i) {
      const System::State& state = setup.system.states[i];
      if (!state.noise) continue;
      NoisyState& noisy = noisy_states_.emplace_back(NoisyState{i});
      if (state.nonnegative) noisy.boundary.emplace(RandomStream(setup.key, "reflection." + state.name));
      if (!state.shared_noise.empty()) continue;
      noisy.own_process = processes_.size();
      processes_.emplace_back(setup.key, "noise." + state.name);
    }
    constexpr std::size_t max_traced_operations = 2000;
    const std::size_t operations = noise_.program().code.size() + shared_noise_.program().code.size();
    has_lanes_ = setup.rhs.code() == nullptr && setup.rhs.tape().nodes.size() + operations <= max_traced_operations;
    terms_.resize(noise_term_count * noisy_states_.size());
    increments_.resize(processes_.size());
  }

 private:
  struct NoisyState {
    std::size_t index;
    std::optional<std::size_t> own_process{};
    std::optional<ZeroBoundary> boundary{};
  };

  bool has_lanes() const override { return has_lanes_; }
  std::size_t draw_count() const override { return processes_.size(); }

  /// A step that may meet a boundary ends in NaN, which leaves it to `advance`.
  Exprs trace_step(const RhsTracer& rhs, Expr t, Expr h, const Exprs& start) const override {
    Graph& graph = t.graph();
    const auto at_start = [&](const Exprs& roots) { return substitute(graph.tape(roots), {std::span(&t, 1), start}); };
    Exprs increments;
    for (std::size_t j = 0; j < draw_count(); ++j)
      increments.push_back(sqrt(h) * graph.variable(LaneCode::input_buffer, j));
    Exprs end(n_);
    rhs.derivative(t, start.data(), end.data());
    for (std::size_t i = 0; i < n_; ++i) end[i] = start[i] + h * end[i];
    shared_terms_.add_to(end.data(), at_start(shared_terms_.factors).data(), increments.data(), h);
    const Exprs all_terms = at_start(noise_terms(system_, corrects_));
    for (const Expr* terms = all_terms.data(); const auto& [i, own_process, boundary] : noisy_states_) {
      if (own_process)
        end[i] += stochastic_change(terms[diffusion], terms[milstein_correction], increments[*own_process], h);
      if (boundary) {
        end[i] = select(ZeroBoundary::is_clear(start[i], end[i], h, terms[diffusion], terms[diffusion_at_zero]), end[i],
                        literal(not_a_number, h));
      }
      terms += noise_term_count;
    }
    return end;
  }

  void write_draws(LaneView draws, std::size_t steps) override {
    drawn_ahead_.erase(drawn_ahead_.begin(),
                       drawn_ahead_.begin() + static_cast<std::ptrdiff_t>(std::exchange(used_, 0)));
    while (drawn_ahead_.size() < steps * draw_count()) {
      for (RandomStream& process : processes_) drawn_ahead_.push_back(process.normal());
    }
    draws.write(0, drawn_ahead_);
  }

  void count_lane_steps(std::size_t count) override {
    stats_.evaluations += count;
    used_ += count * draw_count();
    for (NoisyState& noisy : noisy_states_) {
      if (noisy.boundary) noisy.boundary->pass_clear_steps(count);
    }
  }

  void advance(double t, double h, bool /*whole_step*/) override {
    for (std::size_t j = 0; j < draw_count(); ++j)
      increments_[j] = std::sqrt(h) * (used_ < drawn_ahead_.size() ? drawn_ahead_[used_++] : processes_[j].normal());
    std::copy_n(state(), n_, previous());
    rhs_.derivative(t, previous(), derivative_.data());
    noise_(&t, previous(), nullptr, terms_.data());
    if (!shared_factors_.empty()) shared_noise_(&t, previous(), nullptr, shared_factors_.data());
    ++stats_.evaluations;
    for (std::size_t i = 0; i < n_; ++i) state()[i] += h * derivative_[i];
    shared_terms_.add_to(state(), shared_factors_.data(), increments_.data(), h);
    for (const double* terms = terms_.data(); auto& [i, own_process, boundary] : noisy_states_) {
      // Below 0 the truncated g is flat, so it has no correction.
      const double correction = boundary && previous()[i] == 0 ? 0 : terms[milstein_correction];
      if (own_process) state()[i] += stochastic_change(terms[diffusion], correction, increments_[*own_process], h);
      if (boundary)
        state()[i] = boundary->end_of_step(previous()[i], state()[i], h, derivative_[i], terms[diffusion],
                                           terms[diffusion_at_zero]);
      terms += noise_term_count;
    }
  }

  const System& system_;
  bool corrects_;
  bool has_lanes_ = false;
  Evaluator noise_;
  const SharedNoiseTerms& shared_terms_;
  Evaluator shared_noise_;
  std::vector<RandomStream> processes_;  ///< the shared ones first
  std::vector<NoisyState> noisy_states_;
  std::vector<double> derivative_;
  std::vector<double> shared_factors_;
  std::vector<double> terms_;
  std::vector<double> increments_;
  std::vector<double> drawn_ahead_;  ///< for a lane: the draw of each process in turn, step after step
  std::size_t used_ = 0;             ///< of those
};

}  // namespace

std::unique_ptr<Stepper> make_stochastic(const StepperSetup& setup, const std::string& name, bool corrects) {
  return std::make_unique<Stochastic>(setup, name, corrects);
}

std::string coupled_noise(const System& system) {
  const auto lock = system.graph->lock();
  for (std::uint32_t i = 0; i < system.states.size(); ++i) {
    if (!system.states[i].noise) continue;
    for (const std::uint32_t j : variables_read(tape_of(system.states[i].noise), state_buffer)) {
      const bool both_share = !system.states[i].shared_noise.empty() && !system.states[j].shared_noise.empty();
      if (j != i && system.states[j].noise && !both_share)
        return "the noise of " + system.states[i].name + " depends on " + system.states[j].name +
               ", which has noise of its own";
    }
  }
  return noncommuting_noise(system);
}

}  // namespace simrun::ode
