#include "models/analysis/steady_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::models {
namespace {

constexpr double runaway_size = 1e100;

double largest_of(const RealVector& v) {
  double largest = 0;
  for (const double value : v) largest = std::abs(value) > largest || std::isnan(value) ? std::abs(value) : largest;
  return largest;
}

/// Measures changes relative to the sizes that the variables have at either end of a step.
class RelativeNorm {
 public:
  RelativeNorm(const RealVector& v, const RealVector& step) : scales_(v.size()) {
    for (std::size_t i = 0; i < v.size(); ++i) scales_[i] = std::max(std::abs(v[i]), std::abs(v[i] - step[i]));
    const double floor = 1e-3 * largest_of(scales_) + 1e-300;
    for (double& scale : scales_) scale += floor;
  }

  double operator()(const RealVector& change) const {
    double sum = 0;
    for (std::size_t i = 0; i < change.size(); ++i) sum += (change[i] / scales_[i]) * (change[i] / scales_[i]);
    return std::sqrt(sum);
  }

 private:
  RealVector scales_;
};

RealVector between(const RealVector& from, RealVector to, double fraction) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = std::lerp(from[i], to[i], fraction);
  return to;
}

/// A guess may be so far out that an exponential overflows. It is then drawn towards 0.
RealVector tamed(DescriptorEvaluator& equations, const RealVector& guess) {
  for (int halvings = 0; halvings < 20; ++halvings) {
    RealVector nearer = between(RealVector(guess.size()), guess, std::ldexp(1.0, -halvings));
    if (largest_of(equations.rates(nearer)) < runaway_size) return nearer;
  }
  return guess;
}

}  // namespace

SteadySearch::SteadySearch(const DescriptorSystem& system, std::span<const double> parameters)
    : equations(system, parameters),
      start_(tamed(equations, equations.initial())),
      start_stores_(equations.stores(equations.initial())),
      samples_(samples_about(start_)),
      point_(start_),
      nearest_(start_),
      min_residual_(infinity) {}

void SteadySearch::begin(Phase phase) {
  phase_ = phase;
  point_ = start_;
  if (path != nullptr) path->clear();
  time_step_ = 0;
  share_ = 1;
  steps_ = 0;
  next_trial_ = 5;
}

RealVector SteadySearch::residuals(const RealVector& v) {
  RealVector values = equations.rates(v);
  const RealVector stores = totals.empty() ? RealVector{} : equations.stores(v);
  for (const ConservedTotal& total : totals) {
    values[total.row] = 0;
    for (const auto& [i, weight] : total.weights) values[total.row] += weight * (start_stores_[i] - stores[i]);
  }
  return values;
}

MatrixEntries SteadySearch::store_jacobian(const RealVector& v) {
  MatrixEntries entries = equations.store_jacobian(v);
  std::erase_if(entries, [&](const auto& entry) { return entry.column >= v.size() || is_replaced_[entry.row]; });
  return entries;
}

MatrixEntries SteadySearch::rate_jacobian(const RealVector& v) {
  ++jacobian_count;
  MatrixEntries entries = equations.rate_jacobian(v);
  std::erase_if(entries, [&](const auto& entry) { return entry.column >= v.size() || is_replaced_[entry.row]; });
  const MatrixEntries of_stores = totals.empty() ? MatrixEntries{} : equations.store_jacobian(v);
  for (const ConservedTotal& total : totals) {
    for (const auto& [i, weight] : total.weights) {
      for (const auto& entry : std::ranges::equal_range(of_stores, i, {}, &MatrixEntry<double>::row)) {
        if (entry.column < v.size()) entries.push_back({total.row, entry.column, -weight * entry.value});
      }
    }
  }
  return entries;
}

/// A slope that is infinite, as that of a root at 0, counts as 0, so that a step in time can leave the point.
MatrixEntries SteadySearch::finite_jacobian(const RealVector& v) {
  MatrixEntries entries = rate_jacobian(v);
  for (auto& entry : entries) entry.value = std::isfinite(entry.value) ? entry.value : 0;
  return entries;
}

/// A step is what is to be taken away.
RealVector SteadySearch::moved(RealVector v, const RealVector& step, double factor) const {
  for (std::size_t i = 0; i < v.size(); ++i) {
    v[i] -= factor * step[i];
    if (equations.system.is_nonnegative[i] && v[i] < 0) v[i] = 0;
  }
  return v;
}

