#include "settling.hpp"

#include <cmath>

#include "cells.hpp"

namespace reference {
namespace {

double distance_from(const Result& result, const Results& others, const std::string& name) {
  const auto other = others.find(name);
  if (other == others.end() || other->second.value.has_value() != result.value.has_value()) return HUGE_VAL;
  return std::abs(other->second.value.value_or(0) - result.value.value_or(0));
}

double base_tolerance(const Result& result, Accuracy accuracy) {
  if (result.quantity == Quantity::count) return 0;
  if (result.quantity == Quantity::time_of_extreme) return std::max(1e-3, 3 * accuracy.tolerance);
  return accuracy.tolerance * (is_time(result.quantity) ? 2 : 1 + std::abs(result.value.value_or(0)));
}

}  // namespace

Expectation settle(const Scenario& written, Accuracy accuracy) {
  const Scenario scenario = written_out(written);
  const Solution plain = integrate(scenario, 2 * grid_per_second, {accuracy.perturbation, 0});
  const Results raised = integrate(scenario, grid_per_second, {accuracy.perturbation, 1}).results;
  const Results lowered = integrate(scenario, grid_per_second, {accuracy.perturbation, -1}).results;

  Expectation expectation = {{{}, plain.has_exact_ties}};
  for (auto [name, result] : plain.results) {
    const double spread = std::max(distance_from(result, raised, name), distance_from(result, lowered, name));
    const double base = base_tolerance(result, accuracy);
    result.tolerance = base + 5 * spread;
    if (spread <= 3 * base)
      expectation.solution.results[name] = result;
    else if (result.quantity < Quantity::measure)
      throw Unsettled("runs that differ");
  }
  const std::size_t all =
      scenario.states.size() + scenario.definitions.size() + 3 * scenario.events.size() + scenario.measures.size();
  expectation.skipped_results = int(all - expectation.solution.results.size());
  return expectation;
}

}  // namespace reference
