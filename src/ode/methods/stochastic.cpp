#include <algorithm>

#include "expr/differentiate.hpp"
#include "expr/math.hpp"
#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun {
namespace {

/// For each noisy state, its coefficient g, and then g*g'/2 for Milstein's correction.
Kernel noise_kernel(const System& system, bool corrects) {
  Exprs terms;
  for (std::uint32_t i = 0; i < system.states.size(); ++i) {
    const Expr g = system.states[i].noise;
    if (!g) continue;
    terms.push_back(g);
    terms.push_back(corrects ? finite_or_zero(g * derivative(g, system.state(i)) / 2) : literal(0, g));
  }
  return Kernel(in_order(terms));
}

/// Euler-Maruyama, and Milstein's method. Each noisy state has a Wiener process of its own, in Ito's sense.
class Stochastic final : public FixedStepper {
 public:
  Stochastic(const StepperSetup& setup, const std::string& name, bool corrects)
      : FixedStepper(setup, name, 1),
        noise_(setup.flow.cache.get({&setup.system.states, corrects},
                                    [&] { return noise_kernel(setup.system, corrects); }),
               setup.parameters),
        slope_(n_) {
    for (std::size_t i = 0; i < n_; ++i) {
      const System::State& state = setup.system.states[i];
      if (state.noise) sources_.push_back({i, RandomStream(setup.key, "noise." + state.name)});
    }
    terms_.resize(2 * sources_.size());
  }

 private:
  struct Source {
    std::size_t state;
    RandomStream stream;
  };

  void advance(double t, double h, bool /*whole_step*/) override {
    std::copy_n(state(), n_, previous());
    flow_.derivative(t, previous(), slope_.data());
    noise_(&t, previous(), nullptr, terms_.data());
    ++stats_.evaluations;
    for (std::size_t i = 0; i < n_; ++i) state()[i] += h * slope_[i];
    for (std::size_t k = 0; k < sources_.size(); ++k) {
      const double increment = std::sqrt(h) * sources_[k].stream.normal();
      state()[sources_[k].state] += terms_[2 * k] * increment + terms_[2 * k + 1] * (increment * increment - h);
    }
  }

  Evaluator noise_;
  std::vector<double> slope_;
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
    for (const std::uint32_t j : variables_read(tape_of(system.states[i].noise), state_bank)) {
      if (j != i && system.states[j].noise)
        return "the noise of " + system.states[i].name + " depends on " + system.states[j].name;
    }
  }
  return "";
}

}  // namespace simrun
