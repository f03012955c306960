#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ode/stepper.hpp"

namespace simrun::ode {

struct ButcherTableau;

/// An entry of the registry of integrators.
struct Method {
  enum class Kind : std::uint8_t { fixed_step, adaptive, stepless };

  std::string name;
  Kind kind;
  int order;  ///< with the default options; 0 where it varies or means nothing
  std::string help;
  std::vector<std::string> other_names;
  std::unique_ptr<Stepper> (*make)(const StepperSetup&);
  /// Why it cannot run a system, or nothing.
  std::string (*refusal)(const System&) = nullptr;
  bool takes_noise = false;
  const ButcherTableau* tableau = nullptr;  ///< of an explicit Runge-Kutta method
};

const std::vector<Method>& methods();

}  // namespace simrun::ode
