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
        shared_noise_(setup.rhs.cache.get({&setup.system.states, corrects},
                                          [&] { return SharedNoiseTerms(setup.system, corrects); }),
                      setup.system, setup.parameters, setup.key),
        derivative_(n_) {
    for (std::size_t i = 0; i < n_; ++i) {
      const System::State& state = setup.system.states[i];
      if (!state.noise) continue;
      sources_.push_back({i, RandomStream(setup.key, "noise." + state.name), state.shared_noise.empty()});
      if (state.nonnegative) sources_.back().boundary.emplace(RandomStream(setup.key, "reflection." + state.name));
    }
    constexpr std::size_t max_traced_operations = 2000;
    const auto is_plain = [](const Source& source) { return source.has_own_process && !source.boundary; };
    has_lanes_ = std::ranges::all_of(sources_, is_plain) && setup.rhs.code() == nullptr &&
                 setup.rhs.tape().nodes.size() + noise_.program().code.size() <= max_traced_operations;
    terms_.resize(noise_term_count * sources_.size());
  }

 private:
  struct Source {
    std::size_t state;
    RandomStream stream;
    bool has_own_process;
    std::optional<ZeroBoundary> boundary{};
  };

  bool has_lanes() const override { return has_lanes_; }
  std::size_t draw_count() const override { return sources_.size(); }

  Exprs trace_step(const RhsTracer& rhs, Expr t, Expr h, const Exprs& start) const override {
    Exprs end(n_);
    rhs.derivative(t, start.data(), end.data());
    for (std::size_t i = 0; i < n_; ++i) end[i] = start[i] + h * end[i];
    const Exprs terms = substitute(t.graph().tape(noise_terms(system_, corrects_)), {std::span(&t, 1), start});
    for (std::size_t k = 0; k < sources_.size(); ++k) {
      const Expr* const own = &terms[noise_term_count * k];
      const Expr increment = sqrt(h) * t.graph().variable(LaneCode::input_buffer, k);
      end[sources_[k].state] += stochastic_change(own[diffusion], own[milstein_correction], increment, h);
    }
    return end;
  }

  void write_draws(LaneView draws, std::size_t steps) override {
    drawn_ahead_.erase(drawn_ahead_.begin(),
                       drawn_ahead_.begin() + static_cast<std::ptrdiff_t>(std::exchange(used_, 0)));
    while (drawn_ahead_.size() < steps * sources_.size()) {
      for (Source& source : sources_) drawn_ahead_.push_back(source.stream.normal());
    }
    draws.write(0, drawn_ahead_);
  }

  void count_lane_steps(std::size_t count) override {
    stats_.evaluations += count;
    used_ += count * sources_.size();
  }

  double next_draw(RandomStream& stream) {
    return used_ < drawn_ahead_.size() ? drawn_ahead_[used_++] : stream.normal();
  }

  void advance(double t, double h, bool /*whole_step*/) override {
    std::copy_n(state(), n_, previous());
    rhs_.derivative(t, previous(), derivative_.data());
    noise_(&t, previous(), nullptr, terms_.data());
    ++stats_.evaluations;
    for (std::size_t i = 0; i < n_; ++i) state()[i] += h * derivative_[i];
    shared_noise_.add_to(state(), t, previous(), h);
    for (std::size_t k = 0; k < sources_.size(); ++k) {
      auto& [i, stream, has_own_process, boundary] = sources_[k];
      const double* const terms = &terms_[noise_term_count * k];
      const double increment = has_own_process ? std::sqrt(h) * next_draw(stream) : 0;
      // Below 0 the truncated g is flat, so it has no correction.
      const double correction = boundary && previous()[i] == 0 ? 0 : terms[milstein_correction];
      state()[i] += stochastic_change(terms[diffusion], correction, increment, h);
      if (boundary)
        state()[i] = boundary->end_of_step(previous()[i], state()[i], h, derivative_[i], terms[diffusion],
                                           terms[diffusion_at_zero]);
    }
  }

  const System& system_;
  bool corrects_;
  bool has_lanes_ = false;
  Evaluator noise_;
  SharedNoise shared_noise_;
  std::vector<double> derivative_;
  std::vector<double> terms_;
  std::vector<Source> sources_;
  std::vector<double> drawn_ahead_;  ///< for a lane: the draw of each source in turn, step after step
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
