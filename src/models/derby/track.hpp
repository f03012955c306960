#pragma once

#include "core/math/vec2.hpp"
#include "expr/graph/math.hpp"
#include "expr/graph/piecewise.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models::derby {

using Vector = Vec2<Expr>;

/// The track at one arc length.
struct TrackFrame {
  Vector position;
  Vector tangent;
  Expr curvature;
  Expr curvature_slope;

  Vector normal() const { return tangent.left(); }
};

/// A track as its angle along its length, and the positions that follow from that.
struct TrackShape {
  /// The angle must hold its end values beyond its first and last breakpoints, which are the track's ends.
  explicit TrackShape(const Piecewise& given);

  double first() const { return angle.breakpoints.front(); }
  double last() const { return angle.breakpoints.back(); }

  /// All three have the same breakpoints. The height is 0 at the track's end.
  Piecewise angle;
  Piecewise x;
  Piecewise y;
  double greatest_curvature = 0;
  double greatest_curvature_slope = 0;  ///< infinite if the track ends in a bend
};

/// A straight slope, an easement, an arc, a second easement and a flat run.
Piecewise ramp_angles(double length, double ramp_length, double ramp_angle, double radius, double easement);

/// A track in a graph.
class Track {
 public:
  Track(Graph& graph, TrackShape shape, Expr start, Expr finish);

  TrackFrame at(Expr s) const { return on_piece(branch_at(s), s); }
  Expr branch_at(Expr s) const { return angle_.branch_at(s); }
  TrackFrame on_piece(Expr piece, Expr s) const;
  Expr angle_at(Expr s) const { return angle_(s); }

  TrackShape shape;
  Expr start;  ///< the arc length of the start pin
  Expr finish;
  Expr ramp_angle;  ///< of a measured track, its slope at the start pin

 private:
  TableFunction angle_;
  TableFunction curvature_;
  TableFunction x_;
  TableFunction y_;
};

FieldSchema track_field();
Track read_track(BuildContext& reader, const ConfigNode& entry);

}  // namespace simrun::models::derby
