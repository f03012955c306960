#include "generator.hpp"

#include <algorithm>

#include "expression_generator.hpp"

namespace reference {
namespace {

class ScenarioGenerator {
 public:
  explicit ScenarioGenerator(Random& random)
      : random_(random),
        start_(random.percent(60) ? 0 : random.pick({1., 1., -1., 0.5, -3., 10., 100.})),
        draw_(random, start_) {}

  Scenario generate() {
    scenario_.start = start_;
    scenario_.stop = start_ + random_.pick({2., 2.375, 2.625, 3., 3.125});
    const int family = random_.between(0, 99);
    const bool is_mechanical = family < 25;
    add_states(is_mechanical ? 2 : random_.between(1, 3));
    add_signals();
    if (is_mechanical)
      add_mechanics(family < 10);
    else
      add_derivatives();
    if (family >= 92)
      add_stiff_state();
    else if (family >= 84)
      add_pulse();
    if (!draw_.modes.empty() || random_.percent(50))
      for (int i = random_.between(1, 3); i > 0; --i) add_event();
    if (random_.percent(6)) add_cascade();
    for (int i = random_.between(1, 4); i > 0; --i) add_measure();
    return scenario_;
  }

 private:
  double round_time() { return start_ + random_.between(0, int((scenario_.stop - start_) * 4)) * 0.25; }

  Expr add_state(const std::string& name, double initial) {
    scenario_.states.push_back({name, initial});
    return named(Op::state, name);
  }

  void add_states(int count) {
    for (int i = 0; i < count; ++i) draw_.states.push_back(add_state(std::string(1, "xyz"[i]), draw_.round_number()));
    if (random_.percent(35)) draw_.modes.push_back(add_state("mode", random_.between(0, 1)));
  }

  void add_signals() {
    if (random_.percent(15)) {
      const Expr delayed = random_.percent(70) ? random_.pick(draw_.states) : delayed_expression();
      draw_.signals.push_back({Op::delay, {delayed}, random_.pick({0.125, 0.25, 0.5, 1., 0.75})});
    }
    if (random_.percent(25)) {
      Input input = {"u", random_.percent(50)};
      double time = start_ + random_.pick({-0.5, 0., 0., 0.5});
      for (int i = random_.between(2, 5); i > 0; --i) {
        input.points.emplace_back(time, draw_.round_number());
        time += random_.pick({0.25, 0.5, 1.});
      }
      scenario_.inputs.push_back(input);
      draw_.signals.push_back(named(Op::input, input.name));
    }
    for (const char* name : {"a", "b"}) {
      if (!random_.percent(25)) continue;
      scenario_.definitions.push_back({name, draw_.number(2)});
      draw_.signals.push_back(named(Op::definition, name));
    }
  }

  Expr delayed_expression() {
    if (!draw_.modes.empty() && random_.percent(50)) return draw_.modes[0];
    return {random_.pick({Op::min, Op::max, Op::subtract}),
            {random_.pick(draw_.states), constant(draw_.round_number())}};
  }

  void add_derivatives() {
    for (std::size_t i = 0; i < draw_.states.size(); ++i) {
      Expr rate = random_.percent(15) ? constant(draw_.coefficient()) : draw_.number(random_.between(1, 3));
      if (random_.percent(35))
        rate = {Op::subtract, {rate, draw_.states[i]}};
      else if (random_.percent(25))
        rate = {Op::add, {rate, constant(draw_.coefficient())}};
      scenario_.states[i].derivative = rate;
    }
  }

  // x is a position, and y its velocity.
  void add_mechanics(bool has_friction) {
    const Expr x = draw_.states[0];
    const Expr y = draw_.states[1];
    Expr force = random_.percent(25) ? constant(draw_.round_number()) : draw_.number(random_.between(0, 2));
    if (random_.percent(70)) force = {Op::subtract, {force, {Op::multiply, {constant(random_.pick({1., 4., 9.})), x}}}};
    if (has_friction) {
      const Expr direction = {Op::sign, {y}};
      force = {Op::subtract, {force, {Op::multiply, {constant(random_.pick({0.5, 1., 1., 2.})), direction}}}};
      if (random_.percent(30)) scenario_.measures.push_back({"impulse", Statistic::integral, direction});
    } else if (random_.percent(25)) {
      new_event(Trigger::when).guard = {random_.pick({Op::less, Op::less_equal}),
                                        {x, constant(random_.pick({0., -0.5}))}};
      scenario_.events.back().sets = {{{y.name, {Op::multiply, {constant(random_.pick({-1., -0.8})), y}}}}};
    }
    scenario_.states[0].derivative = y;
    scenario_.states[1].derivative = force;
  }

  void add_stiff_state() {
    const Expr target = draw_.number(2);
    const Expr fast = add_state("fast", draw_.round_number());
    Expr rate = constant(random_.pick({200., 500., 1000.}));
    if (random_.percent(30)) rate = {Op::choose, {draw_.condition(0), rate, constant(1)}};
    scenario_.states.back().derivative = {Op::multiply, {rate, {Op::subtract, {target, fast}}}};
    draw_.states.push_back(fast);
    Expr& slow = scenario_.states[0].derivative;
    if (random_.percent(60)) slow = {Op::subtract, {slow, fast}};
    scenario_.is_stiff = true;
  }

