#pragma once

#include "models/loops/loop_bodies.hpp"
#include "ode/loops/loop_system.hpp"

namespace simrun::models::loops {

/// The arrays that a run fills for the loops: earlier values and random numbers. Bodies read them as states, at
/// addresses after the true ones, so all of those must be declared first.
class DerivedArrays {
 public:
  explicit DerivedArrays(LoopSystem& system) : system_(system) {}

  const NamedArray& earlier(const NamedArray& array, double lag);
  /// For the draw that comes after `position` others in a key's expression, in a recurrence.
  const NamedArray& draws(const RangeKey& key, std::size_t position, RandomVariateKind kind);
  /// One number, for a draw of an event, which is added to `draws`.
  const NamedArray& single_draw(std::vector<LoopSystem::Draws>& draws, RandomVariateKind kind);

 private:
  const NamedArray& add(NamedArray array);

  LoopSystem& system_;
  std::deque<NamedArray> arrays_;
  std::map<std::pair<const NamedArray*, double>, const NamedArray*> earlier_;
  std::map<const NamedArray*, std::pair<const NamedArray*, double>> origins_;  ///< the inverse of `earlier_`
  std::map<std::pair<std::string, std::size_t>, const NamedArray*> draws_;     ///< by path and position
};

/// The path of a key of a map, without the key.
std::string path_before_key(const ConfigNode& entry);

}  // namespace simrun::models::loops
