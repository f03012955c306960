#include "core/text.hpp"
#include "models/nbody/balls/contact_times.hpp"
#include "models/nbody/balls/event_lookahead.hpp"
#include "models/nbody/balls/tournament_tree.hpp"
#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

std::string balls(const std::string& model, double stop, const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "balls", {}}}, "time": {{"stop": {}}}, {}}})", model, stop, rest);
}

Outcome ended(const std::string& scenario, const Settings& settings = {}) {
  Outcome outcome = run_without_tables(scenario, settings);
  EXPECT_TRUE(outcome.complete) << outcome.results.error;
  return outcome;
}

double of(const Outcome& outcome, const std::string& column, std::size_t id) {
  return outcome[fmt::format("final.{}[{}]", column, id)];
}

const std::string glancing = balls(R"("box": {"min": [-10, -10], "max": [10, 10]}, "bodies": [
    {"position": [0, 0], "velocity": [1, 0], "radius": 0.5}, {"position": [2, 0.6], "radius": 0.5}])",
                                   2);

TEST(Balls, CollideAlongTheLineOfCentres) {
  const Outcome outcome = solved(glancing, {"restitution=0.5", "model.bodies[1].mass=3"});
  // The normal is (0.8, 0.6), and the impulse is (1 + e) times the reduced mass times the approach.
  const double impulse = 1.5 * 0.75 * 0.8;
  EXPECT_THAT((std::vector{of(outcome, "vx", 0), of(outcome, "vy", 0), of(outcome, "vx", 1), of(outcome, "vy", 1)}),
              all_near({1 - 0.8 * impulse, -0.6 * impulse, 0.8 * impulse / 3, 0.6 * impulse / 3}, 1e-14));
  EXPECT_NEAR(outcome["energy_drift"], -0.75 * 0.64 * (1 - 0.25), 1e-14);
  ASSERT_EQ(outcome.events.rows.size(), 1U);
  EXPECT_THAT(outcome.events.rows[0], all_near({1.2, 0, 0, 1, 0.8}, 1e-14));
  EXPECT_THAT(outcome.table.column("t"), all_near({0, 0, 1.2, 1.2, 1.2, 1.2, 2, 2}, 1e-14));
}

TEST(Balls, ExchangeWholeVelocities) {
  const Outcome outcome = solved(glancing, {"collision=exchange", "model.bodies[1].mass=3"});
  EXPECT_THAT((std::vector{of(outcome, "vx", 0), of(outcome, "vy", 0), of(outcome, "vx", 1)}), ElementsAre(0, 0, 1));
}

TEST(Balls, RetraceTheirPathsBackward) {
  const Outcome outcome = solved(balls(R"("bodies": [{"position": [1.488, -0.384], "velocity": [0.36, -0.48],
      "radius": 0.5}, {"position": [2.512, 0.984], "velocity": [0.64, 0.48], "radius": 0.5}])",
                                       0),
                                 {"time.start=2"});
  EXPECT_THAT((std::vector{of(outcome, "x", 0), of(outcome, "vx", 0), of(outcome, "y", 1), outcome["final.t"]}),
              all_near({0, 1, 0.6, 0}, 1e-13));
}

TEST(Balls, PassAnImpulseDownATouchingRow) {
  const Outcome outcome = solved(balls(R"("bodies": [{"position": [-1, 0], "velocity": [1, 0], "radius": 0.1},
      {"count": 4, "position": ["0.2*i", 0], "radius": 0.1}])",
                                       2));
  EXPECT_EQ(outcome["collisions"], 4);
  for (std::size_t id = 0; id < 5; ++id) EXPECT_NEAR(of(outcome, "vx", id), id == 4 ? 1 : 0, 1e-13);
}

TEST(Balls, MeetSeveralImagesInASmallPeriodicBox) {
  // The mean free path of a point among discs is pi times the free area over their perimeter.
  const Outcome outcome = ended(balls(R"("box": {"min": [0, 0], "max": [1, 1], "periodic": true}, "bodies": [
      {"position": [0.5, 0.5], "radius": 0.45, "fixed": true}, {"position": [0.02, 0.01], "velocity": [0.6, 0.8]}])",
                                      5000));
  EXPECT_NEAR(5000 / outcome["collisions"], (1 - half_turn * 0.45 * 0.45) / 0.9, 0.01);
  EXPECT_LT(outcome["max_overlap"], 1e-10);
}

