#include <numeric>
#include <set>

#include "ode/loops/loop_steppers.hpp"
#include "ode/loops/sensitivity/loop_passes.hpp"
#include "ode/loops/sensitivity/vector_quadrature.hpp"
#include "ode/methods.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode::sensitivity {
namespace {

/// The unknowns are s as a function of t, or lambda as one of -t, so that both run forward.
class FlowPasses final : public LoopPasses, private CallbackRhs {
 public:
  FlowPasses(LoopTangents& tangents, LoopReplay& replay, const StepperSetup& small, const std::function<void()>& poll)
      : tangents_(tangents),
        replay_(replay),
        small_(small),
        poll_(poll),
        n_(replay.rhs().size()),
        state_(n_),
        work_(n_),
        discarded_(n_) {
    const Method* const own = small.settings.method;
    const bool is_explicit = own->kind == Method::Kind::adaptive && own->tableau != nullptr;
    settings_.method = is_explicit ? own : &*std::ranges::find(methods(), has_bdf() ? "auto" : "radau5", &Method::name);
    settings_.rtol = small.settings.rtol > 0 ? std::clamp(small.settings.rtol, 1e-13, 1e-6) : 1e-9;
    settings_.atol.assign(n_, default_atol);
    settings_.scales_atol.assign(n_, true);
  }

  std::vector<double> forward(std::size_t parameter, const std::vector<LoopProbe>& probes) override {
    direction_ = 1;
    unknowns_ = tangents_.begin_forward(parameter);
    quadrature_ = {probes.size(), 0, settings_.rtol};
    take_pass(probes);
    for (std::size_t k = 0; k < probes.size(); ++k) {
      found_[k] += quadrature_.totals()[k];
      for (const auto& [scalar, weight] : probes[k].of_scalars) found_[k] += weight * tangents_.scalar(scalar);
    }
    return found_;
  }

  std::vector<double> adjoint(const std::vector<LoopProbe>& probes) override {
    direction_ = -1;
    tangents_.begin_adjoint();
    unknowns_.assign(n_, 0);
    for (const LoopProbe& probe : probes) {
      for (const auto& [scalar, weight] : probe.of_scalars) tangents_.scalar(scalar) += weight;
    }
    quadrature_ = {tangents_.gathered_count(), replay_.rhs().system().table_size, settings_.rtol};
    take_pass(probes);
    tangents_.add_gathered(quadrature_.totals());
    return tangents_.end_adjoint(unknowns_);
  }

 private:
  bool is_forward() const { return direction_ > 0; }

  void take_pass(const std::vector<LoopProbe>& probes) {
    const TimeSpan& span = replay_.history().span;
    probes_ = &probes;
    found_.assign(probes.size(), 0);
    stops_.clear();
    for (const LoopProbe& probe : probes) {
      if (probe.factor != 0) stops_.insert({direction_ * probe.from, direction_ * probe.to});
    }
    ProbedValues values(tangents_, probes);
    const Rhs rhs(own_graph_, static_cast<CallbackRhs&>(*this));
    const TimeSpan own_span = is_forward() ? span : TimeSpan{-span.stop, -span.start};
    const StepperSetup setup{small_.system, rhs, small_.parameters, nullptr, settings_, own_span, small_.stats};
    const std::unique_ptr<Stepper> stepper = settings_.method->name == "auto"
                                                 ? make_large_automatic(setup, replay_.rhs().system())
                                                 : settings_.method->make(setup);
    now_ = own_span.start;
    needs_start_ = true;
    step_size_ = 0;
    open_integrals_.clear();
    is_forward() ? go_forward(*stepper, values) : go_back(*stepper, values);
  }

