#pragma once

#include <memory>
#include <vector>

#include "models/actors/scene.hpp"
#include "observe/row_sampler.hpp"

namespace simrun::models::actors {

/// A time at which a table has rows for only some of the actors.
struct PartialFrame {
  double time = not_a_number;
  std::vector<std::size_t> actors{};
};

/// When each actor appears or begins a leg.
class LegStarts {
 public:
  explicit LegStarts(const Scene& scene);

  /// The frame at `time`, with the actors that have done so after `before`.
  PartialFrame between(double before, double time) const;

 private:
  std::vector<std::pair<double, std::size_t>> starts_;
};

/// A table has a row for each actor at each time, unless it shows no column that differs between them.
/// `schema` has the scene's columns.
OutputSpec read_actor_table(BuildContext& reader, const ConfigNode& output, const Scene& scene,
                            const OutputSchema& schema);

/// The time, the actor, its coordinates, and those of `names` that are columns, at no times as yet.
OutputSpec track_spec(const Scene& scene, const OutputSchema& schema, const std::vector<std::string>& names);

/// Reads a table of either kind, for the first `actor_count` actors. The scene and the spec must outlive it.
std::unique_ptr<FrameReader> make_frame_reader(const Scene& scene, const OutputSpec& spec, std::size_t actor_count,
                                               const PartialFrame* partial = nullptr);

}  // namespace simrun::models::actors