TEST(Balls, HaveThePressureOfTheory) {
  const Outcome rods = ended(balls(R"("box": {"min": [0], "max": [400], "periodic": true},
      "bodies": [{"count": 200, "radius": 0.5, "kT": 2}])",
                                   80));
  EXPECT_NEAR(rods["compressibility"], 2, 0.04);  // Tonks
  const Outcome points = ended(balls(R"("box": {"min": [0, 0, 0], "max": [2, 2, 2]},
      "bodies": [{"count": 100, "kT": 3, "mass": 2}])",
                                     100));
  EXPECT_NEAR(points["pressure"], 100 * 3 / 8.0, 0.1);
  const Outcome spheres = ended(balls(R"("box": {"min": [0, 0, 0], "max": [9.555, 9.555, 9.555], "periodic": true},
      "bodies": [{"count": 500, "radius": 0.5, "kT": 1}])",
                                      6));
  EXPECT_NEAR(spheres["compressibility"], (1 + 0.3 + 0.09 - 0.027) / 0.343, 0.08);  // Carnahan and Starling
}

/// With over a thousand spheres, so that events are prepared for ahead of time.
TEST(Balls, CollideAtEnskogsRate) {
  for (const double packing : {0.2, 0.4}) {
    constexpr double count = 1372;
    const double stop = 0.4 / (packing * packing);
    const std::string side = exact_text(std::cbrt(half_turn / 6 * count / packing));
    const std::string model = fmt::format(R"("box": {{"min": [0, 0, 0], "max": [{0}, {0}, {0}], "periodic": true}}, )"
                                          R"("bodies": [{{"count": 1372, "radius": 0.5, "lattice": "fcc", "kT": 1}}])",
                                          side);
    // The first third, in which the lattice melts, is left out.
    const Outcome melting = ended(balls(model, stop / 3));
    const Outcome whole = ended(balls(model, stop));
    const double contact_value = (1 - packing / 2) / std::pow(1 - packing, 3);  // Carnahan and Starling
    const double rate = count / 2 * 24 * packing * contact_value / std::sqrt(half_turn);
    EXPECT_NEAR((whole["collisions"] - melting["collisions"]) / (2 * stop / 3) / rate, 1, 0.03);
    EXPECT_NEAR((3 * whole["compressibility"] - melting["compressibility"]) / 2 / (1 + 4 * packing * contact_value), 1,
                0.03);
    EXPECT_LT(whole["max_overlap"], 1e-10);
  }
}

/// Balls in a cube from 0 to `side`, moved by trying every pair at every collision.
class AllPairs {
 public:
  AllPairs(std::uint64_t seed, std::size_t dimensions, bool periodic, bool charged)
      : dimensions_(dimensions), side_(std::array{150.0, 16.0, 7.0}[dimensions - 1]), periodic_(periodic) {
    Draws draws(seed);
    for (std::size_t k = 0; charged && k < dimensions; ++k) field_[k] = draws.between(-1, 1);
    while (balls_.size() < 60) {
      Ball ball{draws.between(0.5, 3), balls_.empty() ? 1.5 : draws.between(0.15, 0.6), draws.between(-1, 1)};
      for (std::size_t k = 0; k < dimensions; ++k) {
        ball.x[k] = draws.between(ball.radius, side_ - ball.radius);
        ball.v[k] = draws.between(-2, 2);
      }
      const auto is_clear = [&](const Ball& other) { return gap(ball, other, 0) > 0; };
      if (std::ranges::all_of(balls_, is_clear)) balls_.push_back(ball);
    }
  }

