#include "ode/loops/events/piecewise_state.hpp"

#include <algorithm>
#include <utility>

namespace simrun::ode {

StateCurve StateCurve::of(const Interpolant& step, std::size_t i) {
  StateCurve curve{step.start_time, step.end_time, step.start[i], step.end[i], step.dense_count};
  for (std::size_t k = 0; k < step.dense_count; ++k) curve.dense.at(k) = step.dense[k * step.size + i];
  return curve;
}

/// The nested form is run on polynomials in the new fraction s, and then taken apart by dividing by s and 1 - s in
/// turn.
StateCurve StateCurve::between(double first, double last) const {
  if (first == from && last == to) return *this;
  StateCurve part{first, last, at(first), at(last), dense_count};
  const double origin = (first - from) / (to - from);
  const double width = (last - first) / (to - from);
  std::array<double, max_dense_count + 2> powers{};
  std::size_t count = 0;
  const auto nest = [&](double constant, bool rises) {
    const double factor = rises ? origin : 1 - origin;
    const double slope = rises ? width : -width;
    for (std::size_t k = count++; k > 0; --k) powers[k] = factor * powers[k] + slope * powers[k - 1];
    powers[0] = constant + factor * powers[0];
  };
  for (std::size_t k = dense_count; k-- > 0;) nest(dense[k], k % 2 == 0);
  nest(end - start, false);
  nest(0, true);
  std::size_t lowest = 1;
  for (std::size_t k = 0; k < dense_count; ++k) {
    const bool divides_by_rest = k % 2 == 0;
    // (q - q(1))/(1 - s) has the coefficients -(q[j + 1] + q[j + 2] + ...), which are left one place up.
    double tail = 0;
    for (std::size_t j = count; divides_by_rest && --j > lowest;) powers[j] = -(tail += powers[j]);
    ++lowest;
    part.dense[k] = powers[lowest];
    for (std::size_t j = lowest + 1; !divides_by_rest && j < count; ++j) part.dense[k] += powers[j];
  }
  return part;
}

void CurveBundle::reset(std::size_t size, double from, double to) {
  values_.assign((2 + StateCurve::max_dense_count) * size, 0);
  step_ = {from, to, size, values_.data(), values_.data() + size, values_.data() + 2 * size};
}

void CurveBundle::set(std::size_t k, const StateCurve& curve) {
  const StateCurve part = curve.between(step_.start_time, step_.end_time);
  values_[k] = part.start;
  values_[step_.size + k] = part.end;
  for (std::size_t j = 0; j < part.dense_count; ++j) values_[(2 + j) * step_.size + k] = part.dense[j];
  step_.dense_count = std::max(step_.dense_count, part.dense_count);
}

const Interpolant& NonlocalCurves::fit(const Interpolant& step) {
  // A delayed value, or a sum of functions, can bend during a step in which the states are straight.
  constexpr std::size_t min_dense_count = 2;
  const LoopSystem& system = rhs_.system();
  std::vector<double> values(system.sum_size + system.extra_size);
  const auto sample = [&](double t, const double* state) {
    rhs_.evaluate_nonlocal_inputs(t, state);
    std::copy_n(rhs_.tables() + first_delayed(), system.extra_size,
                std::copy_n(rhs_.sums(), system.sum_size, values.begin()));
    return std::span<const double>(values);
  };
  return curves_.fit(step, values.size(), std::max(step.dense_count, min_dense_count), sample);
}

std::size_t NonlocalCurves::index_of(const Access& access, const AxisNumbers& point) const {
  const std::size_t address = address_of(access, point);
  return access.buffer == sum_array ? address : rhs_.system().sum_size + address - first_delayed();
}

void PiecewiseState::enter_step(Stepper& method) {
  method_ = &method;
  step_ = method.last_step();
  has_dense_ = has_nonlocal_inputs_ = has_nonlocal_curves_ = false;
}

const Interpolant& PiecewiseState::dense_output() {
  if (std::exchange(has_dense_, true)) return step_;
  forget_nonlocal_inputs();
  return step_ = method_->interpolant();
}

bool PiecewiseState::leave_step() {
  if (method_ == nullptr) return false;
  const bool is_whole = now_ == step_.end_time;
  if (is_whole) {
    std::copy_n(step_.end, values_.size(), values_.begin());
  } else {
    dense_output().fill(step_.fraction_at(now_), values_.data());
  }
  for (const auto& [i, curve] : curves_) {
    values_[i] = curve.at(now_);
    positions_[i] = 0;
  }
  const bool has_changed = !is_whole || !curves_.empty();
  curves_.clear();
  method_ = nullptr;
  return has_changed;
}

double PiecewiseState::at(std::size_t i, double t) {
  if (method_ == nullptr) return values_[i];
  if (has_own_curve(i)) return curves_[positions_[i] - 1].second.at(t);
  if (t == step_.end_time) return step_.end[i];
  return t == step_.start_time ? step_.start[i] : dense_output().at(i, step_.fraction_at(t));
}

StateCurve PiecewiseState::curve(std::size_t i) {
  return has_own_curve(i) ? curves_[positions_[i] - 1].second : StateCurve::of(dense_output(), i);
}

void PiecewiseState::set(std::size_t i, double value) {
  forget_nonlocal_inputs();
  if (method_ != nullptr) return replace(i, {now_, step_.end_time, value, value});
  values_[i] = value;
}

void PiecewiseState::replace(std::size_t i, const StateCurve& curve) {
  positions_.resize(values_.size());
  if (positions_[i] == 0) {
    curves_.emplace_back();
    positions_[i] = static_cast<std::uint32_t>(curves_.size());
  }
  curves_[positions_[i] - 1] = {static_cast<std::uint32_t>(i), curve};
}

const double* PiecewiseState::whole() {
  if (method_ == nullptr) return values_.data();
  whole_.resize(values_.size());
  for (std::size_t i = 0; i < whole_.size(); ++i) whole_[i] = at(i, now_);
  return whole_.data();
}

double PiecewiseState::input(const Access& access, const AxisNumbers& point) {
  if (access.buffer == state_array) return at(address_of(access, point), now_);
  if (!has_nonlocal_inputs_ && is_nonlocal(rhs_.system(), access)) {
    const double* const state = whole();  // which may evaluate the step's own equations
    rhs_.reads_after_jumps = true;
    rhs_.evaluate_nonlocal_inputs(now_, state);
    rhs_.reads_after_jumps = false;
    has_nonlocal_inputs_ = true;
  }
  return read_input(rhs_, access, point, values_.data());
}

void PiecewiseState::gather(std::span<const Access> accesses, const AxisNumbers& point, std::vector<double>& inputs) {
  inputs.clear();
  for (const Access& access : accesses) inputs.push_back(input(access, point));
}

/// A change that matters to a reader of a sum or a delay ends the step, so the method's own dense output serves.
const NonlocalCurves& PiecewiseState::nonlocal_curves() {
  if (!std::exchange(has_nonlocal_curves_, true)) {
    nonlocal_curves_.fit(dense_output());
    forget_nonlocal_inputs();
  }
  return nonlocal_curves_;
}

const Interpolant& PiecewiseState::along(std::span<const Access> accesses, const AxisNumbers& point,
                                         CurveBundle& bundle, double limit, std::size_t spare) {
  double end = std::min(step_end(), limit);
  for (const Access& access : accesses) {
    if (access.buffer == state_array) end = std::min(end, horizon(address_of(access, point)));
  }
  bundle.reset(accesses.size() + spare, now_, end);
  for (std::size_t k = 0; k < accesses.size(); ++k) {
    if (accesses[k].buffer == state_array) {
      bundle.set(k, curve(address_of(accesses[k], point)));
    } else if (is_nonlocal(rhs_.system(), accesses[k])) {
      bundle.set(k, nonlocal_curves().of(accesses[k], point));
    } else {
      bundle.set(k, input(accesses[k], point));
    }
  }
  return bundle.interpolant();
}

PointEvaluator::PointEvaluator(const PointFunctions& functions, PiecewiseState& state, const StepperSetup& small)
    : functions_(functions), state_(state), branches_(small.branches) {
  evaluators_.reserve(functions.size());
  for (std::size_t k = 0; k < functions.size(); ++k) evaluators_.emplace_back(functions[k].kernel, small.parameters);
}

double PointEvaluator::operator()(std::size_t address) {
  const LoopPoint point = functions_.find(address);
  state_.gather(functions_[point.function].inputs, point.at, inputs_);
  return (*this)(point.function, state_.now(), inputs_.data());
}

}  // namespace simrun::ode
