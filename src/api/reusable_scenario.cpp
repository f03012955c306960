#include "api/reusable_scenario.hpp"

#include <algorithm>
#include <utility>

#include "api/registry.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "study/read/study_build_context.hpp"

namespace simrun::api {
namespace {

struct WrittenNumber {
  double value;      ///< in SI
  std::string unit;  ///< all that follows the digits
};

std::optional<WrittenNumber> written_number(const std::string& text) {
  if (const std::optional<double> number = parse_number(text)) return WrittenNumber{*number, ""};
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  const std::size_t digits = number_length(std::string_view(text).substr(sign));
  const std::optional<Quantity> quantity = digits > 0 ? parse_quantity(text) : std::nullopt;
  if (!quantity) return std::nullopt;
  return WrittenNumber{quantity->value, text.substr(sign + digits)};
}

/// Where `Document::set` says that an override was written.
Json as_override(Json value) {
  static const Location location{std::make_shared<const std::string>("--set")};
  value.location = location;
  return value;
}

}  // namespace

ReusableScenario::ReusableScenario(const Document& document)
    : specialized_(document, registry(), {}, {}, nullptr, false,
                   document.root.find("study") == nullptr ? ArrayOutput::whole : ArrayOutput::by_element),
      // A warning from reading may quote a value.
      is_reusable_(document.root.find("study") == nullptr && compiled().warnings.size() == document.warnings.size()) {}

std::optional<std::size_t> ReusableScenario::factor_for(const Document& document, const std::string& path) {
  if (const auto known = factor_by_path_.find(path); known != factor_by_path_.end()) return known->second;
  const std::string full_path = Document(document).set(path, as_override(Json(0.0)));
  if (const auto known = factor_by_path_.find(full_path); known != factor_by_path_.end())
    return factor_by_path_[path] = known->second;

  // Reading refuses to set a parameter that nothing uses, and an element of an array may be one.
  const std::string prefix = "parameters.";
  if (full_path.starts_with(prefix) && std::ranges::count(compiled().unused_parameters, full_path) > 0)
    return std::nullopt;
  if (full_path.starts_with(prefix) && full_path.ends_with(']') &&
      std::ranges::count(document.set_parameters, full_path.substr(prefix.size())) == 0)
    return std::nullopt;
  if (specialized_.handles_of(full_path).empty()) return std::nullopt;
  // A model may treat a key that is given differently from one at its default.
  const ConfigNode entry = study::descend(ConfigNode(document.root, *document.schema), full_path);
  if (entry.path() != full_path || !entry.given()) return std::nullopt;
  const Json& json = entry.json();
  const auto before = written_number(json.is(Json::Type::number) ? exact_text(json.number()) : json.text());
  if (!before) return std::nullopt;

  factors_.push_back({path, full_path});
  units_.push_back(before->unit);
  point_.push_back(before->value);
  has_new_factors_ = true;
  return factor_by_path_[path] = factor_by_path_[full_path] = factors_.size() - 1;
}

bool ReusableScenario::try_set(Document& document, const std::string& path, const std::string& text) {
  const std::optional<WrittenNumber> number = is_reusable_ ? written_number(text) : std::nullopt;
  if (!number) return false;
  const std::optional<std::size_t> factor = factor_for(document, path);
  if (!factor || units_[*factor] != number->unit) return false;
  document.set(factors_[*factor].path, as_override(number->unit.empty() ? Json(number->value) : Json(text)));
  point_[*factor] = number->value;
  return true;
}

bool ReusableScenario::update() {
  if (factors_.empty()) return true;
  if (parameters_.empty()) {
    // A study gives this warning once for all its members, so reading does not record it as a decision.
    for (const FieldValue& value : compiled().values) {
      if (value.field->is_angle && !value.term.has_units)
        specialized_.compiled.assumptions.push_back(abs(value.term.expr) <= largest_bare_angle);
    }
  }
  if (std::exchange(has_new_factors_, false)) specialized_.set_factors(factors_, point_);
  return specialized_.is_valid_for(point_, parameters_);
}

}  // namespace simrun::api
