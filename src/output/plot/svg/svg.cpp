#include "output/plot/svg/svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/text.hpp"
#include "output/plot/colours.hpp"
#include "output/plot/svg/markup.hpp"
#include "output/plot/svg/svg_marks.hpp"
#include "output/plot/ticks.hpp"

namespace simrun::plot {
namespace {

constexpr double font_size = 12;
constexpr double line_height = 18;
constexpr std::size_t longest_label = 32;
constexpr const char* centred = R"(text-anchor="middle")";

/// Generous, since the reader's fonts are not known.
constexpr double character_width = 0.62 * font_size;
double text_width(std::string_view text) {
  const auto among = [&](std::string_view letters) {
    return static_cast<double>(
        std::ranges::count_if(text, [&](char c) { return letters.find(c) != std::string_view::npos; }));
  };
  return character_width *
         (static_cast<double>(character_count(text)) - 0.4 * among(" .,:()[]fijlrt") + 0.5 * among("mwMW%"));
}
std::string fitted(std::string_view text, double width) {
  return shortened(text, static_cast<std::size_t>(std::max(width / character_width, 2.0)));
}

double widest(const std::vector<Tick>& marks) {
  double width = 0;
  for (const Tick& tick : marks) width = std::max(width, text_width(shortened(tick.label, longest_label)));
  return width;
}

std::string upright_text(double x, double y, const std::string& text) {
  return svg_text(x, y, text, fmt::format(R"x({} transform="rotate(-90 {:.1f} {:.1f})")x", centred, x, y));
}

/// Lays out one chart from the top down, in a panel of a given width.
class Panel {
 public:
  Panel(const Chart& chart, Point size, std::size_t id) : chart_(chart), size_(size), x_(chart.x), y_(chart.y) {
    // The margin depends on the labels, and with equal scales the labels depend on the margin.
    position_frame(64);
    position_frame(chart.map_centre ? 24 : widest(y_ticks()) + (y_.label().empty() ? 20 : 40));
    write_heading();
    if (!chart.map_centre) write_grid();
    write_data(id);
    chart.map_centre ? write_scale_bar() : write_axes();
    if (!chart.colour.is_empty()) write_colour_bar();
    if (!chart.note.empty()) height += line_height;
    svg += svg_text(24, height - 12, fitted(chart.note, 1.15 * (size.x - 40)), R"(font-size="10" fill="#666")");
  }

  double frame_top() const { return view_.top; }

  std::string svg;
  double height = 0;

 private:
  std::vector<Tick> y_ticks() const { return ticks(y_, view_.height / 36); }
  std::vector<Tick> colour_ticks() const { return ticks(chart_.colour, std::min(view_.height / 42, 6.0)); }

  std::vector<Tick> x_ticks() const {
    for (double room = view_.width / 55;; room /= 1.5) {
      std::vector<Tick> marks = ticks(x_, room);
      double closest = view_.width;
      for (std::size_t i = 1; i < marks.size(); ++i)
        closest = std::min(closest, view_.x_at(marks[i].at) - view_.x_at(marks[i - 1].at));
      const double needed = x_.categories.empty() ? widest(marks) + 8 : std::min(widest(marks), 45.0);
      if (closest < needed && room > 2.5) continue;
      for (Tick& tick : marks) tick.label = x_.categories.empty() ? tick.label : fitted(tick.label, 2 * closest);
      return marks;
    }
  }

  void position_frame(double left) {
    view_ = {left, 0, 0, size_.y, chart_.x, chart_.y};
    const double right = chart_.colour.is_empty() ? 28 : widest(colour_ticks()) + 66;
    view_.width = size_.x - left - right;
    if (chart_.is_equal) equalise_scales();
    static_cast<AxisRange&>(x_) = view_.x;
    static_cast<AxisRange&>(y_) = view_.y;
  }

  /// The frame shrinks to the data's shape, until it would be a sliver; from there the range widens.
  void equalise_scales() {
    const Point room{view_.width, 1.15 * view_.height};
    const double scale = std::min(room.x / view_.x.width(), room.y / view_.y.width());
    view_.width = std::max(scale * view_.x.width(), 0.5 * room.x);
    view_.height = std::max(scale * view_.y.width(), 0.35 * room.y);
    view_.left += (room.x - view_.width) / 2;
    const Point extra{view_.width / scale - view_.x.width(), view_.height / scale - view_.y.width()};
    const double below = std::abs(view_.y.min) < 0.1 * view_.y.width() ? 0.1 : 0.5;
    view_.x = {view_.x.min - extra.x / 2, view_.x.max + extra.x / 2};
    view_.y = {view_.y.min - below * extra.y, view_.y.max + (1 - below) * extra.y};
  }

  /// The title and the legend go above the frame, where they cover nothing.
  void write_heading() {
    const double left = std::min(view_.left, 120.0);
    double y = chart_.title.empty() ? 8 : 24;
    svg += svg_text(left, y, fitted(chart_.title, (size_.x - left) / 1.2), R"(font-size="13" font-weight="bold")");
    double x = size_.x;
    for (const Item& item : chart_.items) {
      if (!item.in_legend) continue;
      const std::string name = shortened(item.name, longest_label);
      const double width = 26 + text_width(name);
      if (x + width > size_.x - 8) {
        x = left;
        y += line_height;
      }
      svg += swatch(item, x, y - 4) + svg_text(x + 24, y, name);
      x += width + 10;
    }
    view_.top = y + 10;
  }

  static std::string swatch(const Item& item, double x, double y) {
    Item sample{item.kind, {{0.5, 0.5}}, item.colour};
    sample.dashed = item.dashed;
    sample.opacity = item.opacity;
    sample.width = item.kind == Item::Kind::dots ? 3.5 : item.width;
    if (item.kind == Item::Kind::line) sample.width = 2;
    if (item.kind == Item::Kind::line) sample.points = {{0, 0.5}, {1, 0.5}};
    if (item.kind == Item::Kind::area) sample.points = {{0.2, 0}, {1, 0}, {1, 1}, {0.2, 1}};
    if (item.kind == Item::Kind::rules)
      sample.points = {!item.points.empty() && std::isnan(item.points.front().x) ? Point{not_a_number, 0.5}
                                                                                 : Point{0.8, not_a_number}};
    return svg_item(sample, {x, y - 6, 18, 12, {0, 1}, {0, 1}});
  }

  void write_grid() {
    std::string path;
    for (const Tick& tick : x_ticks())
      path += fmt::format("M{:.1f} {:.1f}v{:.1f}", view_.x_at(tick.at), view_.top, view_.height);
    for (const Tick& tick : y_ticks())
      path += fmt::format("M{:.1f} {:.1f}h{:.1f}", view_.left, view_.y_at(tick.at), view_.width);
    svg += fmt::format("<path stroke=\"#ebebeb\" d=\"{}\"/>\n", path);
  }

  void write_data(std::size_t id) {
    const std::string frame = fmt::format(R"(x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}")", view_.left,
                                          view_.top, view_.width, view_.height);
    svg +=
        fmt::format("<clipPath id=\"frame{0}\"><rect {1}/></clipPath>\n<g clip-path=\"url(#frame{0})\">\n", id, frame);
    svg += svg_heat(chart_.heat, chart_.colour, view_);
    for (const Item& item : chart_.items) svg += svg_item(item, view_);
    svg += svg_bodies(chart_.motion, view_);
    svg += fmt::format("</g>\n<rect {} fill=\"none\" stroke=\"#666\"/>\n", frame);
  }

