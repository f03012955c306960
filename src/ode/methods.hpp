#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ode/stepper.hpp"
#include "scenario/reader.hpp"

namespace simrun {

struct Tableau;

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
  Fields own_options{};
  bool takes_noise = false;
  const Tableau* tableau = nullptr;  ///< of an explicit Runge-Kutta method
};

const std::vector<Method>& methods();

/// The declaration of a scenario's `integrator`.
Field integrator_field();

/// Reads `integrator`, and checks it against the system and the span of time.
IntegratorSettings read_integrator(Reader& reader, const Entry& integrator, const System& system, const TimeSpan& span);

/// True if an option of `integrator` is left out, or given as its default.
bool is_default_option(const Entry& integrator, const std::string& key);

/// For a model that takes no steps: refuses any option, and any method but `auto` and those in `allowed`.
void refuse_integrator(const Entry& integrator, const std::string& model, const std::vector<std::string>& allowed = {});

}  // namespace simrun