  std::string scenario(double stop) const {
    const auto text = [&](const Vec3& a) {
      std::string list = "[";
      for (std::size_t k = 0; k < dimensions_; ++k) list += fmt::format("{},", a[k]);
      return list + "]";
    };
    std::string bodies;
    for (const Ball& ball : balls_) {
      bodies += fmt::format(R"({{"mass": {}, "radius": {}, "charge": {}, "position": {}, "velocity": {}}},)", ball.mass,
                            ball.radius, ball.charge, text(ball.x), text(ball.v));
    }
    return balls(fmt::format(R"("box": {{"min": {}, "max": {}, "periodic": {}}}, "fields": {{"electric": {}}},
                                "restitution": 0.9, "bodies": [{}])",
                             text({}), text({{side_, side_, side_}}), periodic_, text(field_), bodies),
                 stop);
  }

  /// Looks for overlaps after each short step, and bisects back to the first touch.
  void run(double stop) {
    for (double time = 0; time < stop;) {
      double step = std::min(2e-3, stop - time);
      std::function<void()> collide = [] {};
      const auto consider = [&](const auto& gap_at, const auto& action) {
        if (gap_at(step) >= -1e-13) return;
        double low = 0;
        for (int k = 0; k < 50; ++k) (gap_at((low + step) / 2) < 0 ? step : low) = (low + step) / 2;
        collide = action;
      };
      for (Ball& a : balls_) {
        for (Ball* b = balls_.data(); b != &a; ++b) {
          double& clear_until = a.clear_until[b - balls_.data()];
          if (time + step < clear_until) continue;
          clear_until = time + gap(a, *b, 0) / fastest_approach;
          consider([&](double t) { return gap(a, *b, t); }, [this, &a, b] { bounce(a, *b); });
        }
        for (std::size_t k = 0; k < dimensions_ && !periodic_; ++k) {
          consider([&](double t) { return side_ / 2 - a.radius - std::abs(position_at(a, t)[k] - side_ / 2); },
                   [&a, k] { a.v[k] *= -0.9; });
        }
      }
      for (Ball& ball : balls_) {
        ball.x = position_at(ball, step);
        ball.v += (step * ball.charge / ball.mass) * field_;
      }
      collide();
      time += step;
    }
  }

  double velocity(std::size_t id) const { return balls_[id].v[0]; }
  int collisions() const { return collisions_; }

 private:
  struct Ball {
    double mass, radius, charge;
    Vec3 x{}, v{};
    std::vector<double> clear_until = std::vector<double>(60);  ///< of each earlier ball
  };
  static constexpr double fastest_approach = 20;

  Vec3 position_at(const Ball& ball, double t) const {
    return ball.x + t * ball.v + (t * t / 2 * ball.charge / ball.mass) * field_;
  }
  Vec3 apart(const Ball& a, const Ball& b, double t) const {
    Vec3 line = position_at(b, t) - position_at(a, t);
    for (double& part : line.parts) {
      while (periodic_ && std::abs(part) > side_ / 2) part -= std::copysign(side_, part);
    }
    return line;
  }
  double gap(const Ball& a, const Ball& b, double t) const { return norm(apart(a, b, t)) - a.radius - b.radius; }
  void bounce(Ball& a, Ball& b) {
    const Vec3 normal = (1 / norm(apart(a, b, 0))) * apart(a, b, 0);
    const double impulse = 1.9 * dot(a.v - b.v, normal) / (1 / a.mass + 1 / b.mass);
    a.v -= (impulse / a.mass) * normal;
    b.v += (impulse / b.mass) * normal;
    ++collisions_;
  }

  std::size_t dimensions_;
  double side_;
  bool periodic_;
  Vec3 field_;
  std::vector<Ball> balls_;
  int collisions_ = 0;
};

TEST(Balls, AgreeWithALoopOverAllPairs) {
  for (std::size_t variant = 0; variant < 12; ++variant) {
    SCOPED_TRACE(variant);
    AllPairs reference(variant, 1 + variant % 3, variant / 3 % 2 == 1, variant >= 6);
    const Outcome outcome = ended(reference.scenario(1.5));
    reference.run(1.5);
    EXPECT_GT(reference.collisions(), 20);
    EXPECT_EQ(outcome["collisions"], reference.collisions());
    for (std::size_t id = 0; id < 60; ++id) EXPECT_NEAR(of(outcome, "vx", id), reference.velocity(id), 1e-6);
  }
}

