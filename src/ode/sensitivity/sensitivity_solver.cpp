#include "ode/sensitivity/sensitivity_solver.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "ode/methods.hpp"

namespace simrun::ode::sensitivity {
namespace {

/// Takes the unknowns of a linear flow along the legs of one pass.
///
/// They have an error control of their own, because the run's steps may be far too long for them, as at an equilibrium.
/// Time is counted from each recorded step's edge, so that a fast transient is resolved however late it comes.
class VariationalIntegrator {
 public:
  VariationalIntegrator(CheckpointReplay& replay, AdMode sweep, std::size_t parameter, IntegratorSettings settings,
                        Stats& stats)
      : replay_(replay), sweep_(sweep), parameter_(parameter), settings_(std::move(settings)), stats_(stats) {}

  void carry(const ContinuousSegment& leg, std::vector<double>& unknowns) {
    const Checkpoint& start = replay_.recording.stretches[leg.stretch].start;
    ModeStepper& engine = engine_for(start.compiled_mode);
    std::ranges::copy(start.pieces, engine.pieces.begin());
    const Steps& steps = replay_.steps_of(leg.stretch);
    const TimeSpan& span = replay_.span;
    const std::size_t first = steps.find(leg.from, span);
    const std::size_t count = steps.find(leg.to, span) + 1 - first;
    for (std::size_t k = 0; k < count; ++k) {
      const Steps::Step step = steps[first + (sweep_ == AdMode::forward ? k : count - 1 - k)];
      const double from = span.before(step.from, leg.from) ? leg.from : step.from;
      const double to = span.earlier(step.to, leg.to);
      if (!span.before(from, to)) continue;
      load(engine, step.shape, sweep_ == AdMode::forward ? from : to);
      engine.map ? assign(engine, unknowns) : integrate(engine, std::abs(to - from), unknowns);
      if (++steps_ % 256 == 0) replay_.poll();
    }
  }

 private:
  struct ModeStepper {
    const VariationalSystem* code = nullptr;
    std::vector<double> pieces;
    std::unique_ptr<Stepper> stepper;
    std::optional<Evaluator> map;
  };

  ModeStepper& engine_for(const CompiledMode* compiled_mode) {
    ModeStepper& engine = engines_[compiled_mode];
    if (engine.code != nullptr) return engine;
    const VariationalSystem& code =
        replay_.linearizer.linear_flow(compiled_mode, sweep_, replay_.recording.max_dense_count);
    engine.code = &code;
    engine.pieces.resize(code.piece_count);
    if (sweep_ == AdMode::forward) engine.pieces[code.direction + parameter_] = 1;
    if (code.map) {
      engine.map.emplace(*code.map, replay_.parameters);
    } else {
      engine.stepper = settings_.method->make(
          {code.system, *code.flow, replay_.parameters, engine.pieces.data(), settings_, {0, infinity}, stats_});
    }
    return engine;
  }

  void load(ModeStepper& engine, const Interpolant& shape, double edge) const {
    const VariationalSystem& code = *engine.code;
    double* const header = &engine.pieces[code.header];
    header[VariationalSystem::first_fraction] = shape.fraction_at(edge);
    header[VariationalSystem::fraction_rate] = (sweep_ == AdMode::forward ? 1 : -1) / std::abs(shape.length());
    header[VariationalSystem::start_time] = shape.start_time;
    header[VariationalSystem::length] = shape.length();
    double* const end = std::copy_n(shape.start, (2 + shape.dense_count) * shape.size, &engine.pieces[code.shape]);
    std::fill(end, &engine.pieces[code.direction], 0);
  }

  void assign(ModeStepper& engine, std::vector<double>& unknowns) {
    next_.resize(unknowns.size());
    if (engine.map) (*engine.map)(nullptr, unknowns.data(), engine.pieces.data(), next_.data());
    unknowns.swap(next_);
  }

  void integrate(ModeStepper& engine, double length, std::vector<double>& unknowns) {
    constexpr std::size_t most_steps = 1'000'000;
    Stepper& stepper = *engine.stepper;
    // The whole of the recorded step will most often do, and trying it costs no more than taking it in two.
    const bool tries_whole = step_size_ == 0 || step_size_ > length / 4 || took_whole_;
    stepper.start(0, unknowns.data(), tries_whole ? length : step_size_);
    std::size_t taken = 0;
    for (; stepper.last_step().end_time != length; ++taken) {
      if (taken == most_steps) throw NotDifferentiable("the derivatives change far faster than the solution");
      if (taken % 256 == 255) replay_.poll();
      stepper.step(length);
    }
    stats_.steps += taken;
    took_whole_ = taken == 1;
    step_size_ = stepper.step_size();
    std::copy_n(stepper.last_step().end, unknowns.size(), unknowns.begin());
  }

