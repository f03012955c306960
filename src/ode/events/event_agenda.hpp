#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "expr/eval/kernel.hpp"
#include "ode/events/event_scheduler.hpp"

namespace simrun::ode {

/// The action of an event that has been triggered.
struct Firing {
  std::size_t event = 0;
  std::size_t row = 0;
  std::uint64_t serial = 0;  ///< of its trigger
  double time = 0;           ///< at which it is due
  bool by_sides = false;
  bool has_waited = false;
  std::vector<std::vector<double>> held{};  ///< the values of each reset, if they were taken at the trigger
  std::uint64_t resets_before = 0;          ///< how many the run had applied by then
  bool has_old_values = false;              ///< the state has moved on since they were held
};

/// The actions that are due or pending, and what they do. It serves integrated systems and jump processes alike.
///
///   a trigger at t makes an action that is due at t + after;
///   of those that are due, the one with the highest priority goes first, and ties are drawn at random;
///   those with no priority follow, in the order of the list and then of their triggers.
class EventAgenda {
 public:
  EventAgenda(const System& system, TimeSpan span, std::span<const double> parameters, RandomKey key,
              SolverObserver& observer);

  /// Makes it as new, for a run whose parameters have new values.
  void reinitialize(RandomKey key);

  void begin_instant();
  /// An event with no delay, priority or held values is not made due a second time while it waits.
  void admit(const EventTrigger& trigger, const StateView& now);
  /// Makes due the pending actions whose time has come.
  void note_time(double time);
  /// True if an action waits that is not persistent.
  bool may_cancel() const { return cancellable_ > 0; }
  /// Drops each such action whose event `has_lapsed` picks.
  void cancel_if(const std::function<bool(std::size_t)>& has_lapsed);

  bool any_due() const { return !due_.empty(); }
  /// One must be due. It is counted as fired, and the run fails if the instant seems to have no end.
  Firing take_due(const StateView& now);
  /// What reset k of `resets` gives its states, which must be finite. Valid until the next call.
  std::span<const double> new_values(const Firing& firing, const std::vector<Reset>& resets, std::size_t k,
                                     const StateView& now);

  /// When the next pending action is due, or never.
  double next_time() const { return pending_.empty() ? span_.never() : pending_.front().time; }
  /// How often an event has fired at this instant.
  std::size_t firings_now(std::size_t event) const { return tallies_[event].firings_now; }
  const std::vector<EventRecord>& records() const { return records_; }

 private:
  struct Tally {
    std::size_t due = 0;
    std::size_t firings_now = 0;
  };

  void make_due(Firing firing);
  void hold_values(Firing& firing, const StateView& now);
  double time_of_action(const Firing& firing, const StateView& now);
  std::optional<std::size_t> most_urgent(const StateView& now);
  void count(const Firing& firing, double time);
  bool is_due_later(const Firing& a, const Firing& b) const { return span_.before(b.time, a.time); }

  void set_inputs(const Firing& firing);
  void evaluate(const void* subject, const StateView& at, const std::function<Exprs()>& expressions);
  void evaluate(const Reset& reset, const StateView& at);
  double value_of(const Expr& expression, const Firing& firing, const StateView& at);

  const System& system_;
  TimeSpan span_;
  std::span<const double> parameters_;
  RandomKey key_;
  SolverObserver& observer_;
  std::vector<Firing> due_;      ///< a heap, with the first in the list on top
  std::vector<Firing> pending_;  ///< a heap, with the earliest on top
  std::vector<Tally> tallies_;
  std::vector<EventRecord> records_;
  std::vector<std::size_t> fired_now_;  ///< each event once
  std::size_t cascade_ = 0;             ///< the firings that conditions have brought about at this instant
  std::size_t cancellable_ = 0;
  std::size_t prioritized_ = 0;  ///< of those that are due
  std::uint64_t triggers_ = 0;
  std::uint64_t resets_ = 0;
  std::optional<RandomStream> ties_;
  std::map<const Reset*, DrawStreams> draws_;
  std::map<std::pair<const ExprContext*, const void*>, Evaluator> evaluators_;
  std::vector<double> inputs_;  ///< the mode buffer of the next evaluation
  std::vector<double> values_;  ///< of the last
};

}  // namespace simrun::ode
