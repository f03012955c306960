#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/steppers.hpp"
#include "ode/methods/tableau.hpp"

namespace simrun {
namespace {

struct Scheme : AdaptiveLayout {
  /// The first slope is already there: it is the last of the step before.
  template <class Equations, class Number>
  void attempt(Equations& flow, Number* w) const {
    take_stages(tableau, 1, tableau.stages, flow, n, w[t], w[h], w + start, w + slopes, w + last_stage);
    take_stages(tableau, tableau.stages, tableau.stages + 1, flow, n, w[t], w[h], w + start, w + slopes, w + end);
    error_weights<Number>(n, w[rtol], w + atol, w + start, w + end, w + weights);
    const auto squared = [&](const Weights& estimate) {
      combine(n, nullptr, w[h], estimate, w + slopes, w + scratch);
      return mean_square<Number>(n, w + scratch, w + weights);
    };
    const Number fine = squared(tableau.error);
    w[squared_error] =
        tableau.coarse_error.empty() ? fine : fine * (fine / (fine + 0.01 * squared(tableau.coarse_error) + 1e-300));
  }

  template <class Equations, class Number>
  void interpolate(Equations& flow, Number* w) const {
    take_stages(tableau, tableau.stages + 1, tableau.times.size(), flow, n, w[t], w[h], w + start, w + slopes,
                w + scratch);
    hermite_bends<Number>(n, w[h], w + start, w + end, w + slopes, w + end_slope(), w + bends);
    for (std::size_t k = 0; k < tableau.bends.size(); ++k)
      combine(n, nullptr, w[h], tableau.bends[k], w + slopes, w + bends + (k + 2) * n);
  }

  std::size_t end_slope() const { return slopes + n * tableau.stages; }

  const Tableau& tableau;
  std::size_t slopes = layout.take(n * tableau.times.size()), last_stage = layout.take(n);
  std::size_t bends = layout.take(n * (2 + tableau.bends.size())), scratch = layout.take_scratch(n);
};

class AdaptiveRungeKutta final : public AdaptiveStepper {
 public:
  AdaptiveRungeKutta(const StepperSetup& setup, const Tableau& tableau)
      : AdaptiveStepper(setup, tableau.name, tableau.order),
        scheme_{{n_}, tableau},
        attempt_(setup, {&tableau, 0}, scheme_.layout, operation_count(tableau, setup.flow),
                 [s = scheme_](auto& flow, auto* w) { s.attempt(flow, w); }) {
    allocate(scheme_);
    step_.bends = work(scheme_.bends);
    step_.bend_count = 2 + tableau.bends.size();
  }

  const Interpolant& interpolant() override {
    if (has_bends_) return step_;
    if (!interpolate_) {
      interpolate_.emplace(setup_, Cache::Key{&scheme_.tableau, 1}, scheme_.layout,
                           operation_count(scheme_.tableau, setup_.flow),
                           [s = scheme_](auto& flow, auto* w) { s.interpolate(flow, w); });
    }
    (*interpolate_)(work());
    // An extra stage may fall where the equations have no value. The cubic needs none.
    if (!all_finite(step_.bends + 2 * n_, n_))
      std::fill_n(work(scheme_.bends + 2 * n_), (step_.bend_count - 2) * n_, 0);
    has_bends_ = true;
    return step_;
  }

  /// The last two stages are at the same time, so the difference of their slopes is the Jacobian times that of their
  /// states.
  double stiffness() override {
    double slopes = 0;
    double states = 0;
    for (std::size_t i = 0; i < n_; ++i) {
      const double weight = work(scheme_.weights)[i];
      const double slope = weight * (work(scheme_.end_slope())[i] - work(scheme_.end_slope() - n_)[i]);
      const double state = weight * (step_.end[i] - work(scheme_.last_stage)[i]);
      slopes += slope * slope;
      states += state * state;
    }
    return states > 0 ? std::abs(step_.length()) * std::sqrt(slopes / states) : 0;
  }

  /// The interpolant is the start plus the step times a weighted sum of slopes that the stages have sampled all along
  /// the step. It would take twice the steepest of them, held throughout, to leave these bounds.
  Interval rough_bounds(std::size_t i) const override {
    const double* const slopes = work(scheme_.slopes + i);
    double steepest = 0;
    for (std::size_t s = 0; s <= scheme_.tableau.stages; ++s) steepest = larger(std::abs(slopes[s * n_]), steepest);
    const double reach = 2 * std::abs(step_.length()) * steepest;
    return {step_.start[i] - reach, step_.start[i] + reach};
  }

  bool is_held_back_by_stiffness() const override { return evidence_ >= enough_evidence; }

 private:
  static constexpr int enough_evidence = 20;

  void begin_step(bool fresh) override {
    has_bends_ = false;
    if (fresh) {
      flow_.derivative(*work(scheme_.t), step_.start, work(scheme_.slopes));
      ++setup_.stats.evaluations;
      return;
    }
    ++steps_taken_;
    if (steps_taken_ < 32 || evidence_ > 0 || steps_taken_ % 16 == 0) look_for_stiffness();
    std::copy_n(work(scheme_.end_slope()), n_, work(scheme_.slopes));
  }

  void look_for_stiffness() {
    const double share_of_limit = stiffness() / scheme_.tableau.stability_limit;
    evidence_ = std::clamp(evidence_ + (share_of_limit > 0.5 ? 1 : -2), 0, 2 * enough_evidence);
    // At the very limit the ends of a step are still accurate, but the interpolant is not.
    if (evidence_ > 1) cap_step_size(0.7 * std::abs(step_.length()) / share_of_limit);
  }

  void attempt() override {
    attempt_(work());
    if (!all_finite(work(scheme_.end_slope()), n_)) *work(scheme_.squared_error) = not_a_number;
    setup_.stats.evaluations += scheme_.tableau.stages;
  }

  Scheme scheme_;
  Routine attempt_;
  std::optional<Routine> interpolate_;
  bool has_bends_ = false;
  int evidence_ = 0;
  std::uint64_t steps_taken_ = 0;
};

}  // namespace

std::unique_ptr<AdaptiveStepper> make_adaptive_runge_kutta(const StepperSetup& setup, const Tableau& tableau) {
  return std::make_unique<AdaptiveRungeKutta>(setup, tableau);
}

}  // namespace simrun
