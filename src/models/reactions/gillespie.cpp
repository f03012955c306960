#include "models/reactions/gillespie.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/eval/interval.hpp"
#include "expr/graph/math.hpp"
#include "ode/diagnosis.hpp"
#include "sim/graph/event_output.hpp"
#include "sim/graph/jump_events.hpp"
#include "sim/graph/jump_process.hpp"

namespace simrun::models {
namespace {

struct ReactionNetwork {
  std::vector<Reaction> reactions;
  Kernel rates;
  /// The sum of the rates, if any of them changes with time.
  std::optional<Program> varying_total;
  std::vector<bool> is_count;  ///< of each state: a reaction changes it
  bool logs_changes = false;
};

/// Gillespie's direct method. Rates that vary with time are thinned: candidates come at a rate that interval arithmetic
/// shows the total cannot exceed for a while, and each is kept with the chance that makes up the difference.
/// Waiting times have no memory, so when an event comes first, the reaction that was drawn is dropped without bias.
class Gillespie final : public JumpProcess {
 public:
  Gillespie(const ReactionNetwork& network, const ProcessSetup& setup)
      : JumpProcess(setup),
        network_(network),
        find_rates_(network.rates, setup.parameters),
        rates_(network.reactions.size()),
        state_bounds_(state_.size()),
        times_(setup.key, "times"),
        choices_(setup.key, "choices") {
    // The bound decides which numbers are drawn, so it is part of what a seed means, and must not be sharpened.
    if (network.varying_total)
      bound_total_.emplace(*network.varying_total, setup.parameters, IntervalEvaluator::Bounds::coarse);
    if (!setup.system.events.empty()) events_.emplace(setup_, state_, network.is_count);
  }

  bool advance(std::size_t max_steps) override {
    if (events_) return advance_among(*events_, max_steps);
    return take_events(max_steps, [&] { return next_reaction_time(setup_.span.stop); }, [&] { react(); });
  }

  std::string stop_reason() const override {
    return events_ && !events_->stop_reason().empty() ? events_->stop_reason() : JumpProcess::stop_reason();
  }
  std::vector<EventRecord> records() const override {
    return events_ ? events_->records() : std::vector<EventRecord>{};
  }

 private:
  bool advance_among(JumpEvents& events, std::size_t max_steps) {
    bool reacts = false;
    const auto next_time = [&] {
      const double scheduled = events.next_scheduled_time();
      const double horizon = std::min(scheduled, setup_.span.stop);
      const double reaction = horizon > time_ ? next_reaction_time(horizon) : infinity;
      const double event = std::min(scheduled, events.next_turn(time_, std::min(reaction, horizon)));
      reacts = reaction < event;
      return reacts ? reaction : event;
    };
    return take_events(max_steps, next_time, [&] {
      if (reacts) react();
      events.settle(time_);
      if (!events.stop_reason().empty()) end_run();
    });
  }

  /// It may be infinity for one that comes after `horizon`.
  double next_reaction_time(double horizon) {
    if (bound_total_) return next_by_thinning(*bound_total_, horizon);
    total_ = total_at(time_);
    return total_ > 0 ? time_ + times_.exponential() / total_ : infinity;
  }

  double next_by_thinning(IntervalEvaluator& bound_total, double horizon) {
    std::ranges::transform(state_, state_bounds_.begin(), [](double count) { return Interval{count, count}; });
    for (double t = time_; t < horizon;) {
      const double shortest = 64 * epsilon * std::max(std::abs(t), std::abs(setup_.span.stop));
      const Interval window{t, std::min(t + std::max(look_ahead_, shortest), horizon)};
      double ceiling = bound_total({&window, state_bounds_.data(), nullptr, nullptr}).range.high;
      if (!(ceiling * window.width() <= 8) && look_ahead_ > shortest) {
        look_ahead_ = window.width() / 4;
        continue;
      }
      if (!std::isfinite(ceiling)) ceiling = std::max(total_at(window.low), total_at(window.high));
      look_ahead_ = window.width() * (ceiling * window.width() < 2 ? 2 : 1);
      while (ceiling > 0 && (t += times_.exponential() / ceiling) <= window.high) {
        total_ = total_at(t);
        if (times_.uniform() * ceiling < total_) return t;
      }
      t = window.high;
      total_at(t);  // a rate that has gone negative brings no candidates, and must still be found
    }
    return infinity;
  }