  void write_axes() {
    std::string path;
    const std::vector<Tick> across = x_ticks();
    // Names too long to stand side by side take two rows, the second in place of the axis's label.
    const bool is_staggered = !x_.categories.empty() && across.size() > 1 &&
                              widest(across) > view_.x_at(across[1].at) - view_.x_at(across[0].at);
    for (std::size_t k = 0; k < across.size(); ++k) {
      const Tick& tick = across[k];
      const double drop = is_staggered && k % 2 == 1 ? 15 : 0;
      const double x = view_.x_at(tick.at);
      path += fmt::format("M{:.1f} {:.1f}v{}", x, view_.bottom(), 4 + drop);
      svg +=
          svg_text(std::min(x, size_.x - text_width(tick.label) / 2), view_.bottom() + 18 + drop, tick.label, centred);
    }
    const std::vector<Tick> marks = y_ticks();
    for (const Tick& tick : marks) {
      const double y = view_.y_at(tick.at);
      path += fmt::format("M{:.1f} {:.1f}h-4", view_.left, y);
      svg += svg_text(view_.left - 7, y + 4, shortened(tick.label, longest_label), R"(text-anchor="end")");
    }
    svg += fmt::format("<path stroke=\"#666\" d=\"{}\"/>\n", path);
    if (!is_staggered)
      svg += svg_text(view_.left + view_.width / 2, view_.bottom() + 37, fitted(x_.label(), view_.width), centred);
    svg += upright_text(view_.left - widest(marks) - 16, view_.top + view_.height / 2,
                        fitted(y_.label(), view_.height + 40));
    height = view_.bottom() + 52;
  }

