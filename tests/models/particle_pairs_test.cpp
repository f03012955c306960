#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "core/random/random.hpp"
#include "models/nbody/common/world.hpp"
#include "models/nbody/particles/packed_neighbour_lists.hpp"
#include "models/particle_scenarios.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

/// A force as a textbook gives it: the push and the potential, at a distance r that grows at the rate `parting`.
struct PlainLaw {
  std::string json;
  std::function<std::pair<double, double>(double r, double parting, const Body&, const Body&)> at;
};

std::vector<PlainLaw> plain_laws() {
  using Pair = std::pair<double, double>;
  return {
      {R"({"type": "contact", "stiffness": 30, "damping": 0.7})",
       [](double r, double parting, const Body& a, const Body& b) {
         const double overlap = a.radius + b.radius - r;
         return overlap > 0 ? Pair{30 * overlap - 0.7 * parting, 15 * overlap * overlap} : Pair{};
       }},
      {R"({"type": "lennard_jones", "epsilon": 0.2, "sigma": 0.7, "cutoff": 1.9})",
       [](double r, double, const Body&, const Body&) {
         const double sixth = std::pow(0.7 / r, 6);
         return r < 1.9 ? Pair{0.8 * (12 * sixth - 6) * sixth / r, 0.8 * sixth * (sixth - 1)} : Pair{};
       }},
      {R"({"type": "gravity", "constant": 0.3, "softening": 0.5})",
       [](double r, double, const Body& a, const Body& b) {
         const double soft = std::hypot(r, 0.5);
         return Pair{-0.3 * a.mass * b.mass * r / std::pow(soft, 3), -0.3 * a.mass * b.mass / soft};
       }},
      {R"({"type": "coulomb", "constant": 0.4})",
       [](double r, double, const Body& a, const Body& b) {
         return Pair{0.4 * a.charge * b.charge / (r * r), 0.4 * a.charge * b.charge / r};
       }},
      {R"j({"type": "pair", "force": "a.mass*exp(-r)*b.mass + a.charge*b.charge", "cutoff": 1.5})j",
       [](double r, double, const Body& a, const Body& b) {
         const double masses = a.mass * b.mass;
         const double charges = a.charge * b.charge;
         if (r >= 1.5) return Pair{};
         return Pair{masses * std::exp(-r) + charges, masses * (std::exp(-r) - std::exp(-1.5)) + charges * (1.5 - r)};
       }},
  };
}

/// Unlike bodies near the sites of a lattice, and loops over all their pairs.
struct Jumble {
  Jumble(std::size_t given_dimensions, std::size_t across, bool periodic) : dimensions(given_dimensions) {
    RandomStream stream({.seed = dimensions * 100 + across}, "jumble");
    const auto between = [&](double low, double high) { return low + (high - low) * stream.uniform(); };
    const auto count = static_cast<std::size_t>(std::lround(std::pow(across, dimensions)));
    for (std::size_t id = 0; id < count; ++id) {
      bodies.push_back({between(1, 2), between(0.2, 0.7), between(-1, 1), id == 3});
      BodyState& state = start.emplace_back();
      for (std::size_t axis = 0, rest = id; axis < dimensions; ++axis, rest /= across) {
        state.position[axis] = static_cast<double>(rest % across) + between(-1.9, -1.6);
        state.velocity[axis] = id == 3 ? 0 : between(-1, 1) - 3;
      }
    }
    for (std::size_t axis = 0; periodic && axis < dimensions; ++axis) {
      box.min[axis] = -2;
      box.max[axis] = static_cast<double>(across) - 2;
      box.periodic[axis] = true;
    }
  }

  std::string list(const Vec3& x) const {
    return fmt::format("[{}]", fmt::join(x.parts.begin(), x.parts.begin() + dimensions, ", "));
  }

