#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "output/plot/collector.hpp"

namespace simrun::plot {

/// Keeps where a sprite's bodies are, at fewer and fewer of the times as a run goes on. The last time is always kept.
class AnimationRecorder final : public Collector {
 public:
  /// The sprite, the columns and the axis mappers must outlive it. `budget` is for the positions of all the bodies
  /// together.
  AnimationRecorder(const Sprite& sprite, std::span<const std::string> colours, const Columns& columns, AxisMapper& x,
                    AxisMapper& y, std::size_t budget);

  void add(std::span<const double> row) override;
  /// Gives the chart its motion. It comes before `draw`, which colours the bodies and their paths.
  void place_bodies(Chart& chart);
  void draw(Chart& chart, Palette& palette) override;

 private:
  struct Member {
    double key;
    double tint;
    AnimatedBody body;
  };

  void start_instant(double time);

  std::size_t max_instants() const;
  void add_legend(Chart& chart) const;

  const Sprite& sprite_;
  std::span<const std::string> colours_;
  const AxisMapper& x_mapper_;
  const AxisMapper& y_mapper_;

  ColumnAccessor time_, x_, y_, group_, radius_, colour_, angle_, depth_;
  std::size_t budget_;
  std::vector<Member> members_;
  std::unordered_map<double, std::size_t> index_by_key_;
  std::vector<AnimationFrame> frames_;
  double interval_ = 0;
  bool left_some_out_ = false;
};

/// The bodies of a frame, the furthest first.
std::vector<std::size_t> drawing_order(const AnimationFrame& frame);

/// The outline of a body at a position, rotated by an angle.
Points placed(const Points& outline, Point position, double angle);

}  // namespace simrun::plot