  void write_scale_bar() {
    const double metres = round_step(view_.x.width() / 10);
    const double length = metres / view_.x.width() * view_.width;
    const double y = view_.bottom() + 18;
    svg += fmt::format("<path fill=\"none\" stroke=\"{}\" d=\"M{:.1f} {:.1f}v5h{:.1f}v-5\"/>\n", strong_colour,
                       view_.left, y - 7, length);
    svg += svg_text(view_.left + length + 8, y,
                    metres < 1000 ? rounded_text(metres) + " m" : rounded_text(metres / 1000) + " km");
    height = y + 16;
  }

  void write_colour_bar() {
    const Viewport bar{view_.right() + 12, view_.top, 12, view_.height, {0, 1}, chart_.colour};
    Heat ramp{{0, 1}, {bar.y.min}, {}};
    for (std::size_t level = 1; level <= ramp_levels; ++level) {
      ramp.y_edges.push_back(std::lerp(bar.y.min, bar.y.max, static_cast<double>(level) / ramp_levels));
      ramp.values.push_back((ramp.y_edges[level - 1] + ramp.y_edges[level]) / 2);
    }
    svg += svg_heat(ramp, bar.y, bar);
    const std::vector<Tick> marks = colour_ticks();
    for (const Tick& tick : marks) svg += svg_text(bar.right() + 5, bar.y_at(tick.at) + 4, tick.label);
    svg += upright_text(bar.right() + widest(marks) + 22, bar.top + bar.height / 2,
                        fitted(chart_.colour.label(), bar.height + 40));
  }

  const Chart& chart_;
  Point size_;  ///< the panel's width, and the frame's usual height
  Scale x_;
  Scale y_;
  Viewport view_;
};

/// A track or a trajectory that would be a sliver in one column.
bool is_wide(const Chart& chart) { return chart.is_equal && chart.x.width() > 2.6 * chart.y.width(); }

/// Draws charts side by side, with their frames level, and returns the height that they take.
double write_row(std::span<const Chart* const> charts, std::size_t first_id, Point size, Point corner,
                 std::string& svg) {
  std::vector<Panel> panels;
  double frame_top = 0;
  for (const Chart* chart : charts)
    frame_top = std::max(frame_top, panels.emplace_back(*chart, size, first_id++).frame_top());
  double height = 0;
  for (const Panel& panel : panels) {
    const double drop = frame_top - panel.frame_top();
    svg += fmt::format("<g transform=\"translate({} {:.0f})\">\n{}</g>\n", corner.x, corner.y + drop, panel.svg);
    corner.x += size.x;
    height = std::max(height, drop + panel.height);
  }
  return height;
}

}  // namespace

std::string svg_sheet(const std::string& title, const std::vector<Chart>& charts) {
  std::vector<const Chart*> shown;
  for (const Chart& chart : charts) {
    if (!chart.is_only_played) shown.push_back(&chart);
  }
  const std::size_t columns = shown.size() > 1 ? 2 : 1;
  const Point size = columns == 1 ? Point{720, 380} : Point{540, 280};
  const double width = size.x * static_cast<double>(columns);
  std::string body = svg_text(width / 2, 28, fitted(printable(title), width / 1.45),
                              R"(text-anchor="middle" font-size="16" font-weight="bold")");
  double bottom = title.empty() ? 4 : 36;
  if (shown.empty()) {
    body += svg_text(width / 2, bottom + 30, "The run gave nothing to draw.", centred);
    bottom += 60;
  }
  for (std::size_t i = 0; i < shown.size();) {
    const bool is_pair = i + 1 < shown.size() && !is_wide(*shown[i]) && !is_wide(*shown[i + 1]);
    const std::size_t count = is_pair ? 2 : 1;
    const Point panel{is_wide(*shown[i]) ? width : size.x, size.y};
    const double left = is_pair ? 0 : (width - panel.x) / 2;
    bottom += write_row(std::span(shown).subspan(i, count), i, panel, {left, bottom}, body);
    i += count;
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1:.0f}" viewBox="0 0 {0} {1:.0f}" role="img" )"
      R"(font-family="Helvetica, Arial, sans-serif" font-size="{2}" fill="{3}" stroke-linecap="round" )"
      "stroke-linejoin=\"round\">\n<title>{4}</title>\n<rect width=\"100%\" height=\"100%\" "
      "fill=\"#fff\"/>\n{5}</svg>\n",
      width, bottom, font_size, strong_colour, escaped(shortened(title.empty() ? "Plots of a run" : title, 200)), body);
}

}  // namespace simrun::plot