TEST(Balls, MissNoCollisionAsTheyCrowdOrSpread) {
  for (const char* model :
       {R"("bodies": [{"count": 300, "radius": 0.5, "kT": 1, "region": {"min": [0, 0], "max": [22, 22]}}])",
        R"("box": {"min": [0, 0], "max": [20, 400]}, "fields": {"gravity": [0, -3]}, "restitution": 0.99,
           "bodies": [{"count": 150, "radius": 0.5, "kT": 1}])",
        R"("box": {"min": [0, 0], "max": [30, 30], "periodic": [true, false]},
           "bodies": [{"count": 1, "radius": 5, "mass": 30}, {"count": 500, "radius": 0.1, "kT": 1}])"}) {
    const Outcome outcome = ended(balls(model, 25));
    EXPECT_GT(outcome["collisions"], 1000);
    EXPECT_LT(outcome["max_overlap"], 1e-10);
  }
}

TEST(Balls, KeepTheirEnergyInFields) {
  const Outcome outcome = ended(balls(R"("box": {"min": [0, 0], "max": [12, 12]},
      "fields": {"gravity": [0, -1], "electric": [2, 0]},
      "bodies": [{"position": [6, 6], "radius": 2, "fixed": true}, {"count": 40, "radius": 0.4, "kT": 2,
                  "charge": "mod(i, 3) - 1"}])",
                                      30, R"("measure": {"low": {"min": "energy"}, "high": {"max": "energy"}})"));
  EXPECT_NEAR(outcome["energy_drift"], 0, 1e-12);
  EXPECT_NEAR(outcome["low"], outcome["final.energy"], 1e-9);
  EXPECT_NEAR(outcome["high"], outcome["final.energy"], 1e-9);
  EXPECT_EQ(of(outcome, "x", 0), 6);
}

TEST(ContactTimes, FindAGrazeInAField) {
  // It rises to just above or below a height of 3, under a ball whose underside is there.
  const auto time = [](double top) {
    return time_to_touch({{0, -4, 0}}, {{0, std::sqrt(2 * top), 0}}, {{0, -1, 0}}, 1, infinity);
  };
  EXPECT_EQ(time(3 - 1e-10), infinity);
  EXPECT_NEAR(time(3 + 1e-10), std::sqrt(6 + 2e-10) - std::sqrt(2e-10), 1e-9);
}

TEST(TournamentTree, AgreesWithASearch) {
  Draws draws(1);
  for (const std::size_t count : {1, 8, 9, 700}) {
    TournamentTree earliest(count);
    std::vector<double> times(count, infinity);
    for (int k = 0; k < 3000; ++k) {
      const auto chosen = static_cast<std::size_t>(draws.between(0, static_cast<double>(count)));
      const std::size_t index = k % 2 == 1 ? earliest.index() : chosen;
      earliest.set(index, times[index] = std::floor(draws.between(0, 100)));
      ASSERT_EQ(earliest.index(), static_cast<std::size_t>(std::ranges::min_element(times) - times.begin()));
      ASSERT_EQ(earliest.time(), std::ranges::min(times));
    }
  }
}

TEST(EventLookahead, AnnouncesNearlyEveryEntryAFewTurnsBeforeItIsDue) {
  constexpr std::size_t count = 3000;
  constexpr int turns = 5000;
  Draws draws(1);
  TournamentTree queue(count);
  EventLookahead lookahead(queue);
  const auto schedule = [&](std::size_t index, double now) {
    queue.set(index, now + draws.between(0, 1));
    lookahead.note(queue, index);
  };
  for (std::size_t index = 0; index < count; ++index) schedule(index, 0);
  std::vector<int> announced_at(count, -turns);
  int in_good_time = 0;
  for (int turn = 0; turn < turns; ++turn) {
    while (const std::optional<std::size_t> index = lookahead.announce(queue.time())) announced_at[*index] = turn;
    const int notice = turn - announced_at[queue.index()];
    in_good_time += notice >= 5 && notice <= 12 ? 1 : 0;
    schedule(queue.index(), queue.time());
  }
  EXPECT_GT(in_good_time, 0.95 * turns);
}

