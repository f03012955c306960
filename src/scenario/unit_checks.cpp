#include "scenario/unit_checks.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "expr/parse/typed_expr_checks.hpp"

namespace simrun::scenario {
namespace {

/// The elements of an array share an entry.
void warn_once(BuildContext& reader, const ConfigNode& entry, const std::optional<Warning>& warning) {
  const auto is_same = [&](const InputWarning& other) { return other.path == entry.path(); };
  if (warning && std::ranges::none_of(reader.warnings, is_same)) reader.warn(warning->code, entry, warning->message);
}

}  // namespace

void check_suits(BuildContext& reader, const ConfigNode& entry, const TypedExpr& term, const TypedExpr& like) {
  warn_once(reader, entry, check_kinds_agree(term.kind, like.kind));
  if (like.dimension) {
    if (entry.form().kind == FieldSchema::Kind::expression && lacks_only_a_rate(term, *like.dimension)) return;
    try {
      warn_once(reader, entry, check_presumed_dimension(term, *like.dimension));
    } catch (const TextError& error) {
      entry.fail(error.what());
    }
  } else if (term.resembles_fraction && term.presumed_dimension != dimensions::frequency) {
    const std::string found = describe(term.presumed_dimension.value_or(dimensions::none));
    warn_once(
        reader, entry,
        Warning{"bare_factor", "this divides by a quantity, and so is " + found +
                                   R"(; write a fraction of a unit as "3/4 in", and a reciprocal as "0.75 per in")"});
  }
}

Unit shown_unit(BuildContext& reader, const ConfigNode& entry, const TypedExpr& term, Unit unit) {
  using enum QuantityKind;
  if (unit.offset != 0 && term.kind == temperature_sum) warn_once(reader, entry, check_kinds_agree(term.kind, unknown));
  if (unit.offset != 0 && term.kind == likely_difference) {
    warn_once(reader, entry,
              Warning{"temperature_difference",
                      "this is shown as the difference of two temperatures; to say that it is "
                      "one, use delta_degC or delta_degF, and otherwise K"});
  }
  if (term.kind == temperature_difference || term.kind == likely_difference) unit.offset = 0;
  const bool counts_turns = unit.kind == cyclic || (unit.kind == unknown && !unit.is_si());
  if (term.kind == angular && unit.dimension == dimensions::frequency && counts_turns) {
    warn_once(reader, entry,
              Warning{"turns_and_radians", "this counts radians, so in " + quote(entry.text()) +
                                               " it is 2*pi times the turns; for turns, use rev/s or rpm"});
  }
  if (term.kind == cyclic && unit.kind == angular) warn_once(reader, entry, check_kinds_agree(cyclic, angular));
  return unit;
}

}  // namespace simrun::scenario
