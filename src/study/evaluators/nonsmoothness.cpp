#include "study/evaluators/nonsmoothness.hpp"

#include <cmath>

namespace simrun::study {

std::vector<bool> find_nonsmooth(const std::vector<double>& middle, const Outputs& below, const Outputs& above,
                                 const PerturbedRun& shifted) {
  std::vector<bool> nonsmooth(middle.size());
  Outputs far_below;
  Outputs far_above;
  for (std::size_t k = 0; below && above && k < middle.size(); ++k) {
    const double second_difference = std::abs((*above)[k] + (*below)[k] - 2 * middle[k]);
    nonsmooth[k] = !std::isnan(middle[k]) && std::isnan(second_difference);
    if (!(second_difference > 0.02 * std::abs((*above)[k] - (*below)[k]) + 1e-7 * std::abs(middle[k]) + 1e-8)) continue;
    if (!far_below) far_below = shifted(-10);
    if (!far_above) far_above = shifted(10);
    if (!far_below || !far_above) break;
    const double growth = std::abs((*far_above)[k] + (*far_below)[k] - 2 * middle[k]) / second_difference;
    nonsmooth[k] = !(growth > 40) && (!(growth < 2) || second_difference > 1e-3 * std::abs(middle[k]) + 1e-6);
  }
  return nonsmooth;
}

}  // namespace simrun::study
