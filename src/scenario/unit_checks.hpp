#pragma once

#include "scenario/build_context.hpp"

namespace simrun::scenario {

/// Warns if `term`, written at `entry`, seems not to be what `like` is, though its dimension does not rule that out.
void check_suits(BuildContext& reader, const ConfigNode& entry, const TypedExpr& term, const TypedExpr& like);

/// The unit to show `term` in, where `entry` asks for `unit`: a temperature difference loses the scale's zero.
/// Warns where turns would be shown as radians, or radians as turns.
Unit shown_unit(BuildContext& reader, const ConfigNode& entry, const TypedExpr& term, Unit unit);

}  // namespace simrun::scenario
