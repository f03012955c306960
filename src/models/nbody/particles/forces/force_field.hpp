#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "expr/eval/interval.hpp"
#include "expr/eval/kernel.hpp"
#include "expr/passes/switches.hpp"
#include "models/nbody/particles/forces/force.hpp"
#include "models/nbody/particles/reflecting_walls.hpp"
#include "ode/interpolant.hpp"

namespace simrun::models::particles {

/// `fields.force`, compiled.
struct FieldFormula {
  /// The positions of its inputs. A vector has three components.
  enum Input : std::uint8_t {
    time = 0,
    position = 1,
    velocity = 4,
    mass = 7,
    charge = 8,
    radius = 9,
    id = 10,
    input_count = 11
  };
  /// The force is differentiated by the inputs before this.
  static constexpr std::size_t variable_count = mass;

  Kernel force;
  Kernel with_derivatives;  ///< the force, and then its derivative by each variable
  /// Those that depend on time and position alone, and a kernel of their arguments.
  std::vector<Switch> switches;
  Kernel arguments;
  bool reads_velocities = false;
  std::array<bool, 3> switches_on_axis{};  ///< a switch reads that component of the velocity alone, as sign(vx) does
};

/// The declaration of `fields.force`.
FieldSchema force_field();
/// Null if the scenario has none.
std::shared_ptr<const FieldFormula> read_field_formula(BuildContext& reader, const ConfigNode& entry,
                                                       const World& world);

/// One run's use of the formula.
///
/// Dry friction, such as -c*v/|v| or -c*sign(v), jumps at rest, and no step could follow it there. So where the force
/// jumps within the creep speed s of rest along a unit vector u, it is taken as linear in w = v.u:
///
///     F(w) = ((1 + w/s) F(s) + (1 - w/s) F(-s)) / 2,  for |w| < s.
///
/// That is done along each axis whose velocity has a switch, one inside the other, or with none, along the velocity.
class ForceField {
 public:
  /// The force, and then its derivative by each variable.
  using Values = std::array<Vec3, 1 + FieldFormula::variable_count>;

  ForceField(const FieldFormula& formula, const ForceSetup& setup);

  Vec3 force(double time, std::size_t id, const Configuration& at) { return values(time, id, at, false).front(); }
  Values values(double time, std::size_t id, const Configuration& at, bool with_derivatives);

  /// 1, unless the step takes a body through a branch of the formula that it is on at neither end, where the error
  /// estimate may not have seen it. Then a fraction of the step that ends on that branch.
  double safe_fraction(const Interpolant& step, const ReflectingWalls& walls);

 private:
  using Inputs = std::array<double, FieldFormula::input_count>;
  /// The least and the greatest branch of each switch.
  using Branches = std::vector<std::pair<double, double>>;

  Inputs inputs_of(double time, std::size_t id, const BodyState& state) const;
  Values evaluate(Inputs inputs, const Vec3& velocity, bool with_derivatives);
  std::optional<Values> across_jump(const Inputs& inputs, const Vec3& velocity, const Vec3& direction,
                                    std::size_t next_axis, bool with_derivatives);
  Values across_axes(const Inputs& inputs, const Vec3& velocity, std::size_t first_axis, bool with_derivatives);
  Branches branches(const Interpolant& step, const ReflectingWalls& walls, std::size_t id, double from, double to);

  const FieldFormula& formula_;
  const World& world_;
  Evaluator force_;
  Evaluator with_derivatives_;
  IntervalEvaluator arguments_;
  double creep_speed_ = 0;
};

}  // namespace simrun::models::particles