  CheckpointReplay& replay_;
  AdMode sweep_;
  std::size_t parameter_;
  IntegratorSettings settings_;
  Stats& stats_;
  std::map<const CompiledMode*, ModeStepper> engines_;
  std::vector<double> next_;
  double step_size_ = 0;
  bool took_whole_ = false;
  std::size_t steps_ = 0;
};

/// A change of 0 stays 0, even where the slope is infinite.
void follow(std::uint32_t to, std::uint32_t from, double factor, std::vector<double>& z) {
  if (to == from) z[to] = 0;
  if (z[from] != 0) z[to] += factor * z[from];
}

}  // namespace

/// Each unknown may be off by `share` of the relative tolerance, times its typical size.
IntegratorSettings SensitivitySolver::settings_with(std::vector<double> sizes_of_unknowns, double share) const {
  IntegratorSettings settings;
  settings.method = &*std::ranges::find(methods(), is_stiff_ ? "rodas5p" : "auto", &Method::name);
  settings.rtol = replay_.settings.rtol > 0 ? std::clamp(10 * replay_.settings.rtol, 1e-13, 1e-5) : 1e-9;
  settings.atol = std::move(sizes_of_unknowns);
  for (double& atol : settings.atol) atol *= share * settings.rtol;
  return settings;
}

std::vector<double> SensitivitySolver::forward(std::size_t parameter) {
  const TangentLayout& slots = replay_.linearizer.slots;
  std::vector<double> sizes = replay_.recording.scales;
  for (double& size : sizes) size = (size > 0 ? size : 1) / sizes_[parameter];
  VariationalIntegrator carrier(replay_, AdMode::forward, parameter, settings_with(std::move(sizes), 1e-4), stats);

  std::vector<double> z(chain_.size);
  z[slots.parameter(parameter)] = 1;
  std::vector<double> unknowns;
  auto leg = chain_.legs.begin();
  for (std::size_t k = 0; k <= chain_.links.size(); ++k) {
    for (; slots.state_count > 0 && leg != chain_.legs.end() && leg->after_links == k; ++leg) {
      unknowns.assign(z.begin(), z.begin() + slots.state_count);
      carrier.carry(*leg, unknowns);
      std::ranges::copy(unknowns, z.begin());
    }
    if (k < chain_.links.size()) follow(chain_.links[k].to, chain_.links[k].from, chain_.links[k].factor, z);
  }
  return {z.begin() + chain_.first_output, z.end()};
}

/// A slope matters as far as it moves the result when its state or parameter changes by its own size.
std::vector<double> SensitivitySolver::adjoint_sizes(const std::vector<double>& z, double value) const {
  std::vector<double> sizes = replay_.recording.scales;
  double reach = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) reach += std::abs(z[i]) * (sizes[i] = sizes[i] > 0 ? sizes[i] : 1);
  sizes.insert(sizes.end(), sizes_.begin(), sizes_.end());
  for (double& size : sizes) size = std::clamp(std::abs(value), 1e-4 * reach, reach) / size;
  return sizes;
}

std::vector<double> SensitivitySolver::adjoint(std::size_t output, double value) {
  const TangentLayout& slots = replay_.linearizer.slots;
  std::vector<double> z(chain_.size);
  z[chain_.output(output)] = 1;
  const std::span<double> by_state(z.data(), slots.state_count);
  const std::span<double> by_parameter(&z[slots.parameter(0)], slots.parameter_count);
  std::optional<VariationalIntegrator> carrier;
  std::vector<double> unknowns;
  auto leg = chain_.legs.rbegin();
  for (std::size_t k = chain_.links.size() + 1; k-- > 0;) {
    if (k < chain_.links.size()) follow(chain_.links[k].from, chain_.links[k].to, chain_.links[k].factor, z);
    for (; leg != chain_.legs.rend() && leg->after_links == k; ++leg) {
      if (std::ranges::all_of(by_state, [](double slope) { return slope == 0; })) continue;
      if (!all_finite(by_state.data(), by_state.size())) throw NotDifferentiable("a slope is infinite along the way");
      if (!carrier) carrier.emplace(replay_, AdMode::adjoint, 0, settings_with(adjoint_sizes(z, value), 1e-2), stats);
      unknowns.assign(by_state.begin(), by_state.end());
      unknowns.insert(unknowns.end(), by_parameter.begin(), by_parameter.end());
      carrier->carry(*leg, unknowns);
      std::copy_n(unknowns.begin(), by_state.size(), by_state.begin());
      std::ranges::copy(std::span(unknowns).subspan(by_state.size()), by_parameter.begin());
    }
  }
  return {by_parameter.begin(), by_parameter.end()};
}

}  // namespace simrun::ode::sensitivity
