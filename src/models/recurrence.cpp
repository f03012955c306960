#include <algorithm>
#include <map>

#include "models/equation_reading.hpp"
#include "models/loops/looped_equations.hpp"
#include "ode/diagnosis.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::models {
namespace {

/// Each draw of a step is a state, so that a definition shows the same value in the table as the update used.
struct RandomStates {
  std::vector<DrawSite> sites;
  std::vector<std::size_t> states;
};

/// States whose values are those of another state many steps before, which the run keeps in a ring.
struct LongLags {
  struct Reader {
    std::size_t state;
    std::size_t lag;
  };

  std::size_t length = 0;  ///< the longest of the lags
  std::vector<Reader> readers;
};
using LongLagsBySource = std::map<std::size_t, LongLags>;

/// In this model a state's `derivative` is its value at the next step.
class RecurrenceProcess final : public DiscreteProcess {
 public:
  RecurrenceProcess(const RandomStates& chance, const LongLagsBySource& lags, const ProcessSetup& setup)
      : DiscreteProcess(setup),
        chance_(chance),
        lags_(lags),
        rings_(lags.size()),
        draws_(chance.sites, setup.key),
        update_(compile(setup), setup.parameters) {
    draw(state_);
  }

 private:
  void draw(std::vector<double>& state) {
    const std::vector<double>& values = draws_.next();
    for (std::size_t k = 0; k < values.size(); ++k) state[chance_.states[k]] = values[k];
  }

  /// A ring grows with the steps, until it is as long as its longest lag. Until its lag is over, a reader keeps its
  /// start.
  void pass_on_long_lags(std::vector<double>& next) {
    const auto n = static_cast<std::size_t>(n_);
    auto ring = rings_.begin();
    for (const auto& [source, lags] : lags_) {
      if (n < lags.length) ring->emplace_back();
      (*ring)[n % lags.length] = state_[source];
      for (const auto& [state, lag] : lags.readers) {
        if (n + 1 >= lag) next[state] = (*ring)[(n + 1 - lag) % lags.length];
      }
      ++ring;
    }
  }

  static const Kernel& compile(const ProcessSetup& setup) {
    return setup.view.cache.get({&setup.system.states, 1}, [&] {
      Exprs updates;
      for (const System::State& state : setup.system.states) updates.push_back(state.derivative);
      return Kernel(in_order(updates));
    });
  }

  bool is_done() override { return n_ >= setup_.span.stop; }

  void find_next(std::vector<double>& next) override {
    update_(&n_, state_.data(), nullptr, next.data());
    pass_on_long_lags(next);
    draw(next);
    if (all_finite(next.data(), next.size())) return;
    const auto bad = std::ranges::find_if_not(next, [](double x) { return std::isfinite(x); });
    const System::State& state = setup_.system.states[static_cast<std::size_t>(bad - next.begin())];
    fail_run(explain_value({"the update of " + state.name, state.derivative}, setup_.system, setup_.parameters, now()));
  }

  const RandomStates& chance_;
  const LongLagsBySource& lags_;
  std::vector<std::vector<double>> rings_;
  DrawStreams draws_;
  Evaluator update_;
};

/// Gives x[n-k] its meaning. Earlier values of a state are further states, each passed on to the next at every step.
/// That can be differentiated, but costs the lag at each step, so past a budget a lag is one state that reads a ring.
class LaggedStates {
 public:
  LaggedStates(GraphModelBuilder& model, LongLagsBySource& long_lags)
      : model_(model),
        long_lags_(long_lags),
        own_state_count_(model.system.states.size()),
        earlier_(own_state_count_) {}

  TypedExpr operator()(const std::string& name, std::span<const TypedExpr> indices) {
    return read_earlier_value(model_.scope, model_.system.time(), name, indices, [this](Expr state, double lag) {
      return state_before(state.node().address().index, static_cast<std::size_t>(lag));
    });
  }