/// Each variable may be off by `slack` times its size. One that should be 0 gets the rounding of the others' steps.
bool SteadySearch::is_root(const RealVector& v, double slack, bool with_replaced_rows) {
  const double floor = 1e3 * slack * slack * largest_of(v);
  RealVector radii = v;
  for (double& radius : radii) radius = slack * std::abs(radius) + floor;
  std::vector<Ball> rates = equations.rate_bounds(v, radii);
  // A row that a total replaces vanishes only as closely as the total's other rows do.
  for (const ConservedTotal& total : totals) {
    double radius = 0;
    for (const auto& [i, weight] : total.weights) radius += std::abs(weight) * rates[i].radius;
    rates[total.row].radius = radius;
  }
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const auto [value, radius] = rates[i];
    if (is_replaced_[i] && !with_replaced_rows) continue;
    if (value != 0 && !(std::abs(value) <= 4 * radius && std::isfinite(radius))) return false;
  }
  const RealVector stores = totals.empty() ? RealVector{} : equations.stores(v);
  return std::ranges::all_of(totals, [&](const ConservedTotal& total) {
    double miss = 0;
    double size = 0;
    for (const auto& [i, weight] : total.weights) {
      miss += weight * (start_stores_[i] - stores[i]);
      size += std::abs(weight) * (std::abs(start_stores_[i]) + std::abs(stores[i]));
    }
    return std::abs(miss) <= 2 * slack * size + floor;
  });
}

/// Newton's method only creeps towards a multiple root, and at 0 no rounding stops it, so 0 itself is tried.
bool SteadySearch::has_converged(RealVector& v, const RealVector& peaks, bool has_stalled) {
  RealVector zeroed = v;
  const double noise = epsilon * largest_of(v);
  for (std::size_t i = 0; i < v.size(); ++i) zeroed[i] = std::abs(v[i]) < 1e-14 * peaks[i] + noise ? 0 : v[i];
  const double slack = has_stalled ? 1e-12 : 2 * epsilon;
  if (zeroed == v || !is_root(zeroed, 2 * epsilon)) return is_root(v, slack);
  v = zeroed;
  return true;
}

/// A multiple root is determined to few digits, so what is left of a spent amount goes to the rest of its total.
void SteadySearch::round_to_zero(RealVector& root) {
  RealVector zeroed = root;
  for (std::size_t i = 0; i < root.size(); ++i) {
    if (std::abs(root[i]) < 1e-9 * std::abs(start_[i]) + epsilon * largest_of(root)) zeroed[i] = 0;
  }
  const RealVector misses = residuals(zeroed);
  for (const ConservedTotal& total : totals) zeroed[total.row] += misses[total.row];
  if (is_root(zeroed, 2 * epsilon)) root = zeroed;
}

/// By Deuflhard's natural monotonicity test, which no scaling of the equations affects. `length` is the full step's.
std::optional<RealVector> SteadySearch::damped_step(const RealVector& v, double& length) {
  const PivotedLu<double> lu(v.size(), finite_jacobian(v));
  const RealVector step = lu.solve(residuals(v));
  const RelativeNorm norm(v, step);
  length = norm(step);
  if (!std::isfinite(length)) return std::nullopt;
  if (length < 1e-10) return moved(v, step, 1);
  const double reach = largest_of(step) / (largest_of(v) + 1e-9);
  for (double factor = 1; factor > 1e-4 || factor * reach > 1e-4; factor /= 2) {
    RealVector trial = moved(v, step, factor);
    if (norm(lu.solve(residuals(trial))) <= (1 - factor / 4) * length) return trial;
  }
  return std::nullopt;
}

std::optional<RealVector> SteadySearch::newton(RealVector v) {
  // Down the side of an exponential, each step gains a factor of e.
  constexpr int max_iterations = 400;
  constexpr int iterations_to_stall = 5;
  RealVector peaks(v.size());
  int tiny_steps = 0;
  int linear_steps = 0;
  double last_move = infinity;
  for (int iteration = 0; iteration < max_iterations && largest_of(v) < runaway_size; ++iteration) {
    for (std::size_t i = 0; i < v.size(); ++i) peaks[i] = std::max(peaks[i], std::abs(v[i]));
    if (has_converged(v, peaks, tiny_steps >= iterations_to_stall)) {
      is_multiple_root = linear_steps >= 12;
      if (is_multiple_root) round_to_zero(v);
      if (path != nullptr && iteration > 0) path->back() = v;
      return v;
    }
    double length = 0;
    const std::optional<RealVector> next = damped_step(v, length);
    if (!next || (length < 1e-13 && ++tiny_steps > 4 * iterations_to_stall)) break;
    RealVector change = *next;
    for (std::size_t i = 0; i < v.size(); ++i) change[i] -= v[i];
    const double move = largest_of(change);
    const double ratio = move / std::exchange(last_move, move);
    linear_steps = ratio > 0.4 && ratio < 0.9 ? linear_steps + 1 : std::min(linear_steps, 14) - 1;
    linear_steps = ratio < 0.2 ? 0 : std::max(linear_steps, 0);
    v = *next;
    if (path != nullptr) path->push_back(v);
  }
  return std::nullopt;
}

