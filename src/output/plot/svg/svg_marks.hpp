#pragma once

#include <string>
#include <string_view>

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// A frame on the page, and the ranges that it shows.
struct Viewport {
  double x_at(double value) const;
  double y_at(double value) const;
  double right() const { return left + width; }
  double bottom() const { return top + height; }

  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
  AxisRange x{};
  AxisRange y{};
};

std::string svg_item(const Item& item, const Viewport& view);
std::string svg_heat(const Heat& heat, const AxisRange& colours, const Viewport& view);
/// The bodies at the last instant.
std::string svg_bodies(const Animation& motion, const Viewport& view);
/// `attributes` are written as they are, and `text` is escaped.
std::string svg_text(double x, double y, std::string_view text, std::string_view attributes = "");

}  // namespace simrun::plot
