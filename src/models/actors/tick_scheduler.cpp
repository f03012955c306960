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
  for (const auto& [step, until] : last_use_of_step) beats_.push_back({TimeGrid(scene.start, step), until});
  std::erase_if(beats_, [](const TickGroup& beat) { return beat.due > beat.until; });
  std::ranges::make_heap(beats_, std::greater{}, &TickGroup::due);
}

double TickScheduler::next() {
  const std::vector<double>& breakpoints = scene_.breakpoints;
  double now = next_joint_ < breakpoints.size() ? breakpoints[next_joint_] : scene_.end;
  if (!beats_.empty()) now = std::min(now, beats_.front().due);
  for (; next_joint_ < breakpoints.size() && same_instant(breakpoints[next_joint_], now); ++next_joint_)
    now = breakpoints[next_joint_];
  while (!beats_.empty() && (beats_.front().due <= now || same_instant(beats_.front().due, now))) {
    std::ranges::pop_heap(beats_, std::greater{}, &TickGroup::due);
    TickGroup& beat = beats_.back();
    beat.due = beat.clock.at(++beat.tick);
    if (beat.due > beat.until) {
      beats_.pop_back();
    } else {
      std::ranges::push_heap(beats_, std::greater{}, &TickGroup::due);
    }
  }
  return same_instant(now, scene_.end) ? scene_.end : now;
}

}  // namespace simrun::models::actors