/// A rate such as exp(-x) has no root, but rounds to 0 far out. There the point is ill determined, and the rate is
/// already next to nothing a good way back towards the start.
bool SteadySearch::is_asymptote(const RealVector& root) {
  const std::vector<Ball> first = equations.rate_bounds(start_, RealVector(root.size()));
  RealVector doubt;
  for (const Ball& rate : equations.rate_bounds(root, RealVector(root.size()))) doubt.push_back(rate.radius + 1e-300);
  doubt = PivotedLu<double>(root.size(), finite_jacobian(root)).solve(doubt);
  if (largest_of(doubt) <= 1e-6 * (largest_of(root) + largest_of(start_))) return false;
  double outside = 0;
  double inside = 1;
  for (int halving = 0; halving < 30; ++halving) {
    const double middle = (outside + inside) / 2;
    (is_root(between(start_, root, middle), 2 * epsilon) ? inside : outside) = middle;
  }
  const RealVector before = equations.rates(between(start_, root, 0.9 * inside));
  for (std::size_t i = 0; i < before.size(); ++i) {
    const double size = std::abs(first[i].value);
    if (size > 1e3 * first[i].radius && std::abs(before[i]) < 1e-11 * size) return true;
  }
  return false;
}

bool SteadySearch::changes_signs(const RealVector& root) const {
  for (std::size_t i = 0; i < root.size(); ++i) {
    if (start_[i] > 0 && root[i] < -1e-6 * start_[i]) return true;
  }
  return false;
}

void SteadySearch::try_newton() {
  constexpr std::size_t max_samples = 8;
  const std::size_t path_length = path != nullptr ? path->size() : 0;
  const std::optional<RealVector> root = newton(point_);
  const bool is_whole = root && (totals.empty() || is_root(*root, 1e-12, true));
  if (is_whole && !is_asymptote(*root)) {
    // A leap to a negative amount is seldom what is meant, so the motion is given a chance to lead elsewhere.
    if (phase_ != Phase::newton || !changes_signs(*root)) {
      point_ = reserve_ && changes_signs(*root) ? *reserve_ : *root;
      phase_ = Phase::found;
      return;
    }
    reserve_ = root;
  }
  if (path != nullptr) path->resize(path_length);
  if (root && !is_whole && samples_.size() < max_samples) {
    samples_.push_back(*root);  // a total only seemed to be conserved
    begin(Phase::newton);
  } else if (phase_ == Phase::newton) {
    begin(Phase::forward);
  }
}

/// The step must be nearly linear: a second iteration would change it by little. That rules out a step so long that it
/// would lead against the motion. Returns its relative length, if it was taken.
std::optional<double> SteadySearch::try_time_step() {
  const MatrixEntries jacobian = finite_jacobian(point_);
  const MatrixEntries mass = store_jacobian(point_);
  const RealVector before = residuals(point_);
  if (time_step_ == 0) {
    double fastest = 1e-6;
    for (const auto& entry : jacobian) fastest = std::max(fastest, std::abs(entry.value));
    time_step_ = (phase_ == Phase::forward ? 0.01 : -0.01) / fastest;
  }
  MatrixEntries matrix = jacobian;
  RealVector driving = before;
  for (double& value : driving) value *= share_;
  for (const auto& [row, column, value] : mass) {
    matrix.push_back({row, column, -value / time_step_});
    driving[row] = before[row];
  }
  const PivotedLu<double> lu(point_.size(), matrix);
  const RealVector step = lu.solve(driving);
  const RealVector next = moved(point_, step, 1);
  RealVector defect = residuals(next);
  for (std::size_t i = 0; i < defect.size(); ++i) defect[i] -= before[i];
  for (const auto& [row, column, value] : jacobian) defect[row] -= value * (next[column] - point_[column]);
  const RelativeNorm norm(point_, step);
  const double length = norm(step);
  const double correction = norm(lu.solve(defect));
  // No step across a jump is nearly linear.
  if (!(correction <= 0.2 * length || correction < 1e-7)) {
    time_step_ /= 3;
    share_ /= 2;
    return std::nullopt;
  }
  time_step_ *= correction < 0.05 * length ? 2 : 1.1;
  share_ = std::min(1.0, 2 * share_);
  point_ = next;
  if (path != nullptr) path->push_back(next);
  return length;
}

