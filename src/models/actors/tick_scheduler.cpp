#include "models/actors/tick_scheduler.hpp"
#include "core/time_grid.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace simrun::models::actors {

TickScheduler::TickScheduler(const Scene& scene) : scene_(scene) {
  std::map<double, double> last_use_of_step;
  for (const Actor& actor : scene.actors) {
    double& until = last_use_of_step.try_emplace(actor.step, -infinity).first->second;
    until = std::max(until, actor.finish_time());
  }
  for (const auto& [step, until] : last_use_of_step) groups_.push_back({TimeGrid(scene.start, step), until});
  std::erase_if(groups_, [](const TickGroup& group) { return group.due > group.until; });
  std::ranges::make_heap(groups_, std::greater{}, &TickGroup::due);
}

double TickScheduler::next() {
  const std::vector<double>& breakpoints = scene_.breakpoints;
  double now = next_breakpoint_ < breakpoints.size() ? breakpoints[next_breakpoint_] : scene_.end;
  if (!groups_.empty()) now = std::min(now, groups_.front().due);
  for (; next_breakpoint_ < breakpoints.size() && same_instant(breakpoints[next_breakpoint_], now); ++next_breakpoint_)
    now = breakpoints[next_breakpoint_];
  is_between_ticks_ = !same_instant(now, scene_.end);
  while (!groups_.empty() && (groups_.front().due <= now || same_instant(groups_.front().due, now))) {
    is_between_ticks_ = false;
    std::ranges::pop_heap(groups_, std::greater{}, &TickGroup::due);
    TickGroup& group = groups_.back();
    group.due = group.clock.at(++group.tick);
    if (group.due > group.until) {
      groups_.pop_back();
    } else {
      std::ranges::push_heap(groups_, std::greater{}, &TickGroup::due);
    }
  }
  return same_instant(now, scene_.end) ? scene_.end : now;
}

}  // namespace simrun::models::actors
