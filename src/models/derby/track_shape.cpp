#include <algorithm>
#include <complex>

#include "expr/graph/math.hpp"
#include "models/derby/track.hpp"

namespace simrun::models::derby {
namespace {

using Complex = std::complex<double>;
using Piece = Piecewise::Piece;

constexpr std::size_t tangent_terms = 12;

Piece about(Piece piece, double origin) {
  std::vector<double>& c = piece.coefficients;
  for (std::size_t i = 0; i + 1 < c.size(); ++i) {
    for (std::size_t k = c.size() - 1; k > i; --k) c[k - 1] += (origin - piece.origin) * c[k];
  }
  piece.origin = origin;
  return piece;
}

/// The power series of exp(i*angle), which follows from its derivative being i*angle' times itself.
std::vector<Complex> tangent_series(const std::vector<double>& angle, std::size_t term_count) {
  std::vector<Complex> series{{elementary().cos(angle[0]), elementary().sin(angle[0])}};
  for (std::size_t n = 1; n < term_count; ++n) {
    Complex sum = 0;
    for (std::size_t k = 1; k <= n && k < angle.size(); ++k) sum += static_cast<double>(k) * angle[k] * series[n - k];
    series.push_back(Complex(0, 1) * sum / static_cast<double>(n));
  }
  return series;
}

/// Lays pieces end to end, halving each until its series is exact to rounding.
class TrackIntegrator {
 public:
  explicit TrackIntegrator(TrackShape& shape) : shape_(shape) {}

  void add_straight(double at, double angle) { add({at, {angle}}, tangent_series({angle}, 1), 0); }

  void add_segment(const Piece& angle, double from, double to) {
    const double half = (to - from) / 2;
    const Piece centred = about(angle, from + half);
    std::vector<Complex> series = tangent_series(centred.coefficients, 3 * tangent_terms);
    double dropped = 0;
    for (std::size_t n = series.size(); n-- > 0;)
      dropped = dropped * half + (n >= tangent_terms ? std::abs(series[n].real()) + std::abs(series[n].imag()) : 0);
    if (dropped > 1e-14 && half > 1e-9 * std::abs(to)) {
      add_segment(angle, from, from + half);
      return add_segment(angle, from + half, to);
    }
    series.resize(tangent_terms);
    shape_.angle.breakpoints.push_back(from);
    add(centred, series, half);
  }

  double height() const { return end_.imag(); }

 private:
  void add(const Piece& angle, const std::vector<Complex>& tangent, double half) {
    std::vector<Complex> position{0};
    for (std::size_t n = 0; n < tangent.size(); ++n) position.push_back(tangent[n] / static_cast<double>(n + 1));
    const auto at = [&](double offset) {
      Complex sum = 0;
      for (std::size_t n = position.size(); n-- > 0;) sum = sum * offset + position[n];
      return sum;
    };
    position[0] = end_ - at(-half);
    end_ = at(half);
    shape_.angle.pieces.push_back(angle);
    Piece& x = shape_.x.pieces.emplace_back(Piece{angle.origin, {}});
    Piece& y = shape_.y.pieces.emplace_back(Piece{angle.origin, {}});
    for (const Complex& term : position) {
      x.coefficients.push_back(term.real());
      y.coefficients.push_back(term.imag());
    }
  }

  TrackShape& shape_;
  Complex end_ = 0;
};

}  // namespace

TrackShape::TrackShape(const Piecewise& given) {
  TrackIntegrator integrator(*this);
  integrator.add_straight(given.breakpoints.front(), given.pieces.front().coefficients[0]);
  for (std::size_t i = 1; i < given.breakpoints.size(); ++i)
    integrator.add_segment(given.pieces[i], given.breakpoints[i - 1], given.breakpoints[i]);
  integrator.add_straight(given.breakpoints.back(), given.pieces.back().coefficients[0]);
  angle.breakpoints.push_back(given.breakpoints.back());
  x.breakpoints = y.breakpoints = angle.breakpoints;
  for (Piece& piece : y.pieces) piece.coefficients[0] -= integrator.height();

  const Piecewise curvature = angle.derivative();
  const Piecewise curvature_slope = curvature.derivative();
  for (std::size_t i = 1; i < angle.breakpoints.size(); ++i) {
    for (const double fraction : {0.0, 0.25, 0.5, 0.75}) {
      const double s = std::lerp(angle.breakpoints[i - 1], angle.breakpoints[i], fraction);
      greatest_curvature = std::max(greatest_curvature, std::abs(curvature(s)));
      greatest_curvature_slope = std::max(greatest_curvature_slope, std::abs(curvature_slope(s)));
    }
  }
  if (std::abs(curvature(first())) + std::abs(curvature(std::nextafter(last(), first()))) > 1e-9)
    greatest_curvature_slope = infinity;
}

Piecewise ramp_angles(double length, double ramp_length, double ramp_angle, double radius, double easement) {
  // Along an easement the curvature is (10u^3 - 15u^4 + 6u^5)/radius, so the angle is its integral.
  const double e3 = radius * easement * easement * easement;
  const double c4 = 2.5 / e3;
  const double c5 = -3 / (e3 * easement);
  const double c6 = 1 / (e3 * easement * easement);
  const double eased = easement / (2 * radius);
  const double arc_start = ramp_length + easement;
  const double arc_end = ramp_length + radius * ramp_angle;
  const std::vector<Piece> segments{
      {0, {-ramp_angle}},
      {ramp_length, {-ramp_angle, 0, 0, 0, c4, c5, c6}},
      {arc_start, {eased - ramp_angle, 1 / radius}},
      {arc_end, {-eased, 1 / radius, 0, 0, -c4, -c5, -c6}},
      {arc_end + easement, {0}},
      {length, {0}},
  };
  Piecewise angles{.breakpoints = {}, .pieces = {segments.front()}};
  for (std::size_t i = 0; i < segments.size(); ++i) {
    if (i + 1 < segments.size() && segments[i + 1].origin <= segments[i].origin) continue;
    angles.breakpoints.push_back(segments[i].origin);
    angles.pieces.push_back(segments[i]);
  }
  return angles;
}

Track::Track(Graph& graph, TrackShape track_shape, Expr start_pin, Expr finish_line)
    : shape(std::move(track_shape)),
      start(start_pin),
      finish(finish_line),
      ramp_angle(graph.constant(-shape.angle(start.specialize()))),
      angle_(graph, shape.angle),
      curvature_(graph, shape.angle.derivative(), angle_),
      x_(graph, shape.x, angle_),
      y_(graph, shape.y, angle_) {}

TrackFrame Track::on_piece(Expr piece, Expr s) const {
  const auto [x, tangent_x] = x_.with_slope(piece, s);
  const auto [y, tangent_y] = y_.with_slope(piece, s);
  const auto [curvature, curvature_slope] = curvature_.with_slope(piece, s);
  return {{x, y}, {tangent_x, tangent_y}, curvature, curvature_slope};
}

}  // namespace simrun::models::derby