void SteadySearch::give_up_phase() {
  if (reserve_) {
    point_ = *reserve_;
    phase_ = Phase::found;
  } else if (phase_ == Phase::forward) {
    begin(Phase::backward);
  } else {
    phase_ = Phase::failed;
  }
}

void SteadySearch::continue_in_time() {
  const std::size_t max_steps = phase_ == Phase::forward ? 3000 + 4 * point_.size() : 500;
  if (++steps_ > max_steps || !(largest_of(point_) < runaway_size)) return give_up_phase();
  const std::optional<double> length = try_time_step();
  if (!std::isnormal(time_step_)) return give_up_phase();
  if (const double residual = largest_of(equations.rates(point_)); residual < min_residual_) {
    min_residual_ = residual;
    nearest_ = point_;
  }
  // A motion that does not come to rest may be circling the point that is sought.
  if (steps_ < next_trial_ || !(length.value_or(1) < 1e-2 || steps_ > next_trial_ + 100)) return;
  next_trial_ = steps_ + steps_ / 4 + 3;
  try_newton();
}

bool SteadySearch::advance() {
  if (phase_ == Phase::newton) {
    totals = find_conserved_totals(equations, samples_);
    is_replaced_.assign(start_.size(), false);
    for (const ConservedTotal& total : totals) is_replaced_[total.row] = true;
    try_newton();
  } else if (phase_ < Phase::found) {
    continue_in_time();
  }
  return phase_ < Phase::found;
}

const RealVector& SteadySearch::find() {
  while (advance()) {
  }
  if (!is_found()) fail_run("no steady state was found from the written values; " + describe_failure());
  return point_;
}

std::string SteadySearch::describe_failure() {
  const RealVector rates = equations.rates(nearest_);
  const auto size_of = [](double rate) { return std::isnan(rate) ? infinity : std::abs(rate); };
  const auto worst = static_cast<std::size_t>(std::ranges::max_element(rates, {}, size_of) - rates.begin());
  std::vector<std::string> values;
  values.reserve(nearest_.size());
  for (std::size_t i = 0; i < nearest_.size(); ++i)
    values.push_back(equations.system.variable_names[i] + " = " + rounded_text(nearest_[i]));
  return fmt::format("it came nearest at {}, where {} is {}. There may be none, or it needs other starting values",
                     listed(values), equations.system.row_names[worst], rounded_text(rates[worst]));
}

/// A total's weights may depend on the parameters, as volumes do. They alone are differenced.
std::optional<RealVector> SteadySearch::tangent(const RealVector& of_parameters) {
  const DescriptorEvaluator::Tangent direct = equations.tangent(point_, RealVector(point_.size()), of_parameters);
  RealVector driving = direct.rates;
  for (const ConservedTotal& total : totals) {
    driving[total.row] = 0;
    for (const auto& [i, weight] : total.weights) driving[total.row] += weight * direct.spent[i];
  }
  double step = 0;
  for (std::size_t p = 0; p < of_parameters.size(); ++p)
    step = std::max(step, of_parameters[p] != 0 ? 1e-5 * std::abs(equations.parameters[p]) : 0);
  step = step > 0 ? step : 1e-5;
  const RealVector stores = equations.stores(point_);
  for (const double shift : totals.empty() ? RealVector{} : RealVector{step, -step}) {
    RealVector parameters(equations.parameters.begin(), equations.parameters.end());
    for (std::size_t p = 0; p < parameters.size(); ++p) parameters[p] += shift * of_parameters[p];
    DescriptorEvaluator beside(equations.system, parameters);
    const std::vector<ConservedTotal> others = find_conserved_totals(beside, samples_);
    if (!std::ranges::equal(others, totals, {}, &ConservedTotal::row, &ConservedTotal::row)) return std::nullopt;
    for (const ConservedTotal& total : others) {
      for (const auto& [i, weight] : total.weights)
        driving[total.row] += weight * (start_stores_[i] - stores[i]) / (2 * shift);
    }
  }
  for (double& value : driving) value = -value;
  RealVector rates = PivotedLu<double>(point_.size(), rate_jacobian(point_)).solve(driving);
  if (is_multiple_root || !std::isfinite(largest_of(rates))) return std::nullopt;
  return rates;
}

}  // namespace simrun::models