  std::string json(const PlainLaw& law) const {
    std::vector<std::string> items;
    items.reserve(bodies.size());
    for (std::size_t id = 0; id < bodies.size(); ++id) {
      const Body& body = bodies[id];
      items.push_back(fmt::format(
          R"({{"position": {}, "velocity": {}, "mass": {}, "radius": {}, "charge": {}, "fixed": {}}})",
          list(start[id].position), list(start[id].velocity), body.mass, body.radius, body.charge, body.fixed));
    }
    const std::string sides = box.exists() ? fmt::format(R"("box": {{"min": {}, "max": {}, "periodic": true}},)",
                                                         list(box.min), list(box.max))
                                           : "";
    return fmt::format(R"({} "bodies": [{}], "forces": [{}])", sides, fmt::join(items, ","), law.json);
  }

  std::vector<BodyState> frame(const Rows& table, std::size_t index) const {
    std::vector<BodyState> states(bodies.size());
    for (std::size_t id = 0; id < bodies.size(); ++id) {
      const std::vector<double>& row = table.rows.at(index * bodies.size() + id);
      std::copy_n(&row[2], dimensions, states[id].position.parts.begin());
      std::copy_n(&row[2 + dimensions], dimensions, states[id].velocity.parts.begin());
    }
    return states;
  }

  /// The accelerations, and the potential energy.
  std::pair<std::vector<Vec3>, double> all_pairs(const PlainLaw& law, const std::vector<BodyState>& states) const {
    std::vector<Vec3> accelerations(bodies.size());
    double energy = 0;
    for (std::size_t a = 0; a < bodies.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        const Vec3 apart = box.nearest_image(states[a].position - states[b].position);
        const double r = norm(apart);
        const auto [push, potential] =
            law.at(r, dot(apart, states[a].velocity - states[b].velocity) / r, bodies[a], bodies[b]);
        if (!bodies[a].fixed) accelerations[a] += (push / r / bodies[a].mass) * apart;
        if (!bodies[b].fixed) accelerations[b] -= (push / r / bodies[b].mass) * apart;
        energy += potential;
      }
    }
    return {accelerations, energy};
  }

  std::size_t dimensions;
  Box box;
  std::vector<Body> bodies;
  std::vector<BodyState> start;
};

void expect_all_pairs_agree(const Jumble& jumble, const PlainLaw& law, std::size_t steps, std::size_t stride) {
  SCOPED_TRACE(fmt::format("{} bodies, {} dimensions, {}", jumble.bodies.size(), jumble.dimensions, law.json));
  constexpr double step = 1. / 128;
  const Outcome outcome =
      run(particles(jumble.json(law), fixed_step("semi_implicit_euler", step), step * static_cast<double>(steps)));
  ASSERT_TRUE(outcome.complete);
  for (std::size_t k = 0; k < steps; k += stride) {
    const std::vector<BodyState> before = jumble.frame(outcome.table, k);
    const std::vector<BodyState> after = jumble.frame(outcome.table, k + 1);
    const std::vector<Vec3> wanted = jumble.all_pairs(law, before).first;
    for (std::size_t id = 0; id < wanted.size(); ++id) {
      const Vec3 found = (1 / step) * (after[id].velocity - before[id].velocity);
      ASSERT_LT(norm(found - wanted[id]), 1e-9 * (1 + norm(wanted[id]))) << "step " << k << ", body " << id;
    }
  }
  const double energy = jumble.all_pairs(law, jumble.frame(outcome.table, steps)).second;
  EXPECT_NEAR(outcome["potential_energy"], energy, 1e-10 * (1 + std::abs(energy)));
}

TEST(Particles, EveryForceAgreesWithALoopOverAllPairs) {
  for (const PlainLaw& law : plain_laws()) {
    for (const bool periodic : {false, true}) {
      expect_all_pairs_agree(Jumble(1, 7, periodic), law, 20, 1);
      expect_all_pairs_agree(Jumble(1, 41, periodic), law, 20, 1);
      expect_all_pairs_agree(Jumble(2, 7, periodic), law, 40, 2);
      expect_all_pairs_agree(Jumble(3, 4, periodic), law, 40, 3);
    }
  }
}

TEST(Particles, ListsOfSeveralChunksAgreeWithALoopOverAllPairs) {
  expect_all_pairs_agree(Jumble(3, 9, true), plain_laws()[1], 20, 19);
  expect_all_pairs_agree(Jumble(2, 24, true), plain_laws()[0], 20, 19);
}

