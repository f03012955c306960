#include "sim/graph/jump_events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::sim {
namespace {

/// For each event, the truth of its condition or the sign of its expression.
const Kernel& signals_of(const ProcessSetup& setup) {
  return setup.view.cache.get({&setup.system.events, 0}, [&] {
    Exprs signals;
    for (const Event& event : setup.system.events) {
      if (!event.guard) signals.push_back(setup.system.graph->constant(0));
      if (event.guard) signals.push_back(event.trigger == Event::Trigger::when ? event.guard : sign(event.guard));
    }
    return Kernel(in_order(signals));
  });
}

}  // namespace

JumpEvents::JumpEvents(const ProcessSetup& setup, std::vector<double>& state, const std::vector<bool>& is_count)
    : setup_(setup),
      state_(state),
      is_count_(is_count),
      find_signals_(signals_of(setup), setup.parameters),
      scheduler_(setup.system.events, setup.view, setup.parameters, setup.span),
      agenda_(setup.system, setup.span, setup.parameters, setup.key, setup.observer),
      signals_(setup.system.events.size()),
      state_bounds_(state.size()) {
  const auto is_time = [](const Node& node) { return node.op == Op::variable && node.address().buffer == time_buffer; };
  if (std::ranges::any_of(find_signals_.program().code, is_time))
    bound_signals_.emplace(find_signals_.program(), setup.parameters);
  find_signals_(&setup.span.start, state_.data(), nullptr, signals_.data());
  scheduler_.begin(signals_);
}

double JumpEvents::next_scheduled_time() const {
  return has_started_ ? std::min(scheduler_.next_time(), agenda_.next_time()) : setup_.span.start;
}

double JumpEvents::next_turn(double from, double to) {
  if (!bound_signals_) return infinity;
  constexpr int max_intervals = 1'000'000;
  std::ranges::transform(state_, state_bounds_.begin(), [](double x) { return Interval{x, x}; });
  IntervalEvaluator& bound = *bound_signals_;
  const auto may_turn = [&](const Interval& window) {
    bound({&window, state_bounds_.data(), nullptr, nullptr});
    for (std::size_t e = 0; e < signals_.size(); ++e) {
      const Interval range = bound.result(e).range;
      if (range.low != signals_[e] || range.high != signals_[e]) return true;
    }
    return false;
  };
  double width = to - from;
  for (int looked = 0; from < to; ++looked) {
    const double next = std::nextafter(from, infinity);
    const double end = std::clamp(from + width, next, to);
    if (looked == max_intervals) {
      fail_run(fmt::format("at t = {} the condition of an event changes too wildly with time to be followed",
                           rounded_text(from)));
    }
    if (!may_turn({from, end})) {
      width = 2 * (end - from);
      from = end;
    } else if (end > next) {
      width = std::min(width, end - from) / 2;
    } else {
      before_.resize(signals_.size());
      find_signals_(&end, state_.data(), nullptr, before_.data());
      if (before_ != signals_) return end;
      from = end;
    }
  }
  return infinity;
}

void JumpEvents::read_triggers(double time) {
  find_signals_(&time, state_.data(), nullptr, signals_.data());
  scheduler_.note_breakpoints(signals_);
  for (const EventTrigger& trigger : scheduler_.triggers()) agenda_.admit(trigger, at(time));
  scheduler_.clear_triggers();
  if (agenda_.may_cancel()) agenda_.cancel_if([&](std::size_t e) { return signals_[e] == 0; });
}

void JumpEvents::settle(double time) {
  has_started_ = true;
  scheduler_.begin_instant();
  agenda_.begin_instant();
  scheduler_.note_time(time);
  agenda_.note_time(time);
  for (read_triggers(time); agenda_.any_due(); read_triggers(time)) fire(agenda_.take_due(at(time)), time);
}

void JumpEvents::fire(const Firing& firing, double time) {
  const Event& event = setup_.system.events[firing.event];
  before_ = state_;
  for (std::size_t k = 0; k < event.resets.size(); ++k) {
    const std::span<const double> values = agenda_.new_values(firing, event.resets, k, at(time));
    for (std::size_t j = 0; j < values.size(); ++j) {
      const std::uint32_t i = event.resets[k].states[j];
      if (is_count_[i] && (values[j] < 0 || values[j] != std::floor(values[j]))) {
        fail_run(fmt::format(
            "at t = {} the event {} sets {} to {}, but a count is whole and not negative; use floor() or max()",
            rounded_text(time), quote(event.name), setup_.system.states[i].name, exact_text(values[j])));
      }
      state_[i] = values[j];
    }
  }
  setup_.observer.on_firing({firing.event, at(time).moved_to(time, before_.data()), at(time)});
  if (event.stops && stop_reason_.empty()) stop_reason_ = event.name;
}

}  // namespace simrun::sim
