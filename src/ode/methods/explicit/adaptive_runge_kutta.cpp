#include "ode/batch/batch_adaptive_rk.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/explicit/embedded_scheme.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

class AdaptiveRungeKutta final : public AdaptiveStepper {
 public:
  AdaptiveRungeKutta(const StepperSetup& setup, const ButcherTableau& tableau)
      : AdaptiveStepper(setup, tableau.name, tableau.order, false),
        scheme_{{n_}, tableau, setup.rhs},
        attempt_(setup, {&tableau, 0}, scheme_.layout, operation_count(tableau, setup.rhs),
                 [s = scheme_](auto& rhs, auto* w) { s.attempt(rhs, w); }) {
    allocate(scheme_, tableau.stages, tableau.stages * (tableau.stages + 4) / 2 * n_);
    step_.dense = work(scheme_.dense);
    step_.dense_count = 2 + tableau.dense.size();
  }

  const Interpolant& interpolant() override {
    if (has_dense_) return step_;
    if (!has_dense_from_lane_) interpolate();
    // An extra stage may fall where the equations have no value, or explode. The cubic needs none, but is less exact,
    // so the other states are left alone unless the explosion is large enough to have reached them.
    bool spoils_all = !all_finite(step_.dense + 2 * n_, n_);
    for (std::size_t i = 0; i < n_ && !spoils_all; ++i) {
      const double excursion = extra_stage_excursion(i);
      spoils_all = excursion > 1e8;
      for (std::size_t k = 2; excursion > 100 && k < step_.dense_count; ++k) *work(scheme_.dense + k * n_ + i) = 0;
    }
    if (spoils_all) std::fill_n(work(scheme_.dense + 2 * n_), (step_.dense_count - 2) * n_, 0);
    has_dense_ = true;
    return step_;
  }

  double spectral_radius() override { return scheme_.spectral_radius(work()); }
  bool takes_short_steps() const override { return watch_.suspects(); }

  Interval rough_bounds(std::size_t i) const override {
    const double reach = scheme_.reach_beyond_ends(work(0), i);
    return {std::min(step_.start[i], step_.end[i]) - reach, std::max(step_.start[i], step_.end[i]) + reach};
  }

  bool is_held_back_by_stiffness() const override { return watch_.is_convinced(); }

  bool supports_batches() const override { return attempt_.native_kernel() != nullptr; }

  void integrate_batch(EnsembleBatch& batch) override {
    integrate_batch_adaptively(batch, setup_, scheme_, [this](LaneView w, double end_time) -> const Interpolant& {
      w.read(0, {work(), scheme_.layout.kept()});
      step_.set_times(0, w[scheme_.t], end_time, end_time);
      has_dense_ = false;
      has_dense_from_lane_ = true;
      return interpolant();
    });
  }

  bool reinitialize() override {
    attempt_.set_parameters(setup_.parameters);
    if (interpolate_) interpolate_->set_parameters(setup_.parameters);
    watch_ = {};
    return AdaptiveStepper::reinitialize();
  }

 private:
  void interpolate() {
    if (!interpolate_) {
      interpolate_.emplace(setup_, CodeCache::Key{&scheme_.tableau, 1}, scheme_.layout,
                           operation_count(scheme_.tableau, setup_.rhs),
                           [s = scheme_](auto& rhs, auto* w) { s.interpolate(rhs, w); });
    }
    (*interpolate_)(work());
  }

  /// The error estimate does not cover the stages that only the interpolant uses. This is how far one that is much
  /// steeper than all the others would move a state, in tolerances, or 0 if none is.
  double extra_stage_excursion(std::size_t i) const {
    const std::size_t last = scheme_.tableau.stages;
    const auto size = [&](std::size_t stage) { return std::abs(*work(scheme_.stage_derivatives + stage * n_ + i)); };
    const double steepest = scheme_.steepest(work(0), i, last + 1, scheme_.tableau.c.size());
    for (std::size_t stage = 0; stage <= last; ++stage) {
      if (steepest <= 4 * size(stage)) return 0;
    }
    return steepest * std::abs(step_.length()) * *work(scheme_.weights + i);
  }

  void begin_step(bool fresh) override {
    has_dense_ = false;
    if (fresh) {
      rhs_.derivative(*work(scheme_.t), step_.start, work(scheme_.stage_derivatives));
      ++setup_.stats.evaluations;
      radius_.note_restart();
      return;
    }
    watch_.after_step(scheme_, work(), step_.length(), sizer_);
    std::copy_n(work(scheme_.end_derivative()), n_, work(scheme_.stage_derivatives));
  }

  void attempt() override {
    has_dense_from_lane_ = false;
    if (!attempt_.is_traced() && !scheme_.tableau.coarse_error.empty()) {
      *work(scheme_.tracked_radius) =
          radius_.update(rhs_, scheme_, work(), work(scheme_.stage_derivatives), setup_.stats.evaluations);
    }
    attempt_(work());
    conclude_attempt();
  }

  bool has_lanes() const override { return supports_batches(); }
  CodeCache::Key lane_key() const override { return {&scheme_.tableau, 0}; }

  Expr trace_attempt(Expr* w, Expr follows, TracedStep* step) const override {
    const EmbeddedScheme& s = scheme_;
    const RhsTracer rhs(setup_.rhs);
    const Expr is_sound = s.trace_attempt(rhs, w, follows);
    if (step == nullptr) return is_sound;
    s.interpolate(rhs, w);
    step->dense.assign(w + s.dense, w + s.dense + step_.dense_count * n_);
    for (std::size_t i = 0, extra = s.tableau.stages + 1; i < n_ && extra < s.tableau.c.size(); ++i) {
      const Expr steepest = s.steepest(w, i, extra, s.tableau.c.size());
      step->keeps_dense = step->keeps_dense * (steepest <= 4 * s.steepest(w, i, 0, extra));
    }
    return is_sound;
  }

  void note_lane_step(LaneView w, double length) override { watch_.after_step(scheme_, w, length, sizer_); }

  void note_lane_attempts(std::uint64_t count, bool has_dense) override {
    setup_.stats.evaluations += count * scheme_.tableau.stages;
    has_dense_from_lane_ = has_dense;
  }

  void conclude_attempt() override {
    if (scheme_.has_unforeseen_end_derivative(work())) *work(scheme_.squared_error) = not_a_number;
    setup_.stats.evaluations += scheme_.tableau.stages;
  }

  EmbeddedScheme scheme_;
  StepKernel attempt_;
  std::optional<StepKernel> interpolate_;
  bool has_dense_ = false;
  bool has_dense_from_lane_ = false;  ///< its coefficients, which are still to be checked
  StiffnessDetector watch_;
  SpectralRadiusTracker radius_;
};

}  // namespace

std::unique_ptr<AdaptiveStepper> make_adaptive_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau) {
  return std::make_unique<AdaptiveRungeKutta>(setup, tableau);
}

}  // namespace simrun::ode
