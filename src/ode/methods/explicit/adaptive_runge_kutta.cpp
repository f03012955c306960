#include <array>

#include "ode/batch/batch_adaptive_rk.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/explicit/embedded_scheme.hpp"
#include "ode/methods/explicit/interpolant_refit.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// In four sums, which the compiler vectorises.
double squared_distance(std::size_t n, const double* a, const double* b, const double* weights) {
  const auto term = [&](std::size_t i) {
    const double gap = (a[i] - b[i]) * weights[i];
    return gap * gap;
  };
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= n; i += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += term(i + k);
  }
  for (; i < n; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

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
    if (!scheme_.keeps_interpolant(work())) refit_.apply(scheme_, attempt_, step_, work());
    // The coefficients can overflow a little before the states do.
    if (!all_finite(step_.dense + 2 * n_, n_))
      std::fill_n(work(scheme_.dense + 2 * n_), (step_.dense_count - 2) * n_, 0);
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
    integrate_batch_adaptively(batch, setup_, scheme_, [this](LaneView w, double end_time) -> const Interpolant* {
      w.read(0, {work(), scheme_.layout.kept()});
      if (!scheme_.keeps_interpolant(work())) return nullptr;  // a refit needs the parameters of the lane's run
      step_.set_times(0, w[scheme_.t], end_time, end_time);
      has_dense_ = false;
      has_dense_from_lane_ = true;
      return &interpolant();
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

  void begin_step(bool fresh) override {
    has_dense_ = false;
    if (fresh) {
      rhs_.derivative(*work(scheme_.t), step_.start, work(scheme_.stage_derivatives));
      ++setup_.stats.evaluations;
      radius_.note_change();
      return;
    }
    watch_.after_step(scheme_, work(), step_.length(), sizer_);
    std::copy_n(work(scheme_.end_derivative()), n_, work(scheme_.stage_derivatives));
  }

  void attempt() override {
    has_dense_from_lane_ = false;
    const bool tracks_radius = !attempt_.is_traced() && !scheme_.tableau.coarse_error.empty();
    if (tracks_radius) {
      *work(scheme_.tracked_radius) =
          radius_.update(rhs_, scheme_, work(), work(scheme_.stage_derivatives), setup_.stats.evaluations);
    }
    attempt_(work());
    if (tracks_radius) count_untracked_mode();
    conclude_attempt();
  }

  /// A mode can outgrow the tracked radius within a step. Well before it spoils the step's end, it shows in the
  /// estimate of `EmbeddedScheme::spectral_radius`, which is summed in another order here because every attempt pays
  /// for it.
  void count_untracked_mode() {
    double* const w = work();
    const double* const last_derivative = w + scheme_.end_derivative();
    const double squared_radius = squared_distance(n_, last_derivative, last_derivative - n_, w + scheme_.weights) /
                                  squared_distance(n_, w + scheme_.end, w + scheme_.last_stage, w + scheme_.weights);
    const double known = std::max(1.5 * w[scheme_.tracked_radius], 2 / std::abs(w[scheme_.h]));
    if (!(squared_radius > known * known)) return;
    radius_.note_change();
    w[scheme_.squared_error] = std::max(w[scheme_.squared_error], scheme_.fast_mode_error(w, squared_radius, 0));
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
    step->keeps_dense = s.keeps_interpolant(w);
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
  InterpolantRefit refit_;
};

}  // namespace

std::unique_ptr<AdaptiveStepper> make_adaptive_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau) {
  return std::make_unique<AdaptiveRungeKutta>(setup, tableau);
}

}  // namespace simrun::ode