const std::string dropped = balls(R"("box": {"min": [-100, 0], "max": [100, 10]}, "fields": {"gravity": [0, -10]},
    "restitution": 0.5, "bodies": [{"position": [0, 5.5], "velocity": [1, 0], "radius": 0.5}])",
                                  50, R"("measure": {"rest": {"last_time": "abs(vy) > 0"}})");

TEST(Settling, ABallComesToRestAndSlidesOn) {
  const Outcome outcome = solved(dropped);
  EXPECT_THAT((std::vector{of(outcome, "y", 0), of(outcome, "vy", 0), of(outcome, "x", 0), outcome["rest"]}),
              testing::ElementsAre(0.5, 0, testing::DoubleNear(50, 1e-12), testing::DoubleNear(3, 1e-3)));
  EXPECT_EQ(solved(dropped, {"restitution=0"})["wall_collisions"], 1);
}

TEST(Settling, ACollapsingRowEndsUpMovingAsOne) {
  for (const double restitution : {0.0, 0.05}) {
    const Outcome outcome = ended(balls(R"("bodies": [{"position": [-2], "velocity": [3], "radius": 0.5},
        {"position": [0], "radius": 0.5}, {"position": [1.5], "radius": 0.5}])",
                                        100),
                                  {setting("restitution", restitution)});
    for (std::size_t id = 0; id < 3; ++id) EXPECT_NEAR(of(outcome, "vx", id), 1, 1e-9);
  }
}

TEST(Settling, ACoolingGasRunsToTheEnd) {
  for (const double restitution : {0.0, 0.3}) {
    const Outcome outcome = ended(balls(R"("box": {"min": [0, 0], "max": [16, 16], "periodic": true},
        "bodies": [{"count": 110, "radius": 0.5, "kT": 1}])",
                                        100),
                                  {setting("restitution", restitution)});
    EXPECT_LT(outcome["energy_drift"], -0.99);
    EXPECT_LT(outcome["max_overlap"], 1e-9);
    EXPECT_LT(outcome["final.momentum"], 1e-10);
    EXPECT_THAT(outcome.warning_codes(), IsEmpty());
  }
}

const std::string heap = balls(R"("box": {"min": [0, 0], "max": [3.3, 12]}, "fields": {"gravity": [0, -10]},
    "restitution": 0.3, "rest_speed": 0.05, "bodies": [{"count": 12, "radius": 0.5}])",
                               1e6);

TEST(Settling, AHeapSleeps) {
  const Outcome outcome = ended(heap);
  EXPECT_EQ(outcome["final.kinetic_energy"], 0);
  EXPECT_LT(outcome["max_overlap"], 1e-9);
  for (std::size_t id = 0; id < 12; ++id) EXPECT_LT(of(outcome, "y", id), 4.6);
}

TEST(Settling, RowsThatWedgeBetweenTheWallsComeToRest) {
  const std::string narrow = balls(R"("box": {"min": [0, 0], "max": [4, 12]}, "fields": {"gravity": [0, -10]},
      "restitution": 0.5, "rest_speed": 0.05, "bodies": [{"count": 16, "radius": 0.5}])",
                                   100);
  for (const double seed : {0, 1, 2, 3}) {
    const Outcome outcome = ended(narrow, {setting("seed", seed)});
    EXPECT_EQ(outcome["final.kinetic_energy"], 0);
    EXPECT_LT(outcome["max_overlap"], 1e-9);
    EXPECT_LT(outcome["collisions"], 1e6);
    for (std::size_t id = 0; id < 16; ++id) EXPECT_LT(of(outcome, "y", id), 5.5);
  }
}

TEST(Settling, AStackFallsWhenItsFootIsKnockedAway) {
  const Outcome outcome = ended(balls(R"("box": {"min": [-100, 0], "max": [1000, 9]}, "fields": {"gravity": [0, -10]},
      "restitution": 0.8, "bodies": [{"count": 2, "position": [0, "0.5 + i"], "radius": 0.5},
                                     {"position": [-51, 0.5], "velocity": [5, 0], "radius": 0.5}])",
                                      20, R"("measure": {"asleep": {"max": "speed[1]", "from": 5, "to": 9}})"));
  EXPECT_EQ(outcome["asleep"], 0);
  EXPECT_EQ(of(outcome, "y", 1), 0.5);
}

