#include "output/plot/animation_recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "output/plot/autoscale.hpp"
#include "output/plot/colours.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_bodies = 4096;

}  // namespace

AnimationRecorder::AnimationRecorder(const Sprite& sprite, const Columns& columns, AxisMapper& x, AxisMapper& y,
                                     std::size_t budget)
    : sprite_(sprite),
      x_mapper_(x),
      y_mapper_(y),
      time_(time_mapper_.take(columns, &columns.all.front(), true)),
      x_(x.take(columns, columns.find(sprite.x), true)),
      y_(y.take(columns, columns.find(sprite.y), true)),
      group_(plain_reading(columns, columns.find(sprite.group))),
      radius_(plain_reading(columns, columns.find(sprite.radius))),
      colour_(plain_reading(columns, columns.find(sprite.colour))),
      angle_(plain_reading(columns, columns.find(sprite.angle))),
      budget_(budget) {}

std::size_t AnimationRecorder::max_instants() const {
  return std::clamp<std::size_t>(budget_ / (members_.size() + 1), 4, 2000);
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
  now.places.resize(members_.size(), gap);
  now.places[found->second] = {x_ ? x_(row) : 0, y_ ? y_(row) : 0};
  if (angle_) now.angle = angle_(row);
}

void AnimationRecorder::start_instant(double time) {
  const std::size_t count = frames_.size();
  if (count >= 2 && std::abs(frames_[count - 1].time - frames_[count - 2].time) < interval_) {
    frames_.back().time = time;
    std::ranges::fill(frames_.back().places, gap);
    return;
  }
  if (count >= 8 * max_instants()) thin(4 * max_instants());
  frames_.emplace_back().time = time;
}

/// Keeps the first of each of `max_frames` equal stretches of time.
void AnimationRecorder::thin(std::size_t max_frames) {
  const double start = frames_.front().time;
  interval_ = std::abs(frames_.back().time - start) / static_cast<double>(max_frames - 1);
  std::vector<AnimationFrame> kept;
  double last_interval_index = -1;
  for (AnimationFrame& instant : frames_) {
    const double interval_index = std::floor(std::abs(instant.time - start) / interval_);
    if (interval_index > last_interval_index || &instant == &frames_.back()) kept.push_back(std::move(instant));
    last_interval_index = interval_index;
  }
  frames_ = std::move(kept);
}

void AnimationRecorder::colour_bodies(Chart& chart) {
  std::set<double> tints;
  for (Member& member : members_) {
    const double own = members_.size() <= distinct_colours ? member.key : 0;
    member.tint = std::isnan(member.tint) ? own : member.tint;
    tints.insert(member.tint);
  }
  const bool uses_ramp = tints.size() > distinct_colours;
  const AxisRange range{*tints.begin(), *tints.rbegin()};
  for (Member& member : members_) {
    member.body.colour =
        uses_ramp ? ramp_colour(ramp_level((member.tint - range.least) / range.width()))
                  : series_colour(static_cast<std::size_t>(std::distance(tints.begin(), tints.find(member.tint))));
  }
  if (!colour_) return;
  // A body's path takes its colour, which the legend then explains in place of the names.
  for (Item& item : chart.items) {
    const auto owner = std::ranges::find(members_, item.name, [](const Member& each) { return each.body.name; });
    if (owner == members_.end() || item.name.empty()) continue;
    item.colour = owner->body.colour;
    item.in_legend = false;
  }
  if (tints.size() == 1) return;
  const std::optional<Dimension>& dimension = colour_.column->dimension;
  const std::string unit = dimension && *dimension != dimensions::none ? si_unit(*dimension) : "";
  if (uses_ramp) {
    chart.colour = {range, colour_.column->name, unit};
    return;
  }
  for (std::size_t index = 0; const double tint : tints) {
    chart.items.push_back({.kind = Item::Kind::dots,
                           .colour = series_colour(index++),
                           .name = cell_text(*colour_.column, tint),
                           .in_legend = true,
                           .width = 4});
  }
}

void AnimationRecorder::draw(Chart& chart, Palette& /*palette*/) {
  if (members_.empty()) return;
  if (frames_.size() > max_instants()) thin(max_instants());
  colour_bodies(chart);
  Animation& motion = chart.motion;
  motion.time = time_mapper_.scale();
  motion.instants = std::move(frames_);
  for (AnimationFrame& instant : motion.instants) {
    instant.places.resize(members_.size(), gap);
    motion.time.include(instant.time);
  }
  if (time_mapper_.shows_plain_seconds()) {
    const double factor = choose_time_unit(motion.time);
    for (AnimationFrame& instant : motion.instants) instant.time *= factor;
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

Points placed(const Points& outline, Point position, double angle) {
  const Point along{elementary().cos(angle), elementary().sin(angle)};
  Points corners;
  for (const Point& corner : outline) corners.push_back(position + corner.x * along + corner.y * along.left());
  return corners;
}

}  // namespace simrun::plot
