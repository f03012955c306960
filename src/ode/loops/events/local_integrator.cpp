#include "ode/loops/events/local_integrator.hpp"

#include <algorithm>

#include "ode/methods.hpp"
#include "ode/methods/absolute_tolerances.hpp"

namespace simrun::ode {
namespace {

constexpr std::size_t max_cluster_size = 32;

/// A multistep method would begin each cluster at its lowest order.
const Method& method_for_clusters(const IntegratorSettings& settings, bool is_stiff) {
  const Method& own = *settings.method;
  if (own.tableau != nullptr || own.name == "backward_euler") return own;
  const char* name = settings.rtol < 1e-5 ? "dop853" : "dopri5";
  if (is_stiff) name = "radau5";
  return *std::ranges::find(methods(), own.kind == Method::Kind::fixed_step ? "rk4" : name, &Method::name);
}

}  // namespace

LocalIntegrator::LocalIntegrator(const LoopSystem& system, const CompiledRanges& code, const StepperSetup& small,
                                 PiecewiseState& state, SlidingMotion& equations, PulseSearch* pulses,
                                 const Stepper& method)
    : system_(system),
      code_(code),
      small_(small),
      state_(state),
      equations_(equations),
      pulses_(pulses),
      method_(method) {}

/// Visits the states whose equations read a slot, for as long as `visit` returns true.
template <class Visit>
bool LocalIntegrator::all_readers(std::uint32_t slot, const Visit& visit) const {
  return std::ranges::all_of(code_.derivative_readers.of(slot), visit) &&
         std::ranges::all_of(equations_.rows_reading(slot), visit);
}

/// Adds the states downstream of one, and joins any clusters that they meet.
bool LocalIntegrator::add_seed(std::uint32_t seed) {
  if (cluster_of_[seed] != 0) return true;
  std::vector<std::uint32_t>& cluster = clusters_.emplace_back(1, seed);
  const auto label = cluster_of_[seed] = static_cast<std::uint32_t>(clusters_.size());
  const auto join = [&](std::uint32_t reader) {
    if (cluster_of_[reader] == label) return true;
    const std::vector<std::uint32_t> joining =
        cluster_of_[reader] == 0 ? std::vector{reader} : std::exchange(clusters_[cluster_of_[reader] - 1], {});
    for (const std::uint32_t i : joining) cluster_of_[cluster.emplace_back(i)] = label;
    return cluster.size() <= max_cluster_size;
  };
  // NOLINTNEXTLINE(modernize-loop-convert): the cluster grows
  for (std::size_t next = 0; next < cluster.size(); ++next) {
    if (code_.is_summed[cluster[next]] || !all_readers(cluster[next], join)) return false;
  }
  disturbed_count_ += cluster.size();
  return true;
}

bool LocalIntegrator::find_clusters(std::span<const std::uint32_t> changed_slots, std::span<const Renewal> due) {
  cluster_of_.resize(system_.size);
  for (const std::vector<std::uint32_t>& cluster : clusters_) {
    for (const std::uint32_t i : cluster) cluster_of_[i] = 0;
  }
  clusters_.clear();
  disturbed_count_ = 0;
  // Past this, a step of the whole state is cheaper.
  const std::size_t max_disturbed = std::max(2 * max_cluster_size, system_.size / 8);
  const auto add = [&](std::uint32_t seed) { return add_seed(seed) && disturbed_count_ <= max_disturbed; };
  const auto add_slot = [&](std::uint32_t slot) {
    if (slot < system_.size && system_.array_of(slot).moves) return add(slot);
    return !code_.is_summed[slot] && all_readers(slot, add);
  };
  return std::ranges::all_of(changed_slots, add_slot) && std::ranges::all_of(due, add, &Renewal::state);
}

/// The method of the whole state does not know the scale of an array that was all 0 until an event set it.
double LocalIntegrator::absolute_tolerance(std::uint32_t i) {
  const IntegratorSettings& settings = small_.settings;
  const double known = method_.absolute_tolerance(i);
  if (settings.scales_atol.empty() || !settings.scales_atol.front()) return known;
  double& peak = peaks_[&system_.array_of(i)];
  peak = std::max(peak, std::abs(state_[i]));
  return peak > 0 ? std::min(known, std::max(settings.atol.front() * peak, min_atol)) : known;
}

/// True if an array has been 0 throughout, so that only the method of the whole state can find its scale.
bool LocalIntegrator::lacks_scale(const LoopSystem::Array& array) {
  const std::vector<bool>& is_scaled = small_.settings.scales_atol;
  if (is_scaled.empty() || !is_scaled.front() || peaks_[&array] > 0 || nonzero_arrays_.contains(&array)) return false;
  const auto is_zero = [&](const double* state) {
    return std::ranges::all_of(std::span(state + array.start, array.size()), [](double x) { return x == 0; });
  };
  if (is_zero(method_.last_step().start) && is_zero(method_.last_step().end)) return true;
  nonzero_arrays_.insert(&array);
  return false;
}

/// Returns how far the states that the cluster reads are known, or nothing if it reads something nonlocal.
std::optional<double> LocalIntegrator::bind(std::span<const std::uint32_t> cluster) {
  rows_.clear();
  scales_.clear();
  inputs_.clear();
  member_inputs_.clear();
  outside_inputs_.clear();
  double horizon = state_.step_end();
  for (const std::uint32_t i : cluster) {
    const SlidingMotion::Equation equation = equations_.equation_of(i);
    if (!equation.is_local) return std::nullopt;
    rows_.push_back({equation, inputs_.size()});
    const double tolerance = absolute_tolerance(i);
    scales_.push_back(tolerance > 0 ? std::ldexp(1.0, std::ilogb(tolerance)) : 1);
    for (const Access& input : equation.inputs) {
      const std::size_t k = inputs_.size();
      inputs_.push_back(state_.input(input, equation.at));
      if (input.buffer != state_array) continue;
      const std::size_t read = address_of(input, equation.at);
      if (const auto member = std::ranges::find(cluster, read); member != cluster.end()) {
        member_inputs_.emplace_back(k, member - cluster.begin());
      } else if (system_.array_of(read).moves) {
        horizon = std::min(horizon, outside_inputs_.emplace_back(k, state_.curve(read)).second.to);
      }
    }
  }
  return horizon;
}

Stepper& LocalIntegrator::stepper_for_cluster() {
  const Method& method = method_for_clusters(small_.settings, small_.stats.jacobians > 0);
  ClusterMethod& own = methods_[{size(), &method}];
  if (own.stepper) return *own.stepper;
  own.settings = small_.settings;
  own.settings.method = &method;
  own.settings.atol.assign(size(), 1);
  own.settings.scales_atol.clear();
  own.rhs = std::make_unique<Rhs>(own_graph_, static_cast<CallbackRhs&>(*this));
  own.stepper =
      method.make({small_.system, *own.rhs, small_.parameters, nullptr, own.settings, small_.span, own_stats_});
  return *own.stepper;
}

/// Gives the states their curves. False if the step fails, comes to nothing, or is the first to move an array from 0.
bool LocalIntegrator::take_step(std::span<const std::uint32_t> cluster, Stepper& stepper, double step_size,
                                double limit) {
  try {
    stepper.start(state_.now(), work_.data(), std::min(step_size, limit - state_.now()));
    stepper.step(limit);
  } catch (const StepFailure&) {
    return false;  // the method of the whole state will say why
  }
  const Interpolant& step = stepper.interpolant();
  const double shortest = 1e4 * epsilon * (std::abs(state_.now()) + std::abs(method_.last_step().length()));
  if (step.end_time < limit && step.length() < shortest) return false;
  for (std::size_t k = 0; k < cluster.size(); ++k) {
    if (step.start[k] == 0 && step.end[k] != 0 && lacks_scale(system_.array_of(cluster[k]))) return false;
  }
  for (std::size_t k = 0; k < cluster.size(); ++k) {
    StateCurve curve = StateCurve::of(step, k);
    curve.start *= scales_[k];
    curve.end *= scales_[k];
    for (double& coefficient : curve.dense) coefficient *= scales_[k];
    state_.replace(cluster[k], curve);
  }
  return true;
}

bool LocalIntegrator::integrate(std::span<const std::uint32_t> cluster, double step_size,
                                std::vector<Renewal>& renewals) {
  const std::optional<double> horizon = bind(cluster);
  if (!horizon) return false;
  work_.clear();
  for (std::size_t k = 0; k < cluster.size(); ++k) work_.push_back(state_[cluster[k]] / scales_[k]);
  Stepper& stepper = stepper_for_cluster();
  if (!take_step(cluster, stepper, step_size, *horizon)) return false;
  for (int repeats = 0; pulses_ != nullptr; ++repeats) {
    const double peak = pulses_->first_peak(state_, cluster, stepper.last_step().end_time);
    if (peak == infinity) break;
    if (!take_step(cluster, stepper, infinity, PulseSearch::next_end(state_.now(), peak, repeats))) return false;
  }
  const double end = stepper.last_step().end_time;
  for (std::size_t k = 0; k < cluster.size() && end != state_.step_end(); ++k)
    renewals.push_back({end, cluster[k], end < *horizon ? stepper.step_size() : infinity});
  return true;
}

bool LocalIntegrator::follow(std::span<const std::uint32_t> changed_slots, std::span<const Renewal> due,
                             std::vector<std::uint32_t>& moved, std::vector<Renewal>& renewals) {
  if (!find_clusters(changed_slots, due)) return false;
  std::vector<double> step_sizes(clusters_.size(), infinity);
  for (const Renewal& renewal : due) step_sizes[cluster_of_[renewal.state] - 1] = renewal.step_size;
  for (std::size_t c = 0; c < clusters_.size(); ++c) {
    if (!clusters_[c].empty() && !integrate(clusters_[c], step_sizes[c], renewals)) return false;
    moved.insert(moved.end(), clusters_[c].begin(), clusters_[c].end());
  }
  return true;
}

void LocalIntegrator::derivative(double t, const double* scaled, double* out) {
  for (const auto& [input, k] : member_inputs_) inputs_[input] = scaled[k] * scales_[k];
  for (const auto& [input, curve] : outside_inputs_) inputs_[input] = curve.at(t);
  for (std::size_t k = 0; k < rows_.size(); ++k)
    out[k] = equations_.evaluate(rows_[k].equation, t, inputs_.data() + rows_[k].first_input) / scales_[k];
}

SparsePattern LocalIntegrator::pattern() { return full_pattern(size()); }

/// By differences, which serve Newton's method. No method for clusters reads the derivatives by time.
void LocalIntegrator::jacobian(double t, const double* scaled, double* entries) {
  const std::size_t n = size();
  std::vector<double> moved(scaled, scaled + n);
  std::vector<double> rates(2 * n);
  derivative(t, scaled, rates.data());
  for (std::size_t column = 0; column < n; ++column) {
    moved[column] += 1e-8 * (std::abs(scaled[column]) + (small_.settings.rtol > 0 ? 1 / small_.settings.rtol : 1));
    derivative(t, moved.data(), rates.data() + n);
    for (std::size_t row = 0; row < n; ++row) {
      const double entry = (rates[n + row] - rates[row]) / (moved[column] - scaled[column]);
      entries[row * n + column] = std::isfinite(entry) ? entry : 0;
    }
    moved[column] = scaled[column];
  }
  std::fill_n(entries + n * n, n, 0);
}

}  // namespace simrun::ode
