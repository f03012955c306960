#include "study/execution/batch.hpp"

#include <algorithm>
#include <cmath>

#include "sim/compiled_scenario.hpp"

namespace simrun::study {

void Batch::reset(std::uint64_t first_member, std::size_t members, std::size_t point_size, std::size_t result_count) {
  first = first_member;
  count = members;
  point_width = point_size;
  width = result_count;
  points.resize(count * point_width);
  results.assign(count * width, not_a_number);
  messages.clear();
  rows.clear();
  stats = {};
}

void Batch::add_miss(std::size_t i, const Expectation& expectation, const OutputVariable& result, double value) {
  const Check check = expectation.check(result_of(result, value));
  double excess = std::max(expectation.min - value, value - expectation.max);
  if (expectation.near) excess = std::max(excess, std::abs(value - *expectation.near) - expectation.slack);
  if (!std::isfinite(value)) excess = infinity;
  messages.push_back({first + i, MemberMessage::Kind::failed_check, check.name, check.message, excess});
}

std::span<const MemberMessage> Batch::messages_of(std::size_t i) const {
  const auto found = std::ranges::equal_range(messages, first + i, {}, &MemberMessage::member);
  return {found.begin(), found.end()};
}

const std::string* Batch::failure_of(std::size_t i) const {
  for (const MemberMessage& entry : messages_of(i)) {
    if (entry.kind == MemberMessage::Kind::failure) return &entry.message;
  }
  return nullptr;
}

void Batch::sort_messages() { std::ranges::stable_sort(messages, {}, &MemberMessage::member); }

void add_stats(Stats& total, const Stats& more) {
  total.steps += more.steps;
  total.rejected += more.rejected;
  total.evaluations += more.evaluations;
  total.jacobians += more.jacobians;
  total.lane_steps += more.lane_steps;
  if (total.lane_obstacle.empty()) total.lane_obstacle = more.lane_obstacle;
  for (const auto& [method, steps] : more.steps_by_method) total.steps_by_method[method] += steps;
}

}  // namespace simrun::study
