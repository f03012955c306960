#include "output/plot/animation_recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "output/plot/autoscale.hpp"
#include "output/plot/colours.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_bodies = 4096;

}  // namespace

AnimationRecorder::AnimationRecorder(const Sprite& sprite, std::span<const std::string> colours, const Columns& columns,
                                     AxisMapper& x, AxisMapper& y, std::size_t budget)
    : sprite_(sprite),
      colours_(colours),
      x_mapper_(x),
      y_mapper_(y),
      time_(plain_reading(columns, &columns.all.front())),
      x_(x.take(columns, columns.find(sprite.x), true)),
      y_(y.take(columns, columns.find(sprite.y), true)),
      group_(plain_reading(columns, columns.find(sprite.group))),
      radius_(plain_reading(columns, columns.find(sprite.radius))),
      colour_(plain_reading(columns, columns.find(sprite.colour))),
      angle_(plain_reading(columns, columns.find(sprite.angle))),
      depth_(plain_reading(columns, columns.find(sprite.depth))),
      budget_(budget) {}

std::size_t AnimationRecorder::max_instants() const {
  return std::clamp<std::size_t>(budget_ / (members_.size() + 1), 4, 2401);
}

void AnimationRecorder::add(std::span<const double> row) {
  const double time = time_(row);
  const double key = group_ ? group_(row) : 0;
  if (std::isnan(time + key)) return;
  if (frames_.empty() || time != frames_.back().time) start_instant(time);
  auto found = index_by_key_.find(key);
  if (found == index_by_key_.end()) {
    left_some_out_ = members_.size() == max_bodies;
    if (left_some_out_) return;
    found = index_by_key_.emplace(key, members_.size()).first;
    members_.push_back({key,
                        colour_(row),
                        {group_ ? cell_text(*group_.column, key) : "", "", radius_ ? radius_(row) * x_.factor : 0}});
  }
  AnimationFrame& now = frames_.back();
  now.positions.resize(members_.size(), gap);
  now.positions[found->second] = {x_ ? x_(row) : 0, y_ ? y_(row) : 0};
  if (angle_) now.angle = angle_(row);
  if (!depth_) return;
  now.depths.resize(members_.size());
  now.depths[found->second] = static_cast<float>(std::clamp(sprite_.toward_viewer * depth_(row), -1e38, 1e38));
}

void AnimationRecorder::start_instant(double time) {
  const std::size_t count = frames_.size();
  if (count >= 2 && std::abs(frames_[count - 1].time - frames_[count - 2].time) < interval_) {
    frames_.back().time = time;
    std::ranges::fill(frames_.back().positions, gap);
    return;
  }
  if (count >= 8 * max_instants()) interval_ = thin_frames(frames_, 4 * max_instants());
  frames_.emplace_back().time = time;
}

void AnimationRecorder::add_legend(Chart& chart) const {
  std::map<double, std::string> colours;
  for (std::size_t k = 0; k < members_.size(); ++k) colours.emplace(members_[k].tint, chart.motion.bodies[k].colour);
  for (const auto& [tint, colour] : colours) {
    const std::string name = cell_text(*colour_.column, tint);
    if (!name.empty() && colours.size() <= 2 * distinct_colours)
      chart.items.push_back({.kind = Item::Kind::dots, .colour = colour, .name = name, .in_legend = true, .width = 4});
  }
}

void AnimationRecorder::draw(Chart& chart, Palette& /*palette*/) {
  if (members_.empty()) return;
  std::set<double> tints;
  for (Member& member : members_) {
    const double own = members_.size() <= distinct_colours ? member.key : 0;
    member.tint = std::isnan(member.tint) ? own : member.tint;
    tints.insert(member.tint);
  }
  const bool uses_ramp = tints.size() > distinct_colours && colour_.column->labels.empty();
  const AxisRange range{*tints.begin(), *tints.rbegin()};
  for (std::size_t k = 0; k < members_.size(); ++k) {
    const Member& member = members_[k];
    const std::string usual =
        uses_ramp ? ramp_colour(ramp_level((member.tint - range.min) / range.width()))
                  : series_colour(static_cast<std::size_t>(std::distance(tints.begin(), tints.find(member.tint))));
    chart.motion.bodies[k].colour = chosen_colour(colours_, member.key, usual);
  }
  if (!colour_) return;
  // A body's path takes its colour, which the legend then explains in place of the names.
  for (Item& item : chart.items) {
    const auto owner = std::ranges::find(chart.motion.bodies, item.name, &AnimatedBody::name);
    if (owner == chart.motion.bodies.end() || item.name.empty()) continue;
    item.colour = owner->colour;
    item.in_legend = false;
  }
  if (tints.size() == 1) return;
  if (!uses_ramp) return add_legend(chart);
  const std::optional<Dimension>& dimension = colour_.column->dimension;
  chart.colour = {range, colour_.column->name, dimension && *dimension != dimensions::none ? si_unit(*dimension) : ""};
}

void AnimationRecorder::place_bodies(Chart& chart) {
  if (members_.empty()) return;
  if (frames_.size() > max_instants()) thin_frames(frames_, max_instants());
  Animation& motion = chart.motion;
  motion.instants = std::move(frames_);
  for (AnimationFrame& instant : motion.instants) {
    instant.positions.resize(members_.size(), gap);
    if (depth_) instant.depths.resize(members_.size());
  }
  for (const Member& member : members_) motion.bodies.push_back(member.body);
  for (const Points& polygon : sprite_.outline) {
    for (const Point& corner : polygon) motion.outline.push_back(x_.factor * corner);
    motion.outline.push_back(gap);
  }
  for (const auto& [a, b] : sprite_.links) {
    if (index_by_key_.contains(a) && index_by_key_.contains(b) && motion.links.size() < 4 * max_bodies)
      motion.links.emplace_back(index_by_key_[a], index_by_key_[b]);
  }
  motion.period = {x_mapper_.period(), y_mapper_.period()};
  motion.close_up = sprite_.close_up * x_.factor;
  if (left_some_out_) add_note(chart, fmt::format("only the first {} bodies are drawn", max_bodies));
}

std::vector<std::size_t> drawing_order(const AnimationFrame& frame) {
  std::vector<std::size_t> order(frame.positions.size());
  std::iota(order.begin(), order.end(), 0);
  if (!frame.depths.empty()) std::ranges::stable_sort(order, {}, [&](std::size_t k) { return frame.depths[k]; });
  return order;
}

Points placed(const Points& outline, Point position, double angle) {
  const Point along{elementary().cos(angle), elementary().sin(angle)};
  Points corners;
  for (const Point& corner : outline) corners.push_back(position + corner.x * along + corner.y * along.left());
  return corners;
}

}  // namespace simrun::plot
