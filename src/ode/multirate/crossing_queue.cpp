#include "ode/multirate/crossing_queue.hpp"

#include <algorithm>
#include <utility>

#include "core/sorted_set.hpp"

namespace simrun::ode {
namespace {

/// A switch that crosses more often than this in one step is left to the solver, which watches for chatter.
constexpr int max_passes_of_switch = 8;

}  // namespace

CrossingQueue::CrossingQueue(const CompiledMode& mode, ZeroCrossingDetector& detector, const StepperSetup& setup,
                             bool has_simple_switches)
    : mode_(mode),
      detector_(detector),
      parameters_(setup.parameters),
      direction_(setup.span.direction()),
      switches_(detector.size()),
      readers_(setup.rhs.size()) {
  for (const std::size_t i : mode.watched()) {
    const ZeroCrossingSet::Member& member = mode.switches()[i];
    switches_[i].may_be_simple = has_simple_switches && mode.steers_rhs(i) && !member.tested_for_equality;
    for (const std::uint32_t state : member.code.states) readers_[state].push_back(i);
    for (const std::uint32_t inner : member.code.branches) {
      switches_[inner].holders.push_back(i);
      // A contact is released with a rate of 0, which the solver must judge.
      if (mode.sticking_state(inner)) switches_[i].may_be_simple = false;
    }
  }
  for (const Node& node : mode.signals().program().code) {
    if (node.op == Op::variable && node.address().buffer == mode_buffer)
      switches_[node.address().index].may_be_simple = false;
  }
}

bool CrossingQueue::may_be_simple(const Crossing& crossing) const {
  const std::size_t i = crossing.index;
  return switches_[i].may_be_simple && crossing.exit.heading != 0 && !crossing.exit.touch &&
         mode_.switches()[i].identity.extent(detector_.branch(i)).width() > 0;
}

bool CrossingQueue::begins_simply(const Interpolant& step) {
  detector_.path().step = &step;
  detector_.search(mode_.watched(), 0, 1, selected_);
  detector_.path().instant.reset();
  return !selected_.empty() &&
         std::ranges::all_of(selected_, [&](const Crossing& each) { return may_be_simple(each); });
}

void CrossingQueue::search(std::size_t i, double from) {
  std::optional<Root>& exit = switches_[i].exit;
  if (exit) order_.erase({exit->theta, i});
  exit = detector_.first_exit(i, from);
  if (exit) order_.emplace(exit->theta, i);
}

void CrossingQueue::fill(const Interpolant& step) {
  detector_.path().step = &step;
  for (const std::size_t i : mode_.watched()) {
    switches_[i].passes = 0;
    search(i, 0);
  }
}

/// How fast the argument goes on through its breakpoint, under the current branches.
double CrossingQueue::rate_of(const Crossing& crossing) const {
  return direction_ * crossing.exit.heading *
         GuardAlongStep(mode_.rate(crossing.index), parameters_, detector_.path()).at(theta_);
}

bool CrossingQueue::are_holders_clear(std::size_t i) {
  return std::ranges::all_of(switches_[i].holders,
                             [&](std::size_t holder) { return detector_.is_inside_branch(holder, theta_); });
}

/// If so, it adds the state to `rests_`.
bool CrossingQueue::sticks(const Crossing& crossing) {
  const std::size_t i = crossing.index;
  const std::optional<std::uint32_t> state = mode_.sticking_state(i);
  if (!state) return false;
  const double branch = std::exchange(detector_.branch(i), 0);
  const bool is_held = rate_of(crossing) == 0 && are_holders_clear(i);
  detector_.branch(i) = branch;
  if (!is_held) return false;
  // The argument is the state and a constant.
  std::vector<double>& scratch = detector_.path().state;
  const double kept = std::exchange(scratch[*state], 0);
  rests_.push_back({*state, 0 - detector_.value(i, 0, scratch.data())});
  scratch[*state] = kept;
  return true;
}

bool CrossingQueue::select_next() {
  rests_.clear();
  selected_.clear();
  for (auto next = order_.begin(); next != order_.end() && next->first <= next_theta() + 1e-6; ++next)
    selected_.push_back({next->second, switches_[next->second].exit.value_or(Root{})});
  detector_.keep_first_crossings(selected_);
  theta_ = selected_.back().exit.theta;
  branches_.clear();
  std::vector<double> rates_before;
  for (const Crossing& crossing : selected_) {
    if (!may_be_simple(crossing) || switches_[crossing.index].passes >= max_passes_of_switch) return false;
    const Switch& identity = mode_.switches()[crossing.index].identity;
    const double heading = sticks(crossing) ? 0 : crossing.exit.heading;
    branches_.emplace_back(detector_.branch(crossing.index),
                           identity.branch_beside(detector_.breakpoint_of(crossing), heading));
    rates_before.push_back(rate_of(crossing));
  }
  set_selected(true);
  bool is_simple = true;
  for (std::size_t k = 0; is_simple && k < selected_.size(); ++k) {
    // A rate that all but vanishes may be rounding, where the solution should come to rest.
    const bool is_held = branches_[k].second == 0 && mode_.sticking_state(selected_[k].index);
    const double rate = rate_of(selected_[k]);
    is_simple = rates_before[k] > 0 && (is_held ? rate == 0 : rate > 1e-6 * rates_before[k]) &&
                are_holders_clear(selected_[k].index);
  }
  set_selected(false);
  return is_simple;
}

void CrossingQueue::set_selected(bool crossed) {
  for (std::size_t k = 0; k < selected_.size(); ++k)
    detector_.branch(selected_[k].index) = crossed ? branches_[k].second : branches_[k].first;
}

void CrossingQueue::pass_selected() {
  set_selected(true);
  for (const Crossing& crossing : selected_) {
    const std::size_t i = crossing.index;
    detector_.set_branch(i, detector_.branch(i), detector_.value_at(i, theta_));
    ++switches_[i].passes;
    affected_.push_back(i);
    affected_.insert(affected_.end(), switches_[i].holders.begin(), switches_[i].holders.end());
  }
}

void CrossingQueue::update(double theta, std::span<const StepCorrector::Change> changes) {
  for (const StepCorrector::Change& change : changes)
    affected_.insert(affected_.end(), readers_[change.state].begin(), readers_[change.state].end());
  sort_and_drop_repeats(affected_);
  for (const std::size_t i : affected_) search(i, theta);
  affected_.clear();
}

}  // namespace simrun::ode
