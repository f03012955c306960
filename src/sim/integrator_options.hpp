#pragma once

#include <string>
#include <vector>

#include "ode/methods.hpp"
#include "scenario/build_context.hpp"

namespace simrun::sim {

/// The declaration of a scenario's `integrator`.
FieldSchema integrator_field();

/// Reads `integrator`, and checks it against the system and the span of time.
IntegratorSettings read_integrator(BuildContext& reader, const ConfigNode& integrator, const System& system,
                                   const TimeSpan& span);

/// True if an option of `integrator` is left out, or given as its default.
bool is_default_option(const ConfigNode& integrator, const std::string& key);

/// For a model that takes no steps: refuses any option, and any method but `auto` and those in `allowed`.
void refuse_integrator(const ConfigNode& integrator, const std::string& model,
                       const std::vector<std::string>& allowed = {});

}  // namespace simrun::sim
