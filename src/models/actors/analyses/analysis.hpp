#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "models/actors/geometry.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models::actors {

class Geofence;

/// A quantity or condition that is tracked for two actors, or for one and a geofence.
struct PairAnalysis {
  enum class Kind : std::uint8_t {
    length,
    angle,
    direction,  ///< an angle that wraps round
    truth,      ///< 1 while its condition holds, and else 0
  };

  std::string name;
  Kind kind = Kind::truth;
  std::size_t first = 0;
  std::size_t second = 0;
  /// Varies smoothly while both actors keep to one leg. Null if there is a fence.
  double (*metric)(ReferenceFrame, const GeodeticPosition&, const GeodeticPosition&) = nullptr;
  std::shared_ptr<const Geofence> fence{};
  /// The condition is that sense*(metric - threshold) is positive. The sense is 0 if there is none.
  double sense = 0;
  double threshold = 0;

  bool has_condition() const { return kind == Kind::truth || sense != 0; }
  Dimension dimension() const { return kind == Kind::length ? dimensions::length : dimensions::none; }
  double value(ReferenceFrame frame, const GeodeticPosition& of_first, const GeodeticPosition& of_second) const;
};

/// The declaration of the list of analyses.
FieldSchema analyses_field();

/// Fills in all but the name. `actors` gives each one's position in its list.
void read_analysis(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame,
                   const std::unordered_map<std::string, std::size_t>& actors, PairAnalysis& analysis);

}  // namespace simrun::models::actors
