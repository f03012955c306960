#include <array>

#include "core/statistics/compensated_sum.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"
#include "observe/figures/figure.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"
#include "sim/integrator_options.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

constexpr double max_bounces = 1e9;

struct BounceParameters {
  double gravity = 0;
  double restitution = 0;
  double bounces = infinity;
};

/// Each step is one flight, as its exact parabola.
class Bouncing final : public Process, private DenseOutputSource {
 public:
  Bouncing(const BounceParameters& ball, const ProcessSetup& setup) : ball_(ball), setup_(setup) {
    const std::vector<double> start = initial_state(setup.system, setup.view, setup.parameters);
    state_ = {start[0], start[1]};
    clock_.add(setup.span.start);
    time_ = setup.span.start;
    resting_ = start[0] == 0 && start[1] == 0;
  }

  bool advance(std::size_t max_steps) override {
    for (; max_steps > 0 && stop_reason().empty(); --max_steps) {
      resting_ ? rest() : fly();
      ++stats_.steps;
    }
    return stop_reason().empty();
  }

  std::string stop_reason() const override {
    if (static_cast<double>(record_.count) >= ball_.bounces || (resting_ && std::isinf(setup_.span.stop)))
      return "finished";
    return time_ == setup_.span.stop ? "stop_time" : "";
  }

  StateView now() override { return {&setup_.view, time_, state_.data()}; }
  Stats stats() const override { return stats_; }
  std::vector<EventRecord> records() const override { return {record_}; }

 private:
  void rest() { move_to(setup_.span.stop, {0, 0}, 0); }

  void fly() {
    const auto [y, v] = state_;
    const double g = ball_.gravity;
    const double impact = y == 0 ? std::abs(v) : std::sqrt(v * v + 2 * g * y);
    const double flight = v >= 0 ? (v + impact) / g : 2 * y / (impact - v);
    clock_.add(flight);
    if (clock_.value() > setup_.span.stop && !same_instant(clock_.value(), setup_.span.stop)) {
      const double part = setup_.span.stop - time_;
      return move_to(setup_.span.stop, {y + part * (v - g * part / 2), v - g * part}, g * part * part / 2);
    }
    move_to(std::min(clock_.value(), setup_.span.stop), {0, -impact}, g * flight * flight / 2);
    bounce(impact);
  }

  void bounce(double impact) {
    const std::array<double, 2> before = state_;
    const double e = ball_.restitution;
    // The endless last bounces take this long in all. Once that is lost in the time's rounding, the ball is at rest.
    const double remaining = 2 * e * impact / ball_.gravity / (1 - e);
    resting_ = remaining <= 1e-14 * std::max(std::abs(time_), time_ - setup_.span.start);
    state_[1] = resting_ ? 0 : e * impact;
    record_.add(time_);
    setup_.observer.on_firing({0, {&setup_.view, time_, before.data()}, now()});
    if (static_cast<double>(record_.count) > max_bounces)
      fail_run("the ball has bounced 1e9 times, which is the limit; give 'bounces', or an earlier time.stop");
  }

  void move_to(double time, std::array<double, 2> end, double bulge) {
    const std::array<double, 2> dense{bulge, 0};
    step_ = {time_, time, end.size(), state_.data(), end.data(), dense.data(), 1};
    if (time > time_ && time >= setup_.observer.next_time_of_interest())
      setup_.observer.on_span({now(), this, 0, 1, time, true, true});
    time_ = time;
    state_ = end;
  }

  BounceParameters ball_;
  ProcessSetup setup_;
  CompensatedSum clock_;
  double time_ = 0;
  std::array<double, 2> state_{};
  bool resting_ = false;
  EventRecord record_;
  Stats stats_;
};

void declare_bounce_figures(plot::FigureSet& figure_set) {
  figure_set.figures = {plot::lines("Height", "t", {"y"}), plot::lines("Velocity", "t", {"vy"})};
  figure_set.figures.front().sprite = plot::Sprite{.x = "t", .y = "y"};
  figure_set.figures.back().layers.push_back(
      {.mark = plot::Mark::rules, .x = "t", .group = "event", .source = plot::source::events});
}

std::unique_ptr<Model> read_bouncing_ball(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  reader.diagnostics.attempt([&] { refuse_integrator(scenario["integrator"], "bouncing_ball", {"exact", "events"}); });
  const Expr gravity = reader.value_or_nan(section["gravity"]);
  const Expr restitution = reader.value_or_nan(section["restitution"]);
  const Expr height = reader.value_or_nan(section["height"]);
  const Expr velocity = reader.value_or_nan(section["velocity"]);
  const BounceParameters ball{gravity.specialize(), restitution.specialize(),
                              section["bounces"] ? reader.value_or_nan(section["bounces"]).specialize() : infinity};
  if (ball.restitution == 1 && !section["bounces"] && !scenario["time"].has("stop")) {
    section["restitution"].fail("is 1, so the ball never comes to rest; give 'bounces' or time.stop");
  }

  const Expr y = model.system.add_state("y", height);
  const Expr vy = model.system.add_state("vy", velocity);
  model.add_column("y", with_dimension(y, dimensions::length));
  model.add_column("vy", with_dimension(vy, dimensions::speed));
  model.end_default_columns();
  model.system.events.push_back({.name = "bounce"});
  model.report_events();
  model.logged_before = {{"speed_before", -vy}};
  model.logged_after = {
      {"speed_after", vy}, {"flight_time", 2 * vy / gravity}, {"flight_height", vy * vy / (2 * gravity)}};

  const Expr impact = sqrt(velocity * velocity + 2 * gravity * height);
  const Expr rest = model.start_time + (velocity + impact + 2 * impact * restitution / (1 - restitution)) / gravity;
  model.add_result("rest_time", dimensions::time);
  model.finalize = [rest_time =
                        impact.specialize() == 0 ? model.span.start : rest.specialize()](FinalizeContext& ending) {
    if (ending.last.state[0] == 0 && ending.last.state[1] == 0) ending["rest_time"] = rest_time;
  };
  model.process = [ball](const ProcessSetup& setup) { return std::make_unique<Bouncing>(ball, setup); };
  model.declare_figures = declare_bounce_figures;
  return model.build();
}

FieldSchemas bouncing_ball_keys() {
  return {
      field::value("height", dimensions::length, "Above the floor, at the start.").between(0).with_default(1),
      field::value("velocity", dimensions::speed, "At the start; positive is up.").with_default(0.0),
      field::value("restitution", dimensions::none, "The share of its speed that the ball keeps in a bounce.")
          .between(0, 1)
          .with_default(0.8),
      gravity_field(),
      field::whole("bounces",
                   "End the run at this bounce. By default it goes on until the ball rests, or to time.stop.")
          .between(1, max_bounces),
  };
}

}  // namespace

ModelType bouncing_ball_model() {
  return {field::object("bouncing_ball", bouncing_ball_keys,
                        "A ball that bounces on a floor, exact from one bounce to the next."),
          read_bouncing_ball};
}

}  // namespace simrun::models