  void add_pulse() {
    const Expr pulse =
        random_.percent(50)
            ? draw_.pulse({Op::time}, start_ + random_.pick({0.5, 0.7, 1., 1.3, 1.9}))
            : draw_.pulse(draw_.states[0], scenario_.states[0].initial + random_.pick({0.3, -0.3, 0.7, -0.7}));
    if (random_.percent(25)) {
      scenario_.measures.push_back({"pulse", random_.pick({Statistic::integral, Statistic::max}), pulse});
      return;
    }
    draw_.states.push_back(add_state("dose", 0));
    scenario_.states.back().derivative = pulse;
  }

  Event& new_event(Trigger trigger) {
    scenario_.events.push_back({"e" + std::to_string(scenario_.events.size() + 1), trigger});
    return scenario_.events.back();
  }

  NamedExpr assignment() {
    if (!draw_.modes.empty() && random_.percent(60)) {
      const Expr mode = draw_.modes[0];
      const Expr next = {Op::add, {mode, constant(1)}};
      return {mode.name, random_.pick<Expr>({constant(random_.between(0, 2)),
                                             {Op::subtract, {constant(1), mode}},
                                             next,
                                             {Op::mod, {next, constant(3)}}})};
    }
    const Expr state = random_.pick(draw_.states);
    if (random_.percent(55)) return {state.name, constant(draw_.round_number())};
    if (random_.percent(50))
      return {state.name, {random_.pick({Op::add, Op::multiply}), {state, constant(draw_.coefficient())}}};
    return {state.name, draw_.number(1)};
  }

  void add_event() {
    Event& event = new_event(random_.pick(
        {Trigger::when, Trigger::when, Trigger::when, Trigger::when, Trigger::crosses, Trigger::at, Trigger::every}));
    switch (event.trigger) {
      case Trigger::when: event.guard = draw_.condition(random_.between(0, 2)); break;
      case Trigger::crosses:
        event.guard = {Op::subtract, {draw_.number(random_.between(0, 2)), constant(draw_.round_number())}};
        break;
      case Trigger::at:
        event.times = {round_time(), round_time()};
        std::ranges::sort(event.times);
        if (event.times[0] == event.times[1] || random_.percent(50))
          event.times.erase(event.times.begin() + random_.between(0, 1));
        break;
      case Trigger::every:
        event.period = random_.pick({0.25, 0.5, 1., 0.75, 0.3, 0.1});
        if (random_.percent(40)) event.offset = random_.pick({0.25, 0.5, 1.});
        if (random_.percent(20)) event.count = random_.between(1, 4);
        if (random_.percent(20)) event.until = start_ + random_.pick({1., 1.5, 2.});
        break;
    }
    for (int maps = random_.pick({0, 1, 1, 1, 1, 2}); maps > 0; --maps) {
      std::vector<NamedExpr> map = {assignment(), assignment()};
      if (map[0].name == map[1].name || random_.percent(60)) map.pop_back();
      event.sets.push_back(map);
    }
    event.stops = event.has_guard() && random_.percent(10);
  }

  // Two events that trigger each other at one instant, until a counter runs out.
  void add_cascade() {
    const Expr turn = add_state("turn", 0);
    const Expr rounds = add_state("rounds", 0);
    Event& first = new_event(random_.pick({Trigger::at, Trigger::when}));
    if (first.has_guard())
      first.guard = draw_.condition(0);
    else
      first.times = {round_time()};
    first.sets = {{{turn.name, constant(1)}, {rounds.name, constant(0)}}};
    new_event(Trigger::when).guard = {random_.pick({Op::equal, Op::greater_equal}), {turn, constant(1)}};
    scenario_.events.back().sets = {{{turn.name, constant(0)}, {rounds.name, {Op::add, {rounds, constant(1)}}}}};
    const Expr goes_on = {
        Op::both,
        {{Op::greater, {rounds, constant(0)}}, {Op::less, {rounds, constant(random_.pick({2., 3., 8., 30.}))}}}};
    new_event(Trigger::when).guard = {Op::both, {{Op::less, {turn, constant(0.5)}}, goes_on}};
    scenario_.events.back().sets = {{{turn.name, constant(1)}}};
    draw_.modes.push_back(turn);
  }

  void add_measure() {
    Measure measure = {"m" + std::to_string(scenario_.measures.size() + 1),
                       Statistic(random_.between(0, int(Statistic::value)))};
    const bool takes_condition =
        measure.statistic == Statistic::first_time || measure.statistic == Statistic::last_time;
    const int depth = random_.between(0, 2);
    measure.expr = takes_condition || random_.percent(8) ? draw_.condition(depth) : draw_.number(depth);
    if (measure.statistic == Statistic::value) {
      measure.at = round_time();
      measure.before = random_.percent(30);
    } else {
      if (random_.percent(25)) measure.from = start_ + random_.pick({0.25, 0.5, 1.});
      if (random_.percent(25)) measure.to = start_ + random_.pick({1.25, 1.5, 2.});
    }
    scenario_.measures.push_back(measure);
  }

  Random& random_;
  double start_;
  ExpressionGenerator draw_;
  Scenario scenario_;
};

}  // namespace

Scenario generate(Random& random) { return ScenarioGenerator(random).generate(); }

}  // namespace reference