TEST(Settling, ABallSlidesOffAFixedOne) {
  // From rest near the top, it leaves at two thirds of the height, and keeps the sideways speed that it had then.
  const Outcome outcome = ended(balls(R"j("fields": {"gravity": [0, -1]}, "restitution": 0, "bodies": [
      {"position": [0, 0], "radius": 0.5, "fixed": true}, {"position": ["sin(0.1)", "cos(0.1)"], "radius": 0.5}])j",
                                      10));
  EXPECT_NEAR(of(outcome, "vx", 1), std::pow(2 * std::cos(0.1) / 3, 1.5), 2e-3);
}

TEST(Settling, AJammedRowIsStoppedWithAWarning) {
  const Outcome outcome = ended(balls(R"("box": {"min": [0], "max": [3]},
      "bodies": [{"count": 3, "position": ["0.5 + i"], "velocity": ["i"], "radius": 0.5}])",
                                      1));
  EXPECT_THAT(outcome.warning_codes(), ElementsAre("jammed"));
  EXPECT_NEAR(of(outcome, "x", 1), 1.5, 1e-12);
}

TEST(FixedSteps, ErrorShrinksWithTheStep) {
  for (const double step : {0.07, 0.007, 0.0007}) {
    const Outcome outcome = ended(glancing, {"integrator.method=euler", setting("integrator.step", step)});
    EXPECT_EQ(outcome["collisions"], 1);
    EXPECT_NEAR(of(outcome, "vx", 0), 0.36, step);
    EXPECT_THAT(outcome["max_overlap"], AllOf(testing::Gt(0), testing::Lt(step)));
    EXPECT_NEAR(outcome["energy_drift"], 0, 1e-14);
  }
}

TEST(FixedSteps, FallAsTheMethodSays) {
  for (const auto& [method, fall] : {std::pair{"euler", 0.6}, {"semi_implicit_euler", 1.0}, {"verlet", 0.8}}) {
    const Outcome outcome =
        solved(dropped, {setting("integrator.method", method), "integrator.step=0.1", "time.stop=0.4"});
    EXPECT_NEAR(of(outcome, "y", 0), 5.5 - fall, 1e-14);
    EXPECT_THAT(outcome.table.column("t"), ElementsAre(0, 0.1, 0.2, 0.3, 0.4));
  }
}

TEST(FixedSteps, AStackDoesNotSink) {
  const Outcome outcome = ended(balls(R"("box": {"min": [0, 0], "max": [2, 9]}, "fields": {"gravity": [0, -10]},
      "restitution": 0.3, "bodies": [{"count": 4, "position": [1, "0.6 + 1.1*i"], "radius": 0.5}])",
                                      4),
                                {"integrator.method=semi_implicit_euler", "integrator.step=0.02"});
  for (std::size_t id = 0; id < 4; ++id) {
    EXPECT_NEAR(of(outcome, "y", id), 0.5 + static_cast<double>(id), 1e-3);
    EXPECT_NEAR(of(outcome, "vy", id), 0, 0.01);
  }
}

TEST(FixedSteps, WarnOfAStepThatCouldPassThroughABall) {
  EXPECT_THAT(ended(glancing, {"integrator.method=euler", "integrator.step=3", "time.stop=3"}).warning_codes(),
              ElementsAre("long_step"));
}

TEST(Balls, RefuseWhatTheyWouldIgnore) {
  EXPECT_THAT(refusal(glancing, {"integrator.method=dopri5"}), HasSubstr("no error to control"));
  EXPECT_THAT(refusal(glancing, {"restitution=0.5", "time.stop=-1"}), HasSubstr("only forward"));
  EXPECT_THAT(refusal(glancing, {"restitution=0.5", "collision=exchange", "box.periodic=true"}), HasSubstr("ignored"));
  EXPECT_THAT(refusal(heap, {"integrator.method=euler", "integrator.step=1"}), HasSubstr("rest_speed"));
  EXPECT_EQ(refusal(glancing, {"integrator.method=events"}), "accepted");
}

}  // namespace
}  // namespace simrun::tests
