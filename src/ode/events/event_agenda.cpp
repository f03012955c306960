#include "ode/events/event_agenda.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "expr/graph/domain_check.hpp"
#include "ode/events/compiled_mode.hpp"
#include "ode/tolerant_evaluator.hpp"

namespace simrun::ode {
namespace {

bool is_listed_later(const Firing& a, const Firing& b) {
  return std::pair(a.event, a.serial) > std::pair(b.event, b.serial);
}

}  // namespace

EventAgenda::EventAgenda(const System& system, TimeSpan span, std::span<const double> parameters, RandomKey key,
                         SolverObserver& observer)
    : system_(system),
      span_(span),
      parameters_(parameters),
      key_(key),
      observer_(observer),
      tallies_(system.events.size()),
      records_(system.events.size()) {}

void EventAgenda::reinitialize(RandomKey key) {
  key_ = key;
  due_.clear();
  pending_.clear();
  std::ranges::fill(tallies_, Tally{});
  std::ranges::fill(records_, EventRecord{});
  fired_now_.clear();
  cascade_ = cancellable_ = prioritized_ = triggers_ = resets_ = 0;
  ties_.reset();
  draws_.clear();
  // The modes that slide belong to the model, so their addresses stay good.
  for (auto& [subject, evaluator] : evaluators_) evaluator.set_parameters(parameters_);
}

void EventAgenda::begin_instant() {
  for (const std::size_t event : fired_now_) tallies_[event].firings_now = 0;
  fired_now_.clear();
  cascade_ = 0;
}

void EventAgenda::admit(const EventTrigger& trigger, const StateView& now) {
  const Event& event = system_.events[trigger.event];
  const bool queues = event.has_rows || event.after || event.priority || event.holds_values;
  if (!queues && tallies_[trigger.event].due > 0) return;
  Firing firing{trigger.event, trigger.row, ++triggers_, now.time, trigger.by_sides};
  if (event.holds_values) hold_values(firing, now);
  if (event.after) firing.time = time_of_action(firing, now);
  if (!event.is_persistent) ++cancellable_;
  if (same_instant(firing.time, now.time)) return make_due(std::move(firing));
  firing.has_waited = true;
  firing.by_sides = false;
  pending_.push_back(std::move(firing));
  std::ranges::push_heap(pending_, std::bind_front(&EventAgenda::is_due_later, this));
}

void EventAgenda::hold_values(Firing& firing, const StateView& now) {
  const std::vector<Reset>& resets = system_.events[firing.event].resets;
  std::vector<double> state(now.state, now.state + (resets.size() > 1 ? system_.states.size() : 0));
  for (const Reset& reset : resets) {
    set_inputs(firing);
    evaluate(reset, state.empty() ? now : now.moved_to(now.time, state.data()));
    std::vector<double>& held = firing.held.emplace_back(values_);
    for (std::size_t k = 0; !state.empty() && k < held.size(); ++k) state[reset.states[k]] = held[k];
    for (std::size_t k = 0; k < reset.late_factors.size(); ++k) held[k] /= value_of(reset.late_factors[k], firing, now);
  }
  firing.resets_before = resets_;
}

double EventAgenda::time_of_action(const Firing& firing, const StateView& now) {
  const Event& event = system_.events[firing.event];
  const double delay = value_of(event.after, firing, now);
  if (!(delay >= 0)) {
    fail_run(fmt::format("at t = {} the delay of the event {} is {}; it must be 0 or more", rounded_text(now.time),
                         quote(event.name), rounded_text(delay)));
  }
  observer_.on_trigger({firing.event, firing.serial, now, inputs_});
  const double time = TimeGrid(now.time, span_.direction() * delay).at(1);
  return same_instant(time, span_.stop) ? span_.stop : time;
}

void EventAgenda::make_due(Firing firing) {
  ++tallies_[firing.event].due;
  if (system_.events[firing.event].priority) ++prioritized_;
  due_.push_back(std::move(firing));
  std::ranges::push_heap(due_, is_listed_later);
}

void EventAgenda::note_time(double time) {
  while (!pending_.empty() && (!span_.before(time, next_time()) || same_instant(time, next_time()))) {
    std::ranges::pop_heap(pending_, std::bind_front(&EventAgenda::is_due_later, this));
    make_due(std::move(pending_.back()));
    pending_.pop_back();
  }
}

void EventAgenda::cancel_if(const std::function<bool(std::size_t)>& has_lapsed) {
  const auto is_cancelled = [&](const Firing& firing) {
    return !system_.events[firing.event].is_persistent && has_lapsed(firing.event);
  };
  for (const Firing& firing : due_) {
    if (!is_cancelled(firing)) continue;
    --tallies_[firing.event].due;
    if (system_.events[firing.event].priority) --prioritized_;
  }
  const std::size_t cancelled = std::erase_if(due_, is_cancelled) + std::erase_if(pending_, is_cancelled);
  if (cancelled == 0) return;
  cancellable_ -= cancelled;
  std::ranges::make_heap(due_, is_listed_later);
  std::ranges::make_heap(pending_, std::bind_front(&EventAgenda::is_due_later, this));
}

/// Its position among those that are due, or nothing if the order of the list decides.
std::optional<std::size_t> EventAgenda::most_urgent(const StateView& now) {
  if (prioritized_ == 0 || due_.size() == 1) return std::nullopt;
  std::ranges::sort(due_, [](const Firing& a, const Firing& b) { return is_listed_later(b, a); });
  std::size_t chosen = 0;
  double highest = -infinity;
  double tied = 0;
  for (std::size_t k = 0; k < due_.size(); ++k) {
    const Event& event = system_.events[due_[k].event];
    if (!event.priority) continue;
    const double priority = value_of(event.priority, due_[k], now);
    if (std::isnan(priority))
      fail_run(fmt::format("at t = {} the priority of the event {} is NaN", rounded_text(now.time), quote(event.name)));
    // An event's own actions keep the order of their triggers.
    if (priority < highest || (tied > 0 && priority == highest && due_[k - 1].event == due_[k].event)) continue;
    tied = priority > highest ? 1 : tied + 1;
    highest = priority;
    if (!ties_) ties_.emplace(key_, "event priorities");
    if (tied == 1 || ties_->uniform() * tied < 1) chosen = k;
  }
  return chosen;
}

Firing EventAgenda::take_due(const StateView& now) {
  if (const std::optional<std::size_t> chosen = most_urgent(now)) {
    std::swap(due_[*chosen], due_.back());
    std::make_heap(due_.begin(), due_.end() - 1, is_listed_later);
  } else {
    std::ranges::pop_heap(due_, is_listed_later);
  }
  Firing firing = std::move(due_.back());
  due_.pop_back();
  const Event& event = system_.events[firing.event];
  --tallies_[firing.event].due;
  if (event.priority) --prioritized_;
  if (!event.is_persistent) --cancellable_;
  const auto draws = [](const Reset& reset) { return !reset.draws.empty(); };
  firing.has_old_values = !firing.held.empty() && (firing.has_waited || firing.resets_before != resets_ ||
                                                   std::ranges::any_of(event.resets, draws));
  count(firing, now.time);
  return firing;
}

void EventAgenda::count(const Firing& firing, double time) {
  records_[firing.event].add(time);
  if (tallies_[firing.event].firings_now++ == 0) fired_now_.push_back(firing.event);
  const bool is_cascade = system_.events[firing.event].guard && !firing.has_waited;
  if (!is_cascade || ++cascade_ <= limits::firings_at_one_instant + system_.events.size()) return;
  std::vector<std::string> names;
  for (std::size_t e = 0; e < tallies_.size(); ++e) {
    if (tallies_[e].firings_now > 2) names.push_back(quote(system_.events[e].name));
  }
  fail_run(
      fmt::format("at t = {} there is a loop of events that trigger each other without end: {}; leave a gap between "
                  "their conditions",
                  rounded_text(time), listed(names)));
}

std::span<const double> EventAgenda::new_values(const Firing& firing, const std::vector<Reset>& resets, std::size_t k,
                                                const StateView& now) {
  set_inputs(firing);
  if (firing.held.empty()) {
    evaluate(resets[k], now);
  } else {
    std::vector<double> held = firing.held[k];
    for (std::size_t i = 0; i < resets[k].late_factors.size(); ++i)
      held[i] *= value_of(resets[k].late_factors[i], firing, now);
    values_ = std::move(held);
  }
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (std::isfinite(values_[i])) continue;
    fail_run(fmt::format("at t = {} the event {} sets {} to {}{}", rounded_text(now.time),
                         quote(system_.events[firing.event].name), system_.states[resets[k].states[i]].name,
                         rounded_text(values_[i]), cause_of_nan(*system_.graph, values_[i])));
  }
  ++resets_;
  observer_.on_reset(resets[k], now, inputs_);
  return values_;
}