  /// A probe at the time of an instant reads the state after it.
  void go_forward(Stepper& stepper, ProbedValues& values) {
    const std::vector<LoopInstant>& instants = replay_.history().instants;
    std::size_t passed = 0;
    const auto pass_instants = [&](std::size_t last) {
      for (; passed <= last; needs_start_ = true) tangents_.push_through(instants[passed++], unknowns_.data());
      replay_.enter(last);
    };
    for (std::size_t segment = 0; segment < replay_.segment_count(); ++segment) {
      const LoopReplay::Steps& steps = replay_.steps_of(segment);
      for (std::size_t k = 0; k < steps.curves.size(); ++k) {
        recorded_ = steps.curves[k].curve;
        pass_instants(steps.instants[k]);
        reach_stop(values, recorded_.start);
        follow_recorded_step(stepper, values);
      }
    }
    pass_instants(instants.size() - 1);
    reach_stop(values, replay_.final_state().data());
  }

  void go_back(Stepper& stepper, ProbedValues& values) {
    const std::vector<LoopInstant>& instants = replay_.history().instants;
    std::size_t left = instants.size();
    const auto pass_instants = [&](std::size_t count) {
      for (; left > count; needs_start_ = true) tangents_.pull_through(instants[--left], unknowns_.data());
    };
    reach_stop(values, replay_.final_state().data());
    for (std::size_t segment = replay_.segment_count(); segment-- > 0;) {
      const LoopReplay::Steps& steps = replay_.steps_of(segment);
      for (std::size_t k = steps.curves.size(); k-- > 0;) {
        recorded_ = steps.curves[k].curve;
        pass_instants(steps.instants[k] + 1);
        replay_.enter(steps.instants[k]);
        follow_recorded_step(stepper, values);
        reach_stop(values, recorded_.start);
      }
    }
    pass_instants(0);
  }

  void reach_stop(ProbedValues& values, const double* state) {
    if (!stops_.contains(now_)) return;
    const double t = direction_ * now_;
    if (is_forward()) values.read_changes(t, state, unknowns_.data(), found_);
    if (!is_forward()) values.add_adjoints(t, state, unknowns_.data());
    needs_start_ = needs_start_ || !is_forward();
    step_size_ = 0;
    open_integrals_.clear();
    for (std::size_t k = 0; k < probes_->size(); ++k) {
      const LoopProbe& probe = (*probes_)[k];
      const bool is_open = is_forward() ? probe.from <= t && t < probe.to : probe.from < t && t <= probe.to;
      if (probe.is_integral && probe.factor != 0 && is_open) open_integrals_.push_back(k);
    }
    linearized_at_ = not_a_number;
  }

  void follow_recorded_step(Stepper& stepper, ProbedValues& values) {
    const double end = is_forward() ? recorded_.end_time : -recorded_.start_time;
    linearized_at_ = not_a_number;
    while (now_ < end) {
      const auto stop = stops_.upper_bound(now_);
      const double limit = stop != stops_.end() ? std::min(*stop, end) : end;
      if (same_output_time(limit, now_)) {
        now_ = limit;
        needs_start_ = true;
      } else {
        poll_();
        if (std::exchange(needs_start_, false)) stepper.start(now_, unknowns_.data(), step_size_);
        stepper.step(limit);
        step_size_ = stepper.step_size();
        ++small_.stats.steps;
        if (!is_forward() || !open_integrals_.empty()) add_quadrature(stepper.interpolant());
        now_ = stepper.last_step().end_time;
        std::copy_n(stepper.last_step().end, n_, unknowns_.begin());
      }
      if (now_ < end) reach_stop(values, state_at(direction_ * now_));
    }
  }

  void add_quadrature(const Interpolant& step) {
    if (!is_forward()) tangents_.take_gathered(quadrature_.totals());
    const auto integrand = [&](double fraction, std::span<double> values) {
      step.fill(fraction, work_.data());
      linearize_at(step.time_at(fraction));
      for (const std::size_t k : open_integrals_) {
        const LoopProbe& probe = (*probes_)[k];
        if (is_forward()) values[k] += probe.factor * tangents_.change_of(probe.subject, work_.data());
        if (!is_forward()) tangents_.add_adjoint_of(probe.subject, probe.factor, nullptr, true);
      }
      if (is_forward()) return;
      tangents_.pull_back(work_.data(), discarded_.data(), true);
      tangents_.take_gathered(values);
    };
    quadrature_.add_step(integrand, step.length());
  }

