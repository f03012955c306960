#include "study/read/factor.hpp"

#include "core/text.hpp"

namespace simrun::study {

std::vector<Setting> Factor::settings(double value) const {
  if (!options.empty()) return options[static_cast<std::size_t>(value)].settings;
  Json json(value);
  if (kind.has_units && kind.dimension) {
    const std::string unit = *kind.dimension == dimensions::none ? "rad" : si_unit(*kind.dimension);
    json = Json(exact_text(value) + " " + unit);
  }
  json.location = location;
  return {{path, std::move(json)}};
}

}  // namespace simrun::study
