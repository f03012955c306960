#include <algorithm>

#include "expr/passes/differentiate.hpp"
#include "expr/passes/optimize.hpp"
#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/implicit/newton_convergence.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

using Indices = std::vector<std::uint32_t>;

/// The one moving state that a derivative reads, and how well it passes for a velocity: 3 if it is the derivative
/// itself, 2 if a positive multiple such as p/m, 1 for any other function of it, and 0 if there is no such state.
std::pair<std::uint32_t, int> velocity_of(const System& system, std::uint32_t position) {
  const Expr rate = system.states[position].derivative;
  const Tape tape = tape_of(rate);
  Indices read = variables_read(tape, state_buffer);
  std::erase_if(read, [&](std::uint32_t i) { return system.states[i].derivative.is(0); });
  if (read.size() > 1 || !variables_read(tape, time_buffer).empty()) return {0, 0};
  // A velocity that never changes is a velocity still.
  if (read.empty()) read = variables_read(tape, state_buffer);
  if (read.size() != 1 || read.front() == position) return {0, 0};
  if (rate.op() == Op::variable) return {read.front(), 3};
  const Expr factor = derivative(rate, system.state(read.front()));
  return {read.front(), factor.is_run_constant() && holds(0 < factor) ? 2 : 1};
}

/// The equations of the positions, and those of everything else, compiled apart.
struct Split {
  Indices positions;
  Indices velocities;  ///< all the other states
  Kernel drift;
  Kernel kick;
  bool forces_read_velocities;
};

Split split(const System& system, const Rhs& rhs) {
  const Indices positions = find_positions(system);
  Indices velocities;
  std::vector<Assignment> drift;
  std::vector<Assignment> kick;
  const Exprs rates = optimized(rhs.derivatives());
  for (std::uint32_t i = 0; i < rates.size(); ++i) {
    const bool is_position = std::ranges::binary_search(positions, i);
    (is_position ? drift : kick).push_back({i, rates[i]});
    if (!is_position) velocities.push_back(i);
  }
  Exprs forces;
  for (const Assignment& force : kick) forces.push_back(force.value);
  const bool reads_velocities = std::ranges::any_of(
      variables_read(system.graph->tape(forces), state_buffer),
      [&](std::uint32_t i) { return !std::ranges::binary_search(positions, i) && !rates[i].is(0); });
  return {positions, velocities, Kernel(drift), Kernel(kick), reads_velocities};
}

/// The two halves of a right-hand side that is a graph.
class GraphKickDrift {
 public:
  explicit GraphKickDrift(const StepperSetup& setup)
      : split_(setup.rhs.cache.get({&setup.system, 0}, [&] { return split(setup.system, setup.rhs); })),
        drift_(split_.drift, setup.parameters),
        kick_(split_.kick, setup.parameters),
        branches_(setup.branches),
        rates_(setup.rhs.size()) {}

  bool forces_read_velocities() const { return split_.forces_read_velocities; }

  void drift(double t, double h, double* state) {
    drift_(&t, state, branches_, rates_.data());
    for (const std::uint32_t i : split_.positions) state[i] += h * rates_[i];
  }

  void find_forces(double t, const double* state) { kick_(&t, state, branches_, rates_.data()); }

  /// Calls `visit(index, rate)` for each velocity.
  template <class Visit>
  void for_each_velocity(const Visit& visit) const {
    for (const std::uint32_t i : split_.velocities) visit(i, rates_[i]);
  }

 private:
  const Split& split_;
  Evaluator drift_;
  Evaluator kick_;
  const double* branches_;
  std::vector<double> rates_;
};

/// The same for a callback right-hand side.
class CallbackKickDrift {
 public:
  explicit CallbackKickDrift(const StepperSetup& setup)
      : code_(dynamic_cast<SecondOrderCallbackRhs&>(*setup.rhs.code())), accelerations_(code_.size() / 2) {}

  bool forces_read_velocities() const { return code_.reads_velocities(); }

  void drift(double /*t*/, double h, double* state) const {
    const std::size_t half = accelerations_.size();
    for (std::size_t i = 0; i < half; ++i) state[i] += h * state[half + i];
  }

  /// A kick by `kick` and a drift by h, in one pass from one state to another.
  void kick_and_drift(double kick, double h, const double* from, double* to) const {
    const std::size_t half = accelerations_.size();
    for (std::size_t i = 0; i < half; ++i) {
      const double velocity = from[half + i] + kick * accelerations_[i];
      to[half + i] = velocity;
      to[i] = from[i] + h * velocity;
    }
  }

  void find_forces(double t, const double* state) { code_.accelerate(t, state, accelerations_.data()); }

