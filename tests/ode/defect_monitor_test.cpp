#include "ode/monitors/defect_monitor.hpp"

#include "expr/graph/math.hpp"
#include "ode/checks.hpp"
#include "ode/events/zero_crossing_detector.hpp"
#include "ode/methods.hpp"

namespace simrun::tests {
namespace {

/// Stands in for a faulty solver of x' = min(1, max(0, t - 1)), with an event when x > 3.
class ForgedRun final : private SolverObserver, private DenseOutputSource, private StateAccuracy {
 public:
  ForgedRun() {
    const Expr x = system_.add_state("x", system_.graph->constant(0));
    system_.set_derivative(x, min(1, max(0, system_.time() - 1)));
    system_.events.push_back({.name = "full", .guard = 3 < x});
    settings_.method = &methods().front();
    monitor_ = std::make_unique<DefectMonitor>(system_, view_, settings_, 0, std::span<const double>(),
                                               static_cast<SolverObserver&>(*this));
  }

  /// A straight step.
  void step(double from, double first, double to, double last) {
    step_ = {from, to, 1, &first, &last};
    monitor_->on_span({.first = {&view_, from, &first, nullptr, this}, .source = this, .end_time = to});
  }

  void fire(double time, double x) {
    const StateView at{&view_, time, &x, nullptr, this};
    monitor_->on_instant(at, {});
    monitor_->on_firing({0, at, at});
  }

  std::string warning;

 private:
  double next_time_of_interest() const override { return 0; }
  void on_span(const StepSegment& /*span*/) override {}
  void on_firing(const EventOccurrence& /*firing*/) override {}
  void on_warning(const std::string& code, const std::string& message) override { warning = code + ": " + message; }
  double error_bound(std::size_t /*i*/, double /*value*/) const override { return 1e-6; }
  double delayed_error_bound(double /*handle*/, double /*value*/) const override { return 0; }

  System system_{std::make_shared<Graph>()};
  ExprContext view_{*system_.graph};
  IntegratorSettings settings_;
  std::unique_ptr<DefectMonitor> monitor_;
};

TEST(Defect, IsNotFoundInTheTrueSolution) {
  ForgedRun forged;
  forged.step(2, 0.5, 4.5, 3);
  forged.fire(4.5, 3);
  forged.step(4.5, 3, 6, 4.5);
  EXPECT_EQ(forged.warning, "");
}

TEST(Defect, OfABranchThatWasKeptTooLongIsFound) {
  ForgedRun forged;
  forged.step(2, 0.5, 3, 2);
  EXPECT_THAT(forged.warning, AllOf(HasSubstr("defect"), HasSubstr("x changes at 1.5, where its derivative is 1")));
}

TEST(Defect, OfALateEventIsFound) {
  ForgedRun forged;
  forged.step(2, 0.5, 4.51, 3.01);
  EXPECT_THAT(forged.warning, HasSubstr("'full' should have fired"));
}

TEST(Defect, OfAnEarlyEventIsFound) {
  ForgedRun forged;
  forged.step(2, 0.5, 4.49, 2.99);
  forged.fire(4.49, 2.99);
  EXPECT_THAT(forged.warning, HasSubstr("'full' fired without cause"));
}

TEST(Defect, IsNotFoundInSlidingOrStiffness) {
  const std::string scenario = equations(R"j("states": {"x": 0, "v": 3, "fast": 1},
      "derivatives": {"x": "v", "v": "-x - sign(v)", "fast": "1e3*(cos(t) - fast)"},
      "events": [{"name": "back", "when": "v < 0"}])j",
                                         20);
  for (Settings method :
       std::vector<Settings>{{}, {"integrator.method=radau5"}, fixed("backward_euler", 0.01), fixed("rk4", 0.001)}) {
    method.emplace_back("integrator.check_defect=true");
    EXPECT_THAT(solved(scenario, method).warning_codes(), IsEmpty());
  }
}

}  // namespace
}  // namespace simrun::tests
