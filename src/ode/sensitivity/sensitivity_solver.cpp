#include "ode/sensitivity/sensitivity_solver.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "ode/methods.hpp"

namespace simrun::ode::sensitivity {
namespace {

/// Integrates the variational or adjoint equations over the continuous segments of one pass.
///
/// The unknowns have an error control of their own, because the run's steps may be far too long for them, as at an
/// equilibrium. Time is counted from each recorded step's edge, so that a fast transient is resolved however late it
/// comes.
class VariationalIntegrator {
 public:
  VariationalIntegrator(CheckpointReplay& replay, AdMode ad_mode, std::size_t parameter, IntegratorSettings settings,
                        Stats& stats)
      : replay_(replay), ad_mode_(ad_mode), parameter_(parameter), settings_(std::move(settings)), stats_(stats) {}

  void advance(const ContinuousSegment& interval, std::vector<double>& unknowns) {
    const Checkpoint& start = replay_.recording.segments[interval.segment].start;
    ModeStepper& mode_stepper = stepper_for(start.compiled_mode);
    std::ranges::copy(start.branches, mode_stepper.branches.begin());
    const DenseOutput& steps = replay_.steps_of(interval.segment);
    const TimeSpan& span = replay_.span;
    const std::size_t first = steps.find(interval.from, span);
    const std::size_t count = steps.find(interval.to, span) + 1 - first;
    for (std::size_t k = 0; k < count; ++k) {
      const DenseOutput::Piece step = steps[first + (ad_mode_ == AdMode::forward ? k : count - 1 - k)];
      const double from = span.before(step.from, interval.from) ? interval.from : step.from;
      const double to = span.earlier(step.to, interval.to);
      if (!span.before(from, to)) continue;
      load(mode_stepper, step.curve, ad_mode_ == AdMode::forward ? from : to);
      mode_stepper.map ? assign(mode_stepper, unknowns) : integrate(mode_stepper, std::abs(to - from), unknowns);
      if (++steps_ % 256 == 0) replay_.poll();
    }
  }

 private:
  struct ModeStepper {
    const VariationalSystem* code = nullptr;
    std::vector<double> branches;
    std::unique_ptr<Stepper> stepper;
    std::optional<Evaluator> map;
  };

  ModeStepper& stepper_for(const CompiledMode* compiled_mode) {
    ModeStepper& mode_stepper = mode_steppers_[compiled_mode];
    if (mode_stepper.code != nullptr) return mode_stepper;
    const VariationalSystem& code =
        replay_.linearizer.variational_system(compiled_mode, ad_mode_, replay_.recording.max_dense_count);
    mode_stepper.code = &code;
    mode_stepper.branches.resize(code.mode_buffer_size);
    if (ad_mode_ == AdMode::forward) mode_stepper.branches[code.direction + parameter_] = 1;
    if (code.map) {
      mode_stepper.map.emplace(*code.map, replay_.parameters);
    } else {
      mode_stepper.stepper = settings_.method->make(
          {code.system, *code.rhs, replay_.parameters, mode_stepper.branches.data(), settings_, {0, infinity}, stats_});
    }
    return mode_stepper;
  }

  void load(ModeStepper& mode_stepper, const Interpolant& interpolant, double edge) const {
    const VariationalSystem& code = *mode_stepper.code;
    double* const header = &mode_stepper.branches[code.header];
    header[VariationalSystem::first_fraction] = interpolant.fraction_at(edge);
    header[VariationalSystem::fraction_rate] = (ad_mode_ == AdMode::forward ? 1 : -1) / std::abs(interpolant.length());
    header[VariationalSystem::start_time] = interpolant.start_time;
    header[VariationalSystem::length] = interpolant.length();
    double* const end = std::copy_n(interpolant.start, (2 + interpolant.dense_count) * interpolant.size,
                                    &mode_stepper.branches[code.dense_output]);
    std::fill(end, &mode_stepper.branches[code.direction], 0);
  }

  void assign(ModeStepper& mode_stepper, std::vector<double>& unknowns) {
    next_.resize(unknowns.size());
    if (mode_stepper.map) (*mode_stepper.map)(nullptr, unknowns.data(), mode_stepper.branches.data(), next_.data());
    unknowns.swap(next_);
  }

