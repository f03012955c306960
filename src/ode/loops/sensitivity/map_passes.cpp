#include "ode/loops/sensitivity/loop_passes.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"

namespace simrun::ode::sensitivity {
namespace {

/// A Runge-Kutta step is Y[0] = x, k[s] = f(Y[s]), Y[s + 1] = x + h*sum a[s][j]*k[j], and ends at the last Y.
class MapPasses final : public LoopPasses {
 public:
  MapPasses(LoopTangents& tangents, LoopReplay& replay, const ButcherTableau* tableau,
            const std::function<void()>& poll)
      : tangents_(tangents),
        replay_(replay),
        tableau_(tableau),
        poll_(poll),
        n_(replay.size()),
        stages_(tableau != nullptr ? tableau->stages : 1),
        states_(stages_, std::vector<double>(n_)),
        rates_(states_),
        work_(n_) {}

  std::vector<double> forward(std::size_t parameter, const std::vector<LoopProbe>& probes) override {
    ProbedValues values(tangents_, probes);
    std::vector<double> found(probes.size());
    std::vector<double> change = tangents_.begin_forward(parameter);
    LagHistory lags(replay_.rhs().system());
    lags.fill(0, change.data());
    for (std::size_t segment = 0; segment < replay_.segment_count(); ++segment) {
      const LoopReplay::Steps& steps = replay_.steps_of(segment);
      for (std::size_t k = 0; k < steps.curves.size(); ++k) {
        const Interpolant step = steps.curves[k].curve;
        replay_.enter(steps.instants[k]);
        if (segment + k == 0) values.read_changes(step.start_time, step.start, change.data(), found);
        lags.keep(count_of(step), change.data());
        push_through(step, change);
        lags.fill(count_of(step) + 1, change.data());
        values.read_changes(step.end_time, step.end, change.data(), found);
      }
    }
    return found;
  }

  std::vector<double> adjoint(const std::vector<LoopProbe>& probes) override {
    ProbedValues values(tangents_, probes);
    std::vector<double> lambda(n_);
    tangents_.begin_adjoint();
    LagHistory lags(replay_.rhs().system());
    for (std::size_t segment = replay_.segment_count(); segment-- > 0;) {
      const LoopReplay::Steps& steps = replay_.steps_of(segment);
      for (std::size_t k = steps.curves.size(); k-- > 0;) {
        const Interpolant step = steps.curves[k].curve;
        replay_.enter(steps.instants[k]);
        values.add_adjoints(step.end_time, step.end, lambda.data());
        lags.fill_transposed(count_of(step) + 1, lambda.data());
        pull_through(step, lambda);
        lags.keep_transposed(count_of(step), lambda.data());
        if (segment + k == 0) values.add_adjoints(step.start_time, step.start, lambda.data());
      }
    }
    lags.fill_transposed(0, lambda.data());
    return tangents_.end_adjoint(std::move(lambda));
  }

 private:
  static void add_multiple(double factor, const std::vector<double>& from, std::vector<double>& to) {
    for (std::size_t i = 0; factor != 0 && i < to.size(); ++i) to[i] += factor * from[i];
  }

  /// The n of a recurrence's step. Nothing else has lags.
  std::size_t count_of(const Interpolant& step) const {
    return tableau_ == nullptr ? static_cast<std::size_t>(step.start_time) : 0;
  }

  double time_of(const Interpolant& step, std::size_t stage) const {
    return step.start_time + (tableau_ != nullptr ? step.length() * tableau_->c[stage] : 0);
  }

  void find_stage_states(const Interpolant& step) {
    poll_();
    for (std::size_t s = 0; s < stages_; ++s) {
      states_[s].assign(step.start, step.start + n_);
      for (std::size_t j = 0; j < s; ++j) add_multiple(step.length() * tableau_->a[s - 1][j], rates_[j], states_[s]);
      if (s + 1 < stages_) replay_.rhs().derivative(time_of(step, s), states_[s].data(), rates_[s].data());
    }
  }

  void push_through(const Interpolant& step, std::vector<double>& change) {
    find_stage_states(step);
    work_ = change;
    for (std::size_t s = 0; s < stages_; ++s) {
      tangents_.linearize(time_of(step, s), states_[s].data());
      tangents_.push_forward(work_.data(), rates_[s].data());
      if (tableau_ == nullptr) return change.swap(rates_[s]);
      work_ = change;
      for (std::size_t j = 0; j <= s; ++j) add_multiple(step.length() * tableau_->a[s][j], rates_[j], work_);
    }
    change.swap(work_);
  }

  /// `rates_[s]` becomes the adjoint of Y[s].
  void pull_through(const Interpolant& step, std::vector<double>& lambda) {
    find_stage_states(step);
    for (std::size_t s = stages_; s-- > 0;) {
      std::ranges::fill(work_, 0);
      for (std::size_t r = s; r < stages_; ++r)
        add_multiple(tableau_ != nullptr ? step.length() * tableau_->a[r][s] : 1,
                     r + 1 < stages_ ? rates_[r + 1] : lambda, work_);
      tangents_.linearize(time_of(step, s), states_[s].data());
      tangents_.pull_back(work_.data(), rates_[s].data(), true);
    }
    if (tableau_ == nullptr) return lambda.swap(rates_.front());
    for (const std::vector<double>& part : rates_) add_multiple(1, part, lambda);
  }

  LoopTangents& tangents_;
  LoopReplay& replay_;
  const ButcherTableau* tableau_;
  const std::function<void()>& poll_;
  std::size_t n_;
  std::size_t stages_;
  std::vector<std::vector<double>> states_;
  std::vector<std::vector<double>> rates_;
  std::vector<double> work_;
};

}  // namespace

ProbedValues::ProbedValues(LoopTangents& tangents, const std::vector<LoopProbe>& probes)
    : tangents_(tangents), probes_(probes) {
  for (std::size_t k = 0; k < probes.size(); ++k) {
    if (!probes[k].is_integral && probes[k].factor != 0) by_time_.emplace(probes[k].to, k);
  }
}

void ProbedValues::read_changes(double t, const double* state, const double* change, std::vector<double>& changes) {
  auto [each, end] = by_time_.equal_range(t);
  if (each != end) tangents_.linearize_subjects(false, t, state);
  for (; each != end; ++each)
    changes[each->second] = probes_[each->second].factor * tangents_.change_of(probes_[each->second].subject, change);
}

bool ProbedValues::add_adjoints(double t, const double* state, double* adjoint) {
  auto [each, end] = by_time_.equal_range(t);
  if (each == end) return false;
  tangents_.linearize_subjects(false, t, state);
  for (; each != end; ++each)
    tangents_.add_adjoint_of(probes_[each->second].subject, probes_[each->second].factor, adjoint, true);
  return true;
}

std::unique_ptr<LoopPasses> make_map_passes(LoopTangents& tangents, LoopReplay& replay, const ButcherTableau* tableau,
                                            const std::function<void()>& poll) {
  return std::make_unique<MapPasses>(tangents, replay, tableau, poll);
}

}  // namespace simrun::ode::sensitivity
