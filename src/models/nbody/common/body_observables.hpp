#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/nbody/common/body_integrator.hpp"

namespace simrun::models {

/// Names one observable of the bodies at an instant.
struct BodyReading {
  enum class Kind : std::uint8_t {
    time,
    kinetic_energy,
    potential_energy,
    energy,
    temperature,
    momentum,
    momentum_component,
    mean_squared_displacement,
    own,
    // Those of one body.
    id,
    position,
    unwrapped_position,
    velocity,
    speed,
    mass,
    radius,
    charge,
    force,
    group,  ///< the position of its entry in `bodies`
  };

  Kind kind = Kind::time;
  std::size_t index = 0;  ///< the axis, or which of the model's own columns
  /// Nothing for a column that has a row for each body.
  std::optional<std::size_t> body{};

  bool operator==(const BodyReading&) const = default;
  bool is_of_a_body() const { return kind >= Kind::id; }
  bool is_of_each_body() const { return is_of_a_body() && !body; }
};

struct BodyColumn {
  OutputVariable label;
  BodyReading reading;

  /// The column `x[3]`, from `x`.
  BodyColumn of_body(std::size_t id) const;
};

/// The time, and then the columns of the whole system.
std::vector<BodyColumn> system_columns(const World& world, const std::vector<OutputVariable>& own);
/// The id, the position and the velocity, and then the other columns that each body has.
std::vector<BodyColumn> columns_of_each_body(const World& world);

/// Evaluates the observables of one run. Sums that several need are cached for each instant.
class BodyObservables {
 public:
  BodyObservables(const World& world, BodyIntegrator& motion, const std::vector<BodyState>& start);

  /// `time` is in the motion's last segment.
  void look_at(double time);
  /// `id` is for a reading that names no body of its own.
  double read(const BodyReading& reading, std::size_t id = 0);

 private:
  const Totals& totals();
  double potential_energy();
  double mean_squared_displacement();
  double read_body(const BodyReading& reading, std::size_t id);

  const World& world_;
  BodyIntegrator& motion_;
  std::vector<Vec3> origins_;
  double moving_count_ = 0;
  double time_ = 0;
  std::optional<Totals> totals_;
  std::optional<double> pair_energy_;
  std::optional<std::size_t> last_id_;
  BodyState last_state_;
};

}  // namespace simrun::models