  template <class Visit>
  void for_each_velocity(const Visit& visit) const {
    const std::size_t half = accelerations_.size();
    for (std::size_t i = 0; i < half; ++i) visit(half + i, accelerations_[i]);
  }

 private:
  SecondOrderCallbackRhs& code_;
  std::vector<double> accelerations_;
};

template <class Halves>
class Symplectic final : public FixedStepper {
 public:
  Symplectic(const StepperSetup& setup, const std::string& name, int order)
      : FixedStepper(setup, name, order),
        order_(order),
        halves_(setup),
        forces_read_velocities_(halves_.forces_read_velocities()),
        before_kick_(forces_read_velocities_ ? n_ : 0) {}

  void start(double t, const double* state, double step_size) override {
    FixedStepper::start(t, state, step_size);
    forces_are_current_ = false;
  }

 private:
  void advance(double t, double h, bool /*whole_step*/) override {
    constexpr double outer = 1.3512071919596578;  // 1/(2 - cbrt(2)): three steps whose third-order errors cancel
    if constexpr (std::is_same_v<Halves, CallbackKickDrift>) {
      // With many bodies, each pass over the state waits for memory. So the two states change places.
      if (order_ == 2 && !forces_read_velocities_) {
        find_forces(t);
        use_memory(state(), previous());
        halves_.kick_and_drift(h / 2, h, previous(), state());
        forces_are_current_ = false;
        return kick(t + h, h / 2);
      }
    }
    std::copy_n(state(), n_, previous());
    if (order_ == 1) {
      kick(t, h);
      drift(t, h);
    } else if (order_ == 2) {
      verlet(t, h);
    } else {
      verlet(t, outer * h);
      verlet(t + outer * h, (1 - 2 * outer) * h);
      verlet(t + (1 - outer) * h, outer * h);
    }
  }

  /// Where forces read velocities, the first half kick is implicit. That keeps the step symmetric in time, and so
  /// keeps its order and that of Yoshida's composition.
  void verlet(double t, double h) {
    forces_read_velocities_ ? implicit_kick(t, h / 2) : kick(t, h / 2);
    drift(t, h);
    kick(t + h, h / 2);
  }

  void drift(double t, double h) {
    halves_.drift(t, h, state());
    forces_are_current_ = false;
  }

  void find_forces(double t) {
    if (forces_are_current_) return;
    halves_.find_forces(t, state());
    ++stats_.evaluations;
    forces_are_current_ = !forces_read_velocities_;
  }

  void kick(double t, double h) {
    find_forces(t);
    halves_.for_each_velocity([h, x = state()](std::size_t i, double rate) { x[i] += h * rate; });
  }

  void implicit_kick(double t, double h) {
    std::copy_n(state(), n_, before_kick_.begin());
    NewtonConvergenceTest settling;
    for (int iteration = 0; iteration < 500; ++iteration) {
      find_forces(t);
      halves_.for_each_velocity([&](std::size_t i, double rate) {
        const double next = before_kick_[i] + h * rate;
        settling.note(next - state()[i], std::abs(next) + std::abs(before_kick_[i]));
        state()[i] = next;
      });
      if (settling.settled() || (iteration == 0 && !all_finite(state(), n_))) return;
    }
    std::copy_n(previous(), n_, state());
    throw StepFailure(StepFailure::Cause::no_convergence, 2 * h);
  }

  int order_;
  Halves halves_;
  bool forces_read_velocities_;
  std::vector<double> before_kick_;
  bool forces_are_current_ = false;
};

}  // namespace

Indices find_positions(const System& system) {
  const auto lock = system.graph->lock();
  const auto n = static_cast<std::uint32_t>(system.states.size());
  std::vector<std::pair<std::uint32_t, int>> candidates(n);
  for (std::uint32_t i = 0; i < n; ++i) candidates[i] = velocity_of(system, i);
  enum class Role : std::uint8_t { none, position, velocity };
  std::vector<Role> roles(n, Role::none);
  Indices positions;
  for (int likeness = 3; likeness > 0; --likeness) {
    for (std::uint32_t i = 0; i < n; ++i) {
      const auto [velocity, rank] = candidates[i];
      if (rank != likeness || roles[i] != Role::none || roles[velocity] == Role::position) continue;
      roles[i] = Role::position;
      roles[velocity] = Role::velocity;
      positions.push_back(i);
    }
  }
  std::ranges::sort(positions);
  return positions;
}

std::unique_ptr<Stepper> make_symplectic(const StepperSetup& setup, const std::string& name, int order) {
  if (setup.rhs.code() != nullptr) return std::make_unique<Symplectic<CallbackKickDrift>>(setup, name, order);
  return std::make_unique<Symplectic<GraphKickDrift>>(setup, name, order);
}

}  // namespace simrun::ode