void EventAgenda::set_inputs(const Firing& firing) {
  inputs_.assign(system_.events[firing.event].has_rows ? 1 : 0, static_cast<double>(firing.row));
}

void EventAgenda::evaluate(const void* subject, const StateView& at, const std::function<Exprs()>& expressions) {
  auto found = evaluators_.find({at.view, subject});
  if (found == evaluators_.end()) {
    const Kernel& kernel =
        at.view->cache.get({subject, 0}, [&] { return Kernel(in_order(expressions()), Backend::tiered); });
    found = evaluators_.try_emplace({at.view, subject}, kernel, parameters_).first;
  }
  Evaluator& evaluator = found->second;
  values_.resize(evaluator.program().stores.size());
  evaluator(&at.time, at.state, inputs_.data(), values_.data());
  TolerantEvaluator(evaluator.program(), parameters_)
      .mend({nullptr, at.time, at.state, inputs_.data(), at.accuracy}, values_);
}

void EventAgenda::evaluate(const Reset& reset, const StateView& at) {
  if (!reset.draws.empty()) {
    const std::vector<double>& draws = draws_.try_emplace(&reset, reset.draws, key_).first->second.next();
    inputs_.insert(inputs_.end(), draws.begin(), draws.end());
  }
  evaluate(&reset, at, [&] {
    const auto* mode = dynamic_cast<const CompiledMode*>(at.view);
    return mode != nullptr ? mode->new_values(reset) : reset.values;
  });
}

double EventAgenda::value_of(const Expr& expression, const Firing& firing, const StateView& at) {
  set_inputs(firing);
  evaluate(&expression, at, [&] { return at.view->values({&expression, 1}); });
  return values_.front();
}

}  // namespace simrun::ode
