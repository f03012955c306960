#include "ode/loops/loop_steppers.hpp"
#include "ode/methods/explicit/zero_boundary.hpp"
#include "ode/methods/fixed_stepper.hpp"

namespace simrun::ode {
namespace {

/// The schemes of stochastic.cpp, with the coefficients from loops.
class LoopStochastic final : public FixedStepper {
 public:
  LoopStochastic(const StepperSetup& setup, bool corrects, LoopRhs& rhs)
      : FixedStepper(setup, corrects ? "milstein" : "euler_maruyama", 1),
        loop_rhs_(rhs),
        noise_(rhs.system().noise),
        coefficients_(rhs.runner_for(noise_.loops)),
        drift_(n_),
        terms_((Noise::term_count + noise_.processes.size()) * n_) {
    streams_.reserve(noise_.states.size());
    for (const std::uint32_t i : noise_.states) {
      const LoopSystem::Array& array = rhs.system().array_of(i);
      const std::string name = array.name_of(i);
      streams_.emplace_back(setup.key, "noise." + name);
      if (array.is_nonnegative_at(i)) boundaries_.emplace_back(i, RandomStream(setup.key, "reflection." + name));
    }
    for (const std::string& name : noise_.processes) shared_streams_.emplace_back(setup.key, "wiener." + name);
  }

 private:
  using Noise = LoopSystem::Noise;

  double term(std::size_t block, std::size_t i) const { return terms_[block * n_ + i]; }

  void advance(double t, double h, bool /*whole_step*/) override {
    use_memory(state(), previous());
    const double* const from = previous();
    double* const to = state();
    loop_rhs_.derivative(t, from, drift_.data());
    loop_rhs_.evaluate(coefficients_, t, from, terms_.data());
    ++stats_.evaluations;
    for (std::size_t i = 0; i < n_; ++i) to[i] = from[i] + h * drift_[i];
    const double root_of_step = std::sqrt(h);
    for (std::size_t p = 0; p < shared_streams_.size(); ++p) {
      const double increment = root_of_step * shared_streams_[p].normal();
      for (std::size_t i = 0; i < n_; ++i) to[i] += term(Noise::term_count + p, i) * increment;
    }
    for_each_in_parallel(streams_.size(), [&](std::size_t k) {
      const std::uint32_t i = noise_.states[k];
      const double increment = root_of_step * streams_[k].normal();
      to[i] +=
          term(Noise::diffusion, i) * increment + term(Noise::milstein_correction, i) * (increment * increment - h);
    });
    for_each_in_parallel(boundaries_.size(), [&](std::size_t k) {
      auto& [i, boundary] = boundaries_[k];
      to[i] = boundary.end_of_step(from[i], to[i], h, drift_[i], term(Noise::diffusion, i),
                                   term(Noise::diffusion_at_zero, i));
    });
  }

  LoopRhs& loop_rhs_;
  const Noise& noise_;
  LoopRunner coefficients_;
  std::vector<double> drift_;
  std::vector<double> terms_;
  std::vector<RandomStream> streams_;
  std::vector<RandomStream> shared_streams_;
  std::vector<std::pair<std::uint32_t, ZeroBoundary>> boundaries_;
};

}  // namespace

std::unique_ptr<Stepper> make_loop_stochastic(const StepperSetup& setup, bool corrects, LoopRhs& rhs) {
  return std::make_unique<LoopStochastic>(setup, corrects, rhs);
}

}  // namespace simrun::ode
