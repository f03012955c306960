#include "methods.hpp"

#include <algorithm>

namespace reference {
namespace {

void add_methods(MethodGroup& group, std::initializer_list<const char*> names, const char* option, double value) {
  for (const char* name : names) group.integrators.push_back({{"method", name}, {option, value}});
}

bool is_second_order(const Scenario& scenario) {
  const Expr& rate = scenario.states[0].derivative;
  return rate.op == Op::state && rate.name == "y" && scenario.cells == 0 && !scenario.has_nonnegative_state();
}

// The methods for noise locate nothing, so they agree with the others only where nothing jumps.
bool is_continuous(const Scenario& scenario) {
  return scenario.events.empty() && scenario.inputs.empty() &&
         !scenario.contains([](Op op) { return op == Op::sign || op >= Op::floor; });
}

}  // namespace

MethodGroup draw_methods(const Scenario& scenario, bool has_bdf, Random& random) {
  const bool takes_fixed_steps = !scenario.is_stiff && !scenario.contains([](Op op) { return op == Op::peak; });
  const bool takes_symplectic = takes_fixed_steps && is_second_order(scenario);
  const int grade = random.between(0, 99);

  if (takes_fixed_steps && grade < (is_continuous(scenario) ? 30 : 6)) {
    MethodGroup first_order = {{1e-3, 1e-2}, {}};
    add_methods(first_order, {"euler", "backward_euler"}, "step", 2e-4);
    if (takes_symplectic) add_methods(first_order, {"semi_implicit_euler", "semi_implicit_euler"}, "step", 2e-4);
    if (is_continuous(scenario))
      add_methods(first_order, {"euler_maruyama", "milstein", "euler_maruyama", "milstein"}, "step", 2e-4);
    return first_order;
  }
  if (grade >= 82) {
    MethodGroup rough = {{1e-5, 5e-4}, {}};
    add_methods(rough, {"auto", "dopri5", "rodas5p"}, "rtol", 1e-6);
    if (takes_fixed_steps) add_methods(rough, {"heun", "midpoint"}, "step", 5e-4);
    if (takes_symplectic) add_methods(rough, {"verlet", "verlet", "verlet"}, "step", 5e-4);
    return rough;
  }
  MethodGroup fine = {{1e-7, 1e-5}, {{{"method", "auto"}}}};
  add_methods(fine, {"auto", "dopri5", "dop853", "rodas5p", "radau5"}, "rtol", 1e-9);
  if (!scenario.contains([](Op op) { return op == Op::delay; })) add_methods(fine, {"taylor"}, "rtol", 1e-10);
  add_methods(fine, {has_bdf ? "bdf" : "radau5"}, "rtol", 1e-10);
  if (takes_fixed_steps) add_methods(fine, {random.pick({"rk4", "adams_bashforth"})}, "step", 1e-3);
  if (takes_symplectic) add_methods(fine, {"yoshida4", "yoshida4"}, "step", 1e-3);
  return fine;
}

}  // namespace reference
