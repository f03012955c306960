#include "models/particles/formula.hpp"
#include "models/particles/pair_force.hpp"

namespace simrun::particles {
namespace {

/// Body a is always the one with the lower id, so both ends of a pair get the same bits.
class FormulaLaw : public WithoutJump {
 public:
  FormulaLaw(const Formula& formula, const ForceSetup& setup, double cutoff)
      : formula_(&formula),
        bodies_(setup.world.bodies.data()),
        cutoff_squared_(std::min(cutoff * cutoff, Pairs::longest_squared)),
        four_(formula.four, setup.parameters),
        push_(formula.push, setup.parameters),
        slope_(formula.slope, setup.parameters),
        potential_(formula, setup.parameters, cutoff) {}

  [[gnu::always_inline]] Lanes push_per_length(const Pairs& pairs, const Configuration& /*at*/) {
    const LaneMask acts = pairs.squared < cutoff_squared_;
    const unsigned acting = bits_of(acts);
    if (acting == 0) return Lanes{};
    const Lanes r = square_root(acts ? pairs.squared : all_lanes(1));
    std::memcpy(inputs_.data(), &r, sizeof r);
    if (formula_->reads[0] || formula_->reads[1] || formula_->reads[2]) gather_properties(pairs, acting);
    std::array<double, lane_count> pushes;  // NOLINT: the kernel writes them all
    four_(inputs_.data(), nullptr, nullptr, pushes.data());
    const Lanes push{pushes[0], pushes[1], pushes[2], pushes[3]};
    return only_where(acts, push / r);
  }

  /// It is costly, so one end of each pair counts it for both.
  [[gnu::always_inline]] Lanes energy(const Pairs& pairs) {
    std::array<double, lane_count> energies{};
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (!(pairs.squared[lane] < cutoff_squared_) || pairs.body > pairs.partner(lane)) continue;
      const double r = std::sqrt(pairs.squared[lane]);
      energies[lane] = 2 * potential_.at(formula_->inputs(r, bodies_[pairs.body], bodies_[pairs.partner(lane)]));
    }
    return load_lanes(energies.data());
  }

  Response respond(double r, const Body& a, const Body& b) {
    if (r * r >= cutoff_squared_) return {};
    const Formula::Inputs inputs = formula_->inputs(r, a, b);
    double push = 0;
    double slope = 0;
    push_(inputs.data(), nullptr, nullptr, &push);
    slope_(inputs.data(), nullptr, nullptr, &slope);
    return {push / r, slope};
  }

 private:
  void gather_properties(const Pairs& pairs, unsigned acting) {
    constexpr std::size_t count = Formula::properties.size();
    std::array<const Body*, lane_count> a{};
    std::array<const Body*, lane_count> b{};
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      const std::uint32_t partner = (acting >> lane & 1U) != 0 ? pairs.partner(lane) : pairs.body;
      a[lane] = bodies_ + std::min(pairs.body, partner);
      b[lane] = bodies_ + std::max(pairs.body, partner);
    }
    for (std::size_t p = 0; p < count; ++p) {
      if (!formula_->reads[p]) continue;
      const auto store = [&](std::size_t input, const std::array<const Body*, lane_count>& of) {
        const Lanes values = gather(of, [&](const Body* body) { return body->*Formula::properties[p]; });
        std::memcpy(&inputs_[input * lane_count], &values, sizeof values);
      };
      store(1 + p, a);
      store(1 + count + p, b);
    }
  }

  const Formula* formula_;
  const Body* bodies_;
  double cutoff_squared_;
  std::array<double, std::tuple_size_v<Formula::Inputs> * lane_count> inputs_{};
  Evaluator four_;
  Evaluator push_;
  Evaluator slope_;
  FormulaPotential potential_;
};

Onsets onsets_of(const Formula& formula, std::span<const double> parameters, double cutoff) {
  Onsets onsets{evaluate_uniform(formula.joints, parameters), formula.reads[2], cutoff};
  std::erase_if(onsets.distances, [&](double joint) { return !(joint > 0 && joint < cutoff); });
  if (std::isfinite(cutoff)) onsets.distances.push_back(cutoff);
  return onsets;
}

}  // namespace

ForcePlan read_pair_formula(Reader& reader, const Entry& force, const World& world) {
  const auto formula = std::make_shared<const Formula>(Formula::read(reader, force["force"], world));
  const double cutoff = read_cutoff(reader, force, world);
  const auto make = [=](const ForceSetup& setup) {
    return std::make_unique<PairForce<FormulaLaw>>(setup.world, Range{cutoff}, FormulaLaw(*formula, setup, cutoff),
                                                   onsets_of(*formula, setup.parameters, cutoff));
  };
  return {.make = make, .joins_all_pairs = std::isinf(cutoff), .has_range = std::isfinite(cutoff)};
}

}  // namespace simrun::particles
