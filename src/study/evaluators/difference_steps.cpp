#include "study/evaluators/difference_steps.hpp"

#include <algorithm>
#include <cmath>

#include "sim/graph/graph_model.hpp"

namespace simrun::study {

bool is_curved(const std::vector<double>& middle, const std::vector<double>& below, const std::vector<double>& above,
               double noise) {
  for (std::size_t k = 0; k < middle.size(); ++k) {
    const double second_difference = std::abs(above[k] + below[k] - 2 * middle[k]);
    if (second_difference > 2e-3 * std::abs(above[k] - below[k]) + 10 * noise * std::abs(middle[k])) return true;
  }
  return false;
}

std::vector<double> converged_step_fractions(const std::vector<double>& middle, const PerturbedRun& shifted,
                                             double noise) {
  constexpr int max_levels = 6;
  constexpr double unconverged = 1e-2;
  constexpr double enough = 1e-5;
  std::vector<double> fractions(middle.size(), 1);
  // The least relative change so far from one level to the next. Noise raises it again, and a jump keeps it near 1.
  std::vector<double> min_changes(middle.size(), unconverged);
  const auto has_converged = [](double change) { return change <= enough; };
  for (int level = 0; level < max_levels && !std::ranges::all_of(min_changes, has_converged); ++level) {
    const double fraction = std::ldexp(1, -3 * level);
    const Outputs below = shifted(-fraction);
    const Outputs above = shifted(fraction);
    const Outputs near_below = shifted(-fraction / 8);
    const Outputs near_above = shifted(fraction / 8);
    if (!below || !above || !near_below || !near_above) break;
    for (std::size_t k = 0; k < middle.size(); ++k) {
      if (has_converged(min_changes[k])) continue;
      // Both pairs may lie beyond a narrow feature, and then they agree on nothing.
      const double near_second_difference = std::abs((*near_above)[k] + (*near_below)[k] - 2 * middle[k]);
      const double second_difference = std::abs((*above)[k] + (*below)[k] - 2 * middle[k]);
      if (near_second_difference > second_difference / 2 + 10 * noise * std::abs(middle[k])) continue;
      const double coarse = (*above)[k] - (*below)[k];
      const double fine = 8 * ((*near_above)[k] - (*near_below)[k]);
      const double miss = std::abs(coarse - fine);
      const bool is_lost_in_noise = !(miss > noise * std::abs(middle[k]));
      const double change = miss / std::max(std::abs(coarse), std::abs(fine));
      if (change < min_changes[k]) {
        min_changes[k] = change;
        fractions[k] = fraction;
      } else if (is_lost_in_noise && min_changes[k] == unconverged) {
        fractions[k] = fraction;
      }
      if (is_lost_in_noise) min_changes[k] = 0;
    }
  }
  return fractions;
}

double margin_of_event_time(const SpecializedModel& specialized, const std::string& path, double value) {
  const auto* model = dynamic_cast<const GraphModel*>(specialized.compiled.model.get());
  const FieldValue* field = specialized.value_of(path);
  if (model == nullptr || field == nullptr) return infinity;
  Exprs times;
  for (const Event& event : model->system.events) {
    if (event.trigger == Event::Trigger::at) times.insert(times.end(), event.times.begin(), event.times.end());
  }
  if (std::ranges::count(times, field->term.expr) == 0) return infinity;
  double margin = infinity;
  const auto consider = [&](double time) {
    if (!same_instant(time, value)) margin = std::min(margin, std::abs(time - value));
  };
  consider(model->schema.span.start);
  consider(model->schema.span.stop);
  for (const Measure& measure : model->measures) {
    consider(measure.from.value_or(value));
    consider(measure.to.value_or(value));
  }
  return margin;
}

}  // namespace simrun::study