 private:
  Expr state_before(std::size_t i, std::size_t lag) {
    System& system = model_.system;
    earlier_.resize(system.states.size());
    constexpr std::size_t longest_short_lag = 8;
    constexpr std::size_t budget = 30'000;
    if (lag > longest_short_lag && chained_ + lag > budget) return state_long_before(i, lag);
    for (; lag > 0; --lag) {
      if (earlier_[i] == 0) {
        ++chained_;
        earlier_[i] = system.states.size();
        earlier_.push_back(0);
        const std::string name = system.states[i].name;
        system.set_derivative(
            system.add_state(i < own_state_count_ ? "an earlier " + name : name, system.states[i].initial),
            system.state(i));
      }
      i = earlier_[i];
    }
    return system.state(i);
  }

  Expr state_long_before(std::size_t i, std::size_t lag) {
    System& system = model_.system;
    LongLags& lags = long_lags_[i];
    const auto known = std::ranges::find(lags.readers, lag, &LongLags::Reader::lag);
    if (known != lags.readers.end()) return system.state(known->state);
    lags.length = std::max(lags.length, lag);
    lags.readers.push_back({system.states.size(), lag});
    const Expr state = system.add_state("an earlier " + system.states[i].name, system.states[i].initial);
    system.set_derivative(state, state);
    return state;
  }

  GraphModelBuilder& model_;
  LongLagsBySource& long_lags_;
  std::size_t chained_ = 0;
  std::size_t own_state_count_;
  std::vector<std::size_t> earlier_;  ///< the state that holds each one's last value, or 0
};

std::unique_ptr<Model> read_recurrence(BuildContext& reader, const ConfigNode& scenario) {
  if (std::unique_ptr<Model> looped = read_looped_equations(reader, scenario)) return looped;
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::discrete);
  if (!section["states"] && !section["define"] && section.keys_are_known())
    section.fail("needs 'states' with their 'update', or 'define' for formulas in n");
  reader.diagnostics.attempt([&] { model.span.stop = reader.number(section["steps"]); });
  const std::vector<ArrayDeclaration> states = read_states(reader, section["states"], model);
  const auto long_lags = std::make_shared<LongLagsBySource>();
  model.scope.on_index = LaggedStates(model, *long_lags);
  const auto chance = std::make_shared<RandomStates>();
  model.scope.on_random = [&](RandomVariateKind kind) {
    add_site(chance->sites, kind, model.scope.reading);
    chance->states.push_back(model.system.states.size());
    const Expr draw =
        model.system.add_state("a draw", reader.graph().constant(kind == RandomVariateKind::uniform ? 0.5 : 0));
    model.system.states.back().is_draw = true;
    return draw;
  };
  read_inputs_and_definitions(reader, section, model);
  const auto is_driven = read_equations(reader, section["update"], model, [&](const StateEquation& equation) {
    const Expr next = equation.read(model, "the next value of ");  // which may add states
    model.system.states[equation.state].derivative = next;
  });
  if (is_driven && reader.diagnostics.empty())
    check_all_driven(reader, states, *is_driven, "; give it an update, or make it a parameter");
  model.scope.on_random = nullptr;
  model.system.kind = System::Kind::recurrence;
  model.process = [chance, long_lags](const ProcessSetup& setup) {
    return std::make_unique<RecurrenceProcess>(*chance, *long_lags, setup);
  };
  std::unique_ptr<Model> built = model.build();
  // With rings, the system's updates are not the whole of a step, so a study takes differences for its derivatives.
  if (!long_lags->empty()) dynamic_cast<GraphModel&>(*built).system.kind = {};
  return built;
}

FieldSchemas recurrence_keys() {
  return {
      field::map("states", values_field(),
                 "Each state, or a range such as x[i=0..9], and its value at n = 0 and before.")
          .with_sample(R"({"x": 0.2})"),
      field::map("update", field::expression("", ""),
                 "Each state's value at step n + 1, from those at step n. x[n-1] is an earlier value.")
          .with_sample(R"json({"x": "3.2*x*(1 - x)"})json"),
      define_field(),
      inputs_field("n"),
      steps_field(),
      ranges_field(),
  };
}

}  // namespace

ModelType recurrence_model() {
  return {field::object("recurrence", recurrence_keys, "Difference equations in discrete time."), read_recurrence};
}

}  // namespace simrun::models