  void integrate(ModeStepper& mode_stepper, double length, std::vector<double>& unknowns) {
    constexpr std::size_t step_limit = 1'000'000;
    Stepper& stepper = *mode_stepper.stepper;
    // The whole of the recorded step will most often do, and trying it costs no more than taking it in two.
    const bool tries_whole = step_size_ == 0 || step_size_ > length / 4 || took_whole_;
    stepper.start(0, unknowns.data(), tries_whole ? length : step_size_);
    std::size_t taken = 0;
    for (; stepper.last_step().end_time != length; ++taken) {
      if (taken == step_limit) throw NotDifferentiable("the derivatives change far faster than the solution");
      if (taken % 256 == 255) replay_.poll();
      stepper.step(length);
    }
    stats_.steps += taken;
    took_whole_ = taken == 1;
    step_size_ = stepper.step_size();
    std::copy_n(stepper.last_step().end, unknowns.size(), unknowns.begin());
  }

  CheckpointReplay& replay_;
  AdMode ad_mode_;
  std::size_t parameter_;
  IntegratorSettings settings_;
  Stats& stats_;
  std::map<const CompiledMode*, ModeStepper> mode_steppers_;
  std::vector<double> next_;
  double step_size_ = 0;
  bool took_whole_ = false;
  std::size_t steps_ = 0;
};

/// A change of 0 stays 0, even where the partial derivative is infinite.
void follow(std::uint32_t to, std::uint32_t from, double factor, std::vector<double>& z) {
  if (to == from) z[to] = 0;
  if (z[from] != 0) z[to] += factor * z[from];
}

}  // namespace

/// Each unknown may be off by `fraction` of the relative tolerance, times its typical size.
IntegratorSettings SensitivitySolver::settings_with(std::vector<double> sizes_of_unknowns, double fraction) const {
  IntegratorSettings settings;
  settings.method = &*std::ranges::find(methods(), is_stiff_ ? "rodas5p" : "auto", &Method::name);
  settings.rtol = replay_.settings.rtol > 0 ? std::clamp(10 * replay_.settings.rtol, 1e-13, 1e-5) : 1e-9;
  settings.atol = std::move(sizes_of_unknowns);
  for (double& atol : settings.atol) atol *= fraction * settings.rtol;
  return settings;
}

std::vector<double> SensitivitySolver::forward(std::size_t parameter) {
  const TangentLayout& slots = replay_.linearizer.slots;
  std::vector<double> sizes = replay_.recording.scales;
  for (double& size : sizes) size = (size > 0 ? size : 1) / sizes_[parameter];
  VariationalIntegrator integrator(replay_, AdMode::forward, parameter, settings_with(std::move(sizes), 1e-4), stats);

  std::vector<double> z(tape_.size);
  z[slots.parameter(parameter)] = 1;
  std::vector<double> unknowns;
  auto interval = tape_.intervals.begin();
  for (std::size_t k = 0; k <= tape_.updates.size(); ++k) {
    for (; slots.state_count > 0 && interval != tape_.intervals.end() && interval->after_updates == k; ++interval) {
      unknowns.assign(z.begin(), z.begin() + slots.state_count);
      integrator.advance(*interval, unknowns);
      std::ranges::copy(unknowns, z.begin());
    }
    if (k < tape_.updates.size()) follow(tape_.updates[k].to, tape_.updates[k].from, tape_.updates[k].factor, z);
  }
  return {z.begin() + tape_.first_output, z.end()};
}

/// A partial derivative matters as far as it moves the result when its state or parameter changes by its own size.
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
  std::vector<double> z(tape_.size);
  z[tape_.output(output)] = 1;
  const std::span<double> by_state(z.data(), slots.state_count);
  const std::span<double> by_parameter(&z[slots.parameter(0)], slots.parameter_count);
  std::optional<VariationalIntegrator> integrator;
  std::vector<double> unknowns;
  auto interval = tape_.intervals.rbegin();
  for (std::size_t k = tape_.updates.size() + 1; k-- > 0;) {
    if (k < tape_.updates.size()) follow(tape_.updates[k].from, tape_.updates[k].to, tape_.updates[k].factor, z);
    for (; interval != tape_.intervals.rend() && interval->after_updates == k; ++interval) {
      if (std::ranges::all_of(by_state, [](double partial) { return partial == 0; })) continue;
      if (!all_finite(by_state.data(), by_state.size())) throw NotDifferentiable("a slope is infinite along the way");
      if (!integrator)
        integrator.emplace(replay_, AdMode::adjoint, 0, settings_with(adjoint_sizes(z, value), 1e-2), stats);
      unknowns.assign(by_state.begin(), by_state.end());
      unknowns.insert(unknowns.end(), by_parameter.begin(), by_parameter.end());
      integrator->advance(*interval, unknowns);
      std::copy_n(unknowns.begin(), by_state.size(), by_state.begin());
      std::ranges::copy(std::span(unknowns).subspan(by_state.size()), by_parameter.begin());
    }
  }
  return {by_parameter.begin(), by_parameter.end()};
}

}  // namespace simrun::ode::sensitivity
