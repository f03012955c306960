#include "models/nbody/common/placement/body_file.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "scenario/tables/signal_reader.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::models {
namespace {

enum Column : std::uint8_t { x, y, z, vx, vy, vz, mass, radius, charge, fixed };

std::vector<PointColumn> columns() {
  using dimensions::length;
  using dimensions::speed;
  return {{"", {"x"}, length},
          {"", {"y"}, length},
          {"", {"z"}, length},
          {"", {"vx"}, speed},
          {"", {"vy"}, speed},
          {"", {"vz"}, speed},
          {"", {"mass"}, dimensions::mass},
          {"", {"radius"}, length},
          {"", {"charge"}, dimensions::charge},
          {"", {"fixed"}, dimensions::none}};
}

}  // namespace

BodyFile::BodyFile(BuildContext& reader, const ConfigNode& entry)
    : entry_(entry), table_(read_data_columns(reader, entry, columns(), {.required = 1})) {}

std::size_t BodyFile::dimensions() const {
  if (has(z)) return 3;
  return has(y) ? 2 : 1;
}

void BodyFile::check_columns(std::size_t wanted_dimensions) const {
  const ConfigNode file = entry_["file"];
  if (has(z) && !has(y)) file.fail("has a column z, but no column y");
  if (dimensions() != wanted_dimensions)
    file.fail(fmt::format("has positions in {} dimensions, but the model has {}", dimensions(), wanted_dimensions));
  for (std::size_t k = dimensions(); k < 3; ++k) {
    if (has(vx + k)) file.fail(fmt::format("has a column v{0}, but no column {0}", "xyz"[k]));
  }
  const auto keys = {std::pair{vx, "velocity"}, {vy, "velocity"},   {vz, "velocity"}, {mass, "mass"},
                     {radius, "radius"},        {charge, "charge"}, {fixed, "fixed"}};
  for (const auto& [column, key] : keys) {
    // A resolved scenario spells out the defaults.
    const ConfigNode given = entry_[key];
    if (has(column) && given.given() && to_text(given.json()) != to_text(given.declaration().fallback))
      given.fail("the file has the column " + quote(table_.columns[column].name) + " too; remove one of them");
  }
}

void BodyFile::fail_at(std::size_t row, const std::string& message) const {
  const std::string path = path_relative_to(entry_["file"].location(), entry_["file"].text());
  throw InputError(Diagnostic{{std::make_shared<const std::string>(path), table_.lines[row]}, "", message});
}

void BodyFile::fill(World& world, std::vector<BodyState>& states, std::size_t first) const {
  check_columns(world.dimensions);
  for (std::size_t row = 0; row < count(); ++row) {
    const auto take = [&](std::size_t column, double& value) {
      if (has(column)) value = table_.columns[column].values[row];
    };
    Body& body = world.bodies[first + row];
    for (std::size_t k = 0; k < world.dimensions; ++k) {
      take(x + k, states[first + row].position[k]);
      take(vx + k, states[first + row].velocity[k]);
    }
    take(mass, body.mass);
    take(radius, body.radius);
    take(charge, body.charge);
    if (has(fixed)) body.fixed = table_.columns[fixed].values[row] != 0;
    if (body.mass <= 0) fail_at(row, "the mass must be above 0, but is " + rounded_text(body.mass));
    if (body.radius < 0) fail_at(row, "the radius must be at least 0, but is " + rounded_text(body.radius));
  }
}

}  // namespace simrun::models