  /// A stepper may probe beyond its limit, where the recorded polynomial says nothing.
  const double* state_at(double t) {
    recorded_.fill(std::clamp(recorded_.fraction_at(t), 0.0, 1.0), state_.data());
    return state_.data();
  }

  void linearize_at(double own_time) {
    if (std::exchange(linearized_at_, own_time) == own_time) return;
    const double t = direction_ * own_time;
    tangents_.linearize(t, state_at(t));
    if (!open_integrals_.empty()) tangents_.linearize_subjects(true, t, state_.data());
  }

  std::size_t size() const override { return n_; }
  bool has_whole_jacobian() const override { return replay_.rhs().has_whole_jacobian(); }
  std::span<const std::size_t> array_ends() const override { return replay_.rhs().array_ends(); }

  void derivative(double own_time, const double* unknowns, double* out) override {
    linearize_at(own_time);
    if (is_forward()) return tangents_.push_forward(unknowns, out);
    tangents_.pull_back(unknowns, out, false);
    for (const std::size_t k : open_integrals_)
      tangents_.add_adjoint_of((*probes_)[k].subject, (*probes_)[k].factor, out, false);
  }

  SparsePattern pattern() override {
    SparsePattern own = replay_.rhs().pattern();
    entry_count_ = own.columns.size();
    if (is_forward()) return own;
    SparsePattern transposed;
    transposed.row_starts.assign(n_ + 1, 0);
    for (const std::uint32_t column : own.columns) ++transposed.row_starts[column + 1];
    std::partial_sum(transposed.row_starts.begin(), transposed.row_starts.end(), transposed.row_starts.begin());
    std::vector<std::uint32_t> next = transposed.row_starts;
    transposed.columns.resize(entry_count_);
    transposed_entries_.resize(entry_count_);
    for (std::uint32_t row = 0; row < n_; ++row) {
      for (std::uint32_t e = own.row_starts[row]; e < own.row_starts[row + 1]; ++e)
        transposed.columns[transposed_entries_[e] = next[own.columns[e]]++] = row;
    }
    return transposed;
  }

  /// No method of a pass reads the derivatives by time.
  void jacobian(double own_time, const double* /*unknowns*/, double* entries) override {
    const double t = direction_ * own_time;
    replay_.rhs().jacobian(t, state_at(t), entries);
    if (is_forward()) return;
    const std::vector<double> own(entries, entries + entry_count_);
    for (std::size_t e = 0; e < entry_count_; ++e) entries[transposed_entries_[e]] = own[e];
  }

  LoopTangents& tangents_;
  LoopReplay& replay_;
  StepperSetup small_;
  const std::function<void()>& poll_;
  std::size_t n_;
  IntegratorSettings settings_;
  Graph own_graph_;  ///< only a lock for the caches of the steppers
  std::vector<double> state_;
  std::vector<double> work_;
  std::vector<double> discarded_;
  std::size_t entry_count_ = 0;
  std::vector<std::uint32_t> transposed_entries_;

  // Of the present pass. Its own time is `direction_` times the run's.
  double direction_ = 1;
  const std::vector<LoopProbe>* probes_ = nullptr;
  std::set<double> stops_;
  std::vector<std::size_t> open_integrals_;
  std::vector<double> unknowns_;
  std::vector<double> found_;
  VectorQuadrature quadrature_{0, 0, 0};
  Interpolant recorded_;
  double now_ = 0;
  double step_size_ = 0;
  double linearized_at_ = not_a_number;
  bool needs_start_ = true;
};

}  // namespace

std::unique_ptr<LoopPasses> make_flow_passes(LoopTangents& tangents, LoopReplay& replay, const StepperSetup& small,
                                             const std::function<void()>& poll) {
  return std::make_unique<FlowPasses>(tangents, replay, small, poll);
}

}  // namespace simrun::ode::sensitivity
