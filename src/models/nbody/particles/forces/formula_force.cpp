#include <utility>

#include "models/nbody/particles/forces/formula.hpp"
#include "models/nbody/particles/forces/pair_force.hpp"

namespace simrun::models::particles {
namespace {

constexpr std::size_t input_count = std::tuple_size_v<ForceFormula::Inputs>;

struct WideFormula {
  explicit WideFormula(ForceFormula given)
      : formula(std::move(given)),
        kernel(formula.radial_force, {.buffer_sizes = {input_count, 0, 0, 1}, .shares_parameters = true}) {}
  WideFormula(const WideFormula&) = delete;
  WideFormula& operator=(const WideFormula&) = delete;

  ForceFormula formula;
  BatchKernel kernel;
};

/// Body a is always the one with the lower id, so both ends of a pair get the same bits.
class FormulaLaw : public WithoutJump {
 public:
  FormulaLaw(const WideFormula& wide, const ForceSetup& setup, double cutoff)
      : formula_(&wide.formula),
        bodies_(setup.world.bodies.data()),
        cutoff_squared_(std::min(cutoff * cutoff, Pairs::longest_squared)),
        pair_forces_(wide.kernel, setup.parameters),
        radial_force_(formula_->radial_force, setup.parameters),
        force_derivative_(formula_->force_derivative, setup.parameters),
        potential_(*formula_, setup.parameters, cutoff) {}

  /// The neighbours are gathered in batches, for one call of the kernel each.
  Vec3 force_on(std::size_t k, const VerletList& neighbours) {
    const bool reads_bodies = formula_->reads[0] || formula_->reads[1] || formula_->reads[2];
    std::array<Double4, 3> sums{};
    std::size_t count = 0;
    neighbours.for_each_four(k, [&](const Pairs& pairs) {
      const LaneMask acts = pairs.squared < cutoff_squared_;
      const Double4 r = square_root(acts ? pairs.squared : all_lanes(1));
      std::memcpy(inputs_[count * input_count].data(), &r, sizeof r);
      if (reads_bodies) gather_properties(pairs, bits_of(acts), &inputs_[count * input_count]);
      batch_[count] = {pairs.apart, acts};
      if (++count == batch_size) add_batch(std::exchange(count, 0), sums);
    });
    if (count > 0) add_batch(count, sums);
    return {{sum_of(sums[0]), sum_of(sums[1]), sum_of(sums[2])}};
  }

  /// It is costly, so one end of each pair counts it for both.
  [[gnu::always_inline]] Double4 energy(const Pairs& pairs) {
    std::array<double, lane_count> energies{};
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      if (!(pairs.squared[lane] < cutoff_squared_) || pairs.body > pairs.neighbour(lane)) continue;
      const double r = std::sqrt(pairs.squared[lane]);
      energies[lane] = 2 * potential_.at(formula_->inputs(r, bodies_[pairs.body], bodies_[pairs.neighbour(lane)]));
    }
    return load_lanes(energies.data());
  }

  PairForceTerms force_terms(double r, const Body& a, const Body& b) {
    if (r * r >= cutoff_squared_) return {};
    const ForceFormula::Inputs inputs = formula_->inputs(r, a, b);
    double radial_force = 0;
    double force_derivative = 0;
    radial_force_(inputs.data(), nullptr, nullptr, &radial_force);
    force_derivative_(inputs.data(), nullptr, nullptr, &force_derivative);
    return {radial_force / r, force_derivative};
  }

 private:
  static constexpr std::size_t batch_size = 32;

  struct alignas(sizeof(Double4)) Waiting {
    std::array<Double4, 3> apart;
    LaneMask acts;
  };

  void add_batch(std::size_t count, std::array<Double4, 3>& sums) {
    pair_forces_(inputs_.data(), nullptr, nullptr, outputs_.data(), count);
    for (std::size_t i = 0; i < count; ++i) {
      const Double4 radial_force =
          only_where(batch_[i].acts, load_lanes(&outputs_[i]) / load_lanes(&inputs_[i * input_count]));
      for (std::size_t axis = 0; axis < 3; ++axis) sums[axis] += radial_force * batch_[i].apart[axis];
    }
  }

  void gather_properties(const Pairs& pairs, unsigned acting, SimdPack* inputs) const {
    constexpr std::size_t count = ForceFormula::properties.size();
    std::array<const Body*, lane_count> a{};
    std::array<const Body*, lane_count> b{};
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      const std::uint32_t neighbour = (acting >> lane & 1U) != 0 ? pairs.neighbour(lane) : pairs.body;
      a[lane] = bodies_ + std::min(pairs.body, neighbour);
      b[lane] = bodies_ + std::max(pairs.body, neighbour);
    }
    for (std::size_t p = 0; p < count; ++p) {
      if (!formula_->reads[p]) continue;
      const auto store = [&](std::size_t input, const std::array<const Body*, lane_count>& of) {
        const Double4 values = gather(of, [&](const Body* body) { return body->*ForceFormula::properties[p]; });
        std::memcpy(inputs[input].data(), &values, sizeof values);
      };
      store(1 + p, a);
      store(1 + count + p, b);
    }
  }

  const ForceFormula* formula_;
  const Body* bodies_;
  double cutoff_squared_;
  std::array<SimdPack, batch_size * input_count> inputs_{};
  std::array<SimdPack, batch_size> outputs_{};
  std::array<Waiting, batch_size> batch_{};
  BatchEvaluator pair_forces_;
  Evaluator radial_force_;
  Evaluator force_derivative_;
  FormulaPotential potential_;
};

ForceRanges ranges_of(const ForceFormula& formula, std::span<const double> parameters, double cutoff) {
  ForceRanges force_ranges{evaluate_run_constants(formula.breakpoints, parameters), formula.reads[2], cutoff};
  std::erase_if(force_ranges.distances, [&](double breakpoint) { return !(breakpoint > 0 && breakpoint < cutoff); });
  if (std::isfinite(cutoff)) force_ranges.distances.push_back(cutoff);
  return force_ranges;
}

}  // namespace

ForceSpec read_pair_formula(BuildContext& reader, const ConfigNode& force, const World& world) {
  const auto wide = std::make_shared<const WideFormula>(ForceFormula::read(reader, force["force"], world));
  const double cutoff = read_cutoff(reader, force, world);
  const auto make = [=](const ForceSetup& setup) {
    return std::make_unique<PairForce<FormulaLaw>>(setup.world, Cutoff{cutoff}, FormulaLaw(*wide, setup, cutoff),
                                                   ranges_of(wide->formula, setup.parameters, cutoff));
  };
  return {.make = make, .joins_all_pairs = std::isinf(cutoff), .has_range = std::isfinite(cutoff)};
}

}  // namespace simrun::models::particles