TEST(Particles, ABodyFarFromTheRestHidesNoPair) {
  Jumble jumble(3, 4, false);
  jumble.start[0].position = {{-1e12, 1e9, 3e11}};
  jumble.start[1].position = {{1e8, -1e8, 0}};
  jumble.start[2].position = {{1e8, -1e8, 1}};
  expect_all_pairs_agree(jumble, plain_laws()[1], 20, 4);
}

/// A linearised step solves change/h - J*change = f, and J*change is a derivative of the plain loop along the change.
/// Each body has a partner that is nearer to the reach than floats can tell. In the widest cloud, they are not tried.
TEST(Particles, ListsHoldExactlyThePairsInReach) {
  std::mt19937_64 engine(1);
  const auto uniform = [&] { return static_cast<double>(engine() >> 11U) / 0x1p52 - 1; };
  for (const auto& [reach, centre] : {std::pair{1.0, 0.0}, {3e-10, 40.0}, {2e20, 990.0}, {1.0, 5000.0}}) {
    std::vector<double> positions;
    for (int made = 0; made < 200; ++made) {
      const Vec3 first{{centre + 3 * uniform(), 3 * uniform() - centre, 3 * uniform()}};
      const Vec3 apart{{uniform(), uniform(), uniform()}};
      const Vec3 second = first + ((1 + std::pow(10.0, -3 - made % 6) * uniform()) / norm(apart)) * apart;
      for (const Vec3& each : {reach * first, reach * second})
        positions.insert(positions.end(), each.parts.begin(), each.parts.end());
    }
    models::particles::CellList sites(Box{}, 3, {});
    ASSERT_TRUE(sites.arrange(positions, reach));
    models::particles::PackedNeighbourLists lists;
    lists.build(sites, reach, false);
    for (std::uint32_t k = 0; k < sites.body_count(); ++k) {
      std::vector<std::uint32_t> expected;
      for (std::uint32_t site = 0; site < sites.size(); ++site) {
        const Vec3 apart = sites.data()[site].position - sites.data()[sites.member(k)].position;
        if (site != sites.member(k) && norm(apart) <= reach) expected.push_back(site);
      }
      std::vector<std::uint32_t> found(lists.of(k).begin(), lists.of(k).end());
      std::erase(found, sites.size());
      std::ranges::sort(found);
      ASSERT_EQ(found, expected) << "reach " << reach << ", body " << k;
    }
  }
}

TEST(Particles, TheJacobianIsExact) {
  constexpr double step = 0.02;
  constexpr double nudge = 1e-5;
  for (const PlainLaw& law : plain_laws()) {
    for (const Jumble& jumble : {Jumble(2, 5, true), Jumble(3, 3, false)}) {
      const Outcome outcome =
          run(particles(jumble.json(law), fixed_step("backward_euler", step), step), {"integrator.solve=linearized"});
      ASSERT_TRUE(outcome.complete) << law.json;
      const std::vector<BodyState> end = jumble.frame(outcome.table, 1);
      const auto accelerations_at = [&](double share) {
        std::vector<BodyState> states = jumble.start;
        for (std::size_t id = 0; id < states.size(); ++id) {
          states[id].position += share * jumble.box.nearest_image(end[id].position - states[id].position);
          states[id].velocity += share * (end[id].velocity - states[id].velocity);
        }
        return jumble.all_pairs(law, states).first;
      };
      const std::array around{accelerations_at(-nudge), accelerations_at(0), accelerations_at(nudge)};
      for (std::size_t id = 0; id < end.size(); ++id) {
        const Vec3 wanted = around[1][id] + (0.5 / nudge) * (around[2][id] - around[0][id]);
        const Vec3 found = (1 / step) * (end[id].velocity - jumble.start[id].velocity);
        ASSERT_LT(norm(found - wanted), 1e-6 * (1 + norm(wanted))) << law.json << ", body " << id;
      }
    }
  }
}

}  // namespace
}  // namespace simrun::tests