  double total_at(double t) {
    find_rates_(&t, state_.data(), nullptr, rates_.data());
    double total = 0;
    for (std::size_t r = 0; r < rates_.size(); ++r) {
      if (!(rates_[r] >= 0 && rates_[r] < infinity)) refuse_rate(r, t);
      total += rates_[r];
    }
    return total;
  }

  [[noreturn]] void refuse_rate(std::size_t r, double t) const {
    const Reaction& reaction = network_.reactions[r];
    fail_run(explain_value({"the rate of " + reaction.name, reaction.rate}, setup_.system, setup_.parameters,
                           {&setup_.view, t, state_.data()}) +
             (rates_[r] < 0 ? "; a rate cannot be negative" : ""));
  }

  void react() {
    std::size_t chosen = 0;
    const double target = choices_.uniform() * total_;
    double reached = rates_[0];
    while (reached < target) reached += rates_[++chosen];
    const Reaction& reaction = network_.reactions[chosen];
    for (const auto& [species, change] : reaction.changes) {
      if (state_[species] + change >= 0) continue;
      fail_run(fmt::format(
          "at t = {} {} would make the count of {} negative, since it is {}; its rate must be 0 when there are too few",
          rounded_text(time_), reaction.name, setup_.system.states[species].name, state_[species]));
    }
    for (const auto& [species, change] : reaction.changes) state_[species] += change;
    if (setup_.event_log != nullptr) log(chosen);
  }

  void log(std::size_t reaction) {
    const auto label = static_cast<double>(setup_.system.events.size() + reaction);
    if (network_.logs_changes) {
      for (const auto& [species, change] : network_.reactions[reaction].changes)
        setup_.event_log->row(
            std::array{time_, label, static_cast<double>(species), state_[species] - change, state_[species]});
      return;
    }
    log_row_.assign({time_, label});
    log_row_.insert(log_row_.end(), state_.begin(), state_.end());
    setup_.event_log->row(log_row_);
  }

  const ReactionNetwork& network_;
  Evaluator find_rates_;
  std::optional<IntervalEvaluator> bound_total_;
  std::optional<JumpEvents> events_;
  std::vector<double> rates_;
  std::vector<Interval> state_bounds_;
  std::vector<double> log_row_;
  double total_ = 0;
  double look_ahead_ = infinity;
  RandomStream times_;
  RandomStream choices_;
};

bool varies_with_time(Expr expression) { return !variables_read(tape_of(expression), time_buffer).empty(); }

void check_reactions_end(BuildContext& reader, const ConfigNode& time, const System& system, bool rates_vary) {
  if (time.has("stop")) return;
  const auto watches_time = [](const Event& event) { return event.guard && varies_with_time(event.guard); };
  const auto is_endless = [](const Event& event) {
    return event.trigger == Event::Trigger::every && event.times.size() <= Event::until &&
           std::isinf(event.max_firings);
  };
  if (rates_vary) {
    reader.diagnostics.add(time["stop"].diagnostic("is required where rates vary with time"));
  } else if (std::ranges::any_of(system.events, watches_time) || std::ranges::any_of(system.events, is_endless)) {
    reader.diagnostics.add(
        time["stop"].diagnostic("is required where an event watches the time or repeats without end"));
  }
}

}  // namespace

void simulate_exactly(BuildContext& reader, const ConfigNode& scenario, std::vector<Reaction> reactions,
                      GraphModelBuilder& model) {
  const System& system = model.system;
  Exprs rates;
  Expr total = reader.graph().constant(0);
  std::vector<bool> is_count(system.states.size());
  ColumnInfo labels{"event", names_of(system.events)};
  for (const Reaction& reaction : reactions) {
    rates.push_back(reaction.rate);
    total += reaction.rate;
    labels.labels.push_back(reaction.name);
    for (const auto& change : reaction.changes) is_count[change.first] = true;
  }
  const bool varies = varies_with_time(total);
  check_reactions_end(reader, scenario["time"], system, varies);

  model.event_log = {{"t"}, labels};
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    model.event_log.push_back({system.states[i].name + ".after"});
    model.logged_after.push_back({model.event_log.back().name, system.state(i)});
  }
  model.report_events();
  const auto network = std::make_shared<const ReactionNetwork>(
      ReactionNetwork{std::move(reactions), Kernel(in_order(rates)),
                      varies ? std::optional(Program(in_order({&total, 1}))) : std::nullopt, std::move(is_count),
                      asks_for_changes(scenario["output"])});
  model.process = [network](const ProcessSetup& setup) { return std::make_unique<Gillespie>(*network, setup); };
}

}  // namespace simrun::models
