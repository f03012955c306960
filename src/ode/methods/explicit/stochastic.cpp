#include <algorithm>
#include <optional>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/methods/explicit/shared_noise.hpp"
#include "ode/methods/explicit/zero_boundary.hpp"
#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// What `noise_kernel` gives for each noisy state.
enum NoiseTerm : std::uint8_t {
  diffusion,            ///< the coefficient g
  milstein_correction,  ///< g*g'/2
  diffusion_at_zero,    ///< of a nonnegative state, g with that state at 0
  noise_term_count
};

Kernel noise_kernel(const System& system, bool corrects) {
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
  return Kernel(in_order(terms));
}

/// Euler-Maruyama, and Milstein's method. The Wiener processes, a state's own or shared, are in Ito's sense.
class Stochastic final : public FixedStepper {
 public:
  Stochastic(const StepperSetup& setup, const std::string& name, bool corrects)
      : FixedStepper(setup, name, 1),
        noise_(
            setup.rhs.cache.get({&setup.system.states, corrects}, [&] { return noise_kernel(setup.system, corrects); }),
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
    terms_.resize(noise_term_count * sources_.size());
  }

 private:
  struct Source {
    std::size_t state;
    RandomStream stream;
    bool has_own_process;
    std::optional<ZeroBoundary> boundary{};
  };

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
      const double increment = has_own_process ? std::sqrt(h) * stream.normal() : 0;
      // Below 0 the truncated g is flat, so it has no correction.
      const double correction = boundary && previous()[i] == 0 ? 0 : terms[milstein_correction];
      state()[i] += terms[diffusion] * increment + correction * (increment * increment - h);
      if (boundary)
        state()[i] = boundary->end_of_step(previous()[i], state()[i], h, derivative_[i], terms[diffusion],
                                           terms[diffusion_at_zero]);
    }
  }

  Evaluator noise_;
  SharedNoise shared_noise_;
  std::vector<double> derivative_;
  std::vector<double> terms_;
  std::vector<Source> sources_;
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
