#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/eval/interval.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"
#include "ode/diagnosis.hpp"
#include "ode/methods.hpp"
#include "sim/graph/jump_process.hpp"
#include "sim/integrator_options.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

struct Reaction {
  std::string name;
  Expr rate;
  std::vector<std::pair<std::uint32_t, double>> changes;
};

struct ReactionNetwork {
  std::vector<Reaction> reactions;
  Kernel rates;
  /// The sum of the rates, if any of them changes with time.
  std::optional<Program> varying_total;
};

/// Gillespie's direct method. Rates that vary with time are thinned: candidates come at a rate that interval arithmetic
/// shows the total cannot exceed for a while, and each is kept with the chance that makes up the difference.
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
  }

  bool advance(std::size_t max_steps) override {
    return take_events(max_steps, [&] { return next_event_time(); }, [&] { handle_event(); });
  }

 private:
  double next_event_time() {
    if (bound_total_) return next_by_thinning(*bound_total_);
    total_ = total_at(time_);
    return total_ > 0 ? time_ + times_.exponential() / total_ : infinity;
  }

  double next_by_thinning(IntervalEvaluator& bound_total) {
    std::ranges::transform(state_, state_bounds_.begin(), [](double count) { return Interval{count, count}; });
    for (double t = time_; t < setup_.span.stop;) {
      const double shortest = 64 * epsilon * std::max(std::abs(t), std::abs(setup_.span.stop));
      const Interval window{t, std::min(t + std::max(look_ahead_, shortest), setup_.span.stop)};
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

  void handle_event() {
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
    if (setup_.event_log == nullptr) return;
    log_row_.assign({time_, static_cast<double>(chosen)});
    log_row_.insert(log_row_.end(), state_.begin(), state_.end());
    setup_.event_log->row(log_row_);
  }

  const ReactionNetwork& network_;
  Evaluator find_rates_;
  std::optional<IntervalEvaluator> bound_total_;
  std::vector<double> rates_;
  std::vector<Interval> state_bounds_;
  std::vector<double> log_row_;
  double total_ = 0;
  double look_ahead_ = infinity;
  RandomStream times_;
  RandomStream choices_;
};

Reaction read_reaction(BuildContext& reader, const ConfigNode& entry, GraphModelBuilder& model) {
  Reaction reaction{entry.path().substr(entry.path().find('.') + 1), reader.graph().constant(0), {}};
  reader.diagnostics.attempt([&] { reaction.name = entry["name"] ? entry["name"].text() : reaction.name; });
  reader.diagnostics.attempt([&] {
    const TypedExpr rate = reader.expression(entry["rate"], model.scope);
    // Counts are bare numbers, so only a rate that holds none has a dimension to check.
    reaction.rate =
        reader.expression_like(entry["rate"], model.scope, {.dimension = dimensions::frequency}, "a rate").expr;
    if (rate.expr.uniform() && holds(rate.expr < 0))
      entry["rate"].fail("must not be negative, but is " + rounded_text(rate.expr.declared_value()));
  });
  reader.diagnostics.attempt([&] {
    for (const ConfigNode& change : entry["change"].items()) {
      for (const std::uint32_t species : states_named_by(reader, change, model))
        reaction.changes.emplace_back(species, reader.number(change));
    }
  });
  return reaction;
}

std::unique_ptr<Model> read_reactions(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  reader.diagnostics.attempt([&] { refuse_integrator(scenario["integrator"], "reactions", {"events"}); });
  if (!section["species"]) throw InputError();
  read_states(reader, section["species"], model);
  read_inputs_and_definitions(reader, section, model);
  std::vector<Reaction> reactions;
  Exprs rates;
  Expr total = reader.graph().constant(0);
  for (const ConfigNode& entry : section["reactions"].items()) {
    reactions.push_back(read_reaction(reader, entry, model));
    rates.push_back(reactions.back().rate);
    total += rates.back();
  }
  const bool varies = !variables_read(tape_of(total), time_bank).empty();
  if (varies && !scenario["time"].has("stop"))
    reader.diagnostics.add(scenario["time"]["stop"].diagnostic("is required where rates vary with time"));

  model.event_log = {{"t"}, {"event", names_of(reactions)}};
  for (const System::State& species : model.system.states) model.event_log.push_back({species.name + ".after"});
  const auto network = std::make_shared<const ReactionNetwork>(
      ReactionNetwork{std::move(reactions), Kernel(in_order(rates)),
                      varies ? std::optional(Program(in_order({&total, 1}))) : std::nullopt});
  model.process = [network](const ProcessSetup& setup) { return std::make_unique<Gillespie>(*network, setup); };
  return model.build();
}

FieldSchemas reactions_keys() {
  FieldSchema count = field::whole("", "");
  count.dimension = std::nullopt;
  FieldSchemas reaction{
      field::text("name", "For messages and the event log."),
      field::map("change", FieldSchema(count).between(-1e15, 1e15), "How much it adds to each species.").required(),
      field::expression("rate", "How often it happens, for each unit of time.").required(),
  };
  return {
      field::map("species", FieldSchema(count).between(0, 1e15), "Each species, and how many there are at the start.")
          .required()
          .with_sample(R"({"X": 100})"),
      field::list("reactions", field::object("", std::move(reaction), ""), "What can happen.")
          .between(1)
          .required()
          .with_sample(R"([{"change": {"X": 1}, "rate": "0.1*X"}, {"change": {"X": -1}, "rate": "0.11*X"}])"),
      define_field(),
      inputs_field("t"),
  };
}

}  // namespace

ModelType reactions_model() {
  return {field::object("reactions", reactions_keys,
                        "Births, deaths and reactions, one random event at a time (Gillespie)."),
          read_reactions, "50"};
}

}  // namespace simrun::models
