#include "ode/methods.hpp"

#include <algorithm>
#include "ode/methods/adaptive_stepper.hpp"

#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

using Kind = Method::Kind;
using Made = std::unique_ptr<Stepper>;

Made runge_kutta(const StepperSetup& setup) {
  const ButcherTableau& tableau = *setup.settings.method->tableau;
  if (tableau.error.empty()) return make_fixed_runge_kutta(setup, tableau);
  return make_adaptive_runge_kutta(setup, tableau);
}

Made symplectic(const StepperSetup& setup) {
  return make_symplectic(setup, setup.settings.method->name, setup.settings.method->order);
}
Made rodas5p(const StepperSetup& setup) { return make_rodas5p(setup); }
Made radau5(const StepperSetup& setup) { return make_radau5(setup); }

std::string needs_positions(const System& system) {
  if (!find_positions(system).empty()) return "";
  return "needs positions and velocities, but no state's derivative is another state, as in \"x\": \"v\"; write the "
         "equations in that form, or choose rk4";
}

Made stochastic(const StepperSetup& setup) {
  return make_stochastic(setup, setup.settings.method->name, setup.settings.method->name == "milstein");
}

std::string needs_separate_noise(const System& system) {
  const std::string coupling = coupled_noise(system);
  return coupling.empty() ? "" : "would not keep its order, because " + coupling + "; choose euler_maruyama";
}

std::string needs_series(const System& system) {
  const std::string obstacle = taylor_obstacle(system);
  return obstacle.empty() ? "" : obstacle + "; choose dop853 or auto";
}

std::string needs_sundials(const System& /*system*/) {
  if (has_bdf()) return "";
  return "is not in this build; install SUNDIALS (on Debian, libsundials-dev) and build again, or choose rodas5p";
}

std::string needs_closed_form(const System& system) {
  return is_explicit_in_time(system) ? "" : "needs a closed form, and this model has none; choose auto";
}

std::string needs_event_model(const System& /*system*/) {
  return "is for models that go from one event to the next; choose auto";
}

std::vector<Method> other_methods() {
  return {
      {"auto",
       Kind::adaptive,
       0,
       "Chooses for the model, and changes between explicit and stiff methods as it runs.",
       {"lsoda"},
       make_automatic},
      {"adams_bashforth",
       Kind::fixed_step,
       4,
       "The explicit multistep method of order 2 to 4, started by rk4.",
       {},
       make_adams_bashforth},
      {"backward_euler",
       Kind::fixed_step,
       1,
       "Implicit Euler, order 1.",
       {"implicit_euler", "ode1be"},
       make_backward_euler},
      {"semi_implicit_euler",
       Kind::fixed_step,
       1,
       "Symplectic Euler, order 1: velocities first, then positions.",
       {"symplectic_euler", "euler_cromer"},
       symplectic,
       needs_positions},
      {"verlet",
       Kind::fixed_step,
       2,
       "Velocity Verlet, symplectic, order 2.",
       {"velocity_verlet", "leapfrog"},
       symplectic,
       needs_positions},
      {"yoshida4",
       Kind::fixed_step,
       4,
       "Yoshida's composition of three Verlet steps, symplectic, order 4.",
       {"yoshida"},
       symplectic,
       needs_positions},
      {"taylor",
       Kind::adaptive,
       0,
       "The equations' own Taylor series, of an order that suits rtol; for high accuracy.",
       {},
       make_taylor,
       needs_series},
      {"rodas5p", Kind::adaptive, 5, "A Rosenbrock method of order 5, for stiff problems.", {"rosenbrock"}, rodas5p},
      {"radau5",
       Kind::adaptive,
       5,
       "The implicit Runge-Kutta method Radau IIA of order 5, for stiff problems.",
       {"radau", "radauiia5"},
       radau5},
      {"bdf",
       Kind::adaptive,
       0,
       "The backward differentiation formulas of SUNDIALS CVODE, for stiff problems.",
       {"cvode", "cvode_bdf", "ode15s"},
       make_bdf,
       needs_sundials},
      {"euler_maruyama",
       Kind::fixed_step,
       1,
       "For equations with noise: strong order 1/2, or 1 if the noise is additive.",
       {"em"},
       stochastic,
       nullptr,
       true},
      {"milstein",
       Kind::fixed_step,
       1,
       "For equations with noise: strong order 1.",
       {},
       stochastic,
       needs_separate_noise,
       true},
      {"exact", Kind::stepless, 0, "The closed form, for a model that has one.", {}, make_exact, needs_closed_form},
      {"events",
       Kind::stepless,
       0,
       "From one event to the next, for a model that works so.",
       {},
       nullptr,
       needs_event_model},
  };
}

/// Each tableau comes before the other methods of its kind.
std::vector<Method> all_methods() {
  std::vector<Method> all = other_methods();
  for (const ButcherTableau& tableau : tableaus()) {
    const Kind kind = tableau.error.empty() ? Kind::fixed_step : Kind::adaptive;
    const auto position = std::find_if(all.begin() + 1, all.end(), [&](const Method& other) {
      return other.kind == kind && other.tableau == nullptr;
    });
    all.insert(position, {tableau.name, kind, tableau.order, tableau.help, tableau.other_names, runge_kutta})->tableau =
        &tableau;
  }
  return all;
}

}  // namespace

const std::vector<Method>& methods() {
  static const std::vector<Method> all = all_methods();
  return all;
}

}  // namespace simrun::ode
