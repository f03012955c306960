#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "models/actors/geometry.hpp"
#include "scenario/reader.hpp"

namespace simrun::actors {

class Fence;

/// Something that is watched about two actors, or about one and a fence.
struct Analysis {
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
  double (*gauge)(Frame, const Place&, const Place&) = nullptr;
  std::shared_ptr<const Fence> fence{};
  /// The condition is that sense*(gauge - threshold) is positive. The sense is 0 if there is none.
  double sense = 0;
  double threshold = 0;

  bool has_condition() const { return kind == Kind::truth || sense != 0; }
  Dimension dimension() const { return kind == Kind::length ? dimensions::length : dimensions::none; }
  double value(Frame frame, const Place& of_first, const Place& of_second) const;
};

/// The declaration of the list of analyses.
Field analyses_field();

/// Fills in all but the name. `actors` gives each one's position in its list.
void read_analysis(Reader& reader, const Entry& entry, Frame frame,
                   const std::unordered_map<std::string, std::size_t>& actors, Analysis& analysis);

}  // namespace simrun::actors
