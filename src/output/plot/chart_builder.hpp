#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "output/plot/animation_recorder.hpp"
#include "output/plot/autoscale.hpp"

namespace simrun::plot {

/// A limit that a check sets on a column.
struct LimitLine {
  std::string column;
  std::string label;
  double value = 0;  ///< in SI
  bool is_met = true;
};

/// Builds the charts of one figure from the rows of a run.
class ChartBuilder {
 public:
  /// The figure and the column units must outlive it.
  ChartBuilder(const Figure& figure, const Budget& budget, const ColumnUnits& column_units);

  /// Readies the layers that read a source, and returns what takes its rows. The columns must outlive the builder.
  std::vector<Collector*> attach(const std::string& source, const Columns& columns);
  /// Called once. It gives no chart if there is nothing to draw, and several if the figure is split.
  std::vector<Chart> finish(const std::vector<const Dataset*>& datasets, const Dataset& results,
                            const std::vector<LimitLine>& limits);

 private:
  Collector* bind(std::size_t layer_index, const Columns& columns);
  void read(std::size_t layer, const Dataset& dataset);
  void draw_layers(Chart& chart, const Dataset& results);
  LayerContext context_of(Chart& chart, const Points& first_series, const Dataset& results) const;
  void draw_limit(Chart& chart, const LimitLine& limit) const;
  FixedEnds fixed_ends() const { return {x_.fixed_ends(), y_.fixed_ends()}; }
  void take_scales(Chart& chart) const;
  void settle_scales(Chart& chart) const;

  const Figure& figure_;
  Budget budget_;
  const ColumnUnits& column_units_;
  AxisMapper x_, y_, value_;
  std::vector<std::unique_ptr<Collector>> collectors_;  ///< one for each layer; null until it has its columns
  std::unique_ptr<AnimationRecorder> animation_;
  std::deque<Columns> dataset_columns_;
  std::vector<std::string> missing_;
  bool x_is_time_ = false;
};

}  // namespace simrun::plot
