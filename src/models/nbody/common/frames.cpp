#include "models/nbody/common/frames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {
namespace {

/// With more bodies than this, a frame at every collision or corner would drown the reader.
constexpr std::size_t max_bodies_followed = 20;
constexpr double default_intervals = 100;

const std::string& name_of(const BodyColumn& column) { return column.label.name; }

[[noreturn]] void refuse_id(const ConfigNode& entry, double id, const World& world) {
  entry.fail(fmt::format("there is no body {}; the ids are from 0 to {}", exact_text(id), world.bodies.size() - 1));
}

std::vector<std::size_t> read_ids(BuildContext& reader, const ConfigNode& list, const World& world) {
  std::vector<std::size_t> ids(list ? 0 : world.bodies.size());
  std::iota(ids.begin(), ids.end(), 0);
  for (const ConfigNode& item : list.items()) {
    const double id = reader.number(item);
    if (id >= static_cast<double>(world.bodies.size())) refuse_id(item, id, world);
    ids.push_back(static_cast<std::size_t>(id));
  }
  std::ranges::sort(ids);
  if (const auto twice = std::ranges::adjacent_find(ids); twice != ids.end())
    list.fail(fmt::format("has body {} twice", *twice));
  return ids;
}

/// Makes `id`, which is column 1 of those on offer, the second of the table.
void put_id_second(OutputSpec& table) {
  if (std::ranges::count(table.columns, 1) == 0) {
    table.columns.push_back(1);
    table.units.emplace_back();
    table.headings.push_back({"id"});
  }
  const auto index = std::ranges::find(table.columns, 1) - table.columns.begin();
  const auto move = [&](auto& list) { std::rotate(list.begin() + 1, list.begin() + index, list.begin() + index + 1); };
  move(table.columns);
  move(table.units);
  move(table.headings);
}

void read_row_times(const ConfigNode& output, const World& world, bool has_fixed_steps, FrameSpec& spec) {
  const double length = std::abs(world.span.stop - world.span.start);
  OutputSpec& table = spec.table;
  const double rows = table.every ? length / *table.every * static_cast<double>(spec.ids.size()) : 0;
  if (rows > limits::rows) {
    output["every"].fail(fmt::format("gives {} rows for {} bodies, and the limit is {}", rounded_text(rows, 3),
                                     spec.ids.size(), rounded_text(limits::rows)));
  }
  if (table.every || table.at || has_fixed_steps || world.bodies.size() <= max_bodies_followed) return;
  // Rounding keeps the times short to read.
  table.every = length > 0 ? parse_number(rounded_text(length / default_intervals, 12)) : 1;
}

}  // namespace

void add_named_body_column(const ConfigNode& item, const World& world, std::vector<BodyColumn>& known) {
  const std::string& name = item.text();
  const std::size_t open = name.find('[');
  if (open == std::string::npos || !name.ends_with(']') || std::ranges::count(known, name, name_of) > 0) return;
  const std::vector<BodyColumn> each = columns_of_each_body(world);
  const auto column = std::ranges::find(each, name.substr(0, open), name_of);
  const auto id = parse_number(name.substr(open + 1, name.size() - open - 2));
  if (column == each.end() || !id) return;
  if (*id < 0 || *id >= static_cast<double>(world.bodies.size())) refuse_id(item, *id, world);
  const BodyColumn added = column->of_body(static_cast<std::size_t>(*id));
  if (name_of(added) == name) known.push_back(added);
}

void mark_extents(FrameSpec& spec, const Box& box) {
  for (std::size_t k = 0; box.exists() && k < spec.readings.size(); ++k) {
    if (spec.readings[k].kind != BodyReading::Kind::position) continue;
    const std::size_t axis = spec.readings[k].index;
    const Unit unit = spec.table.units[k].value_or(Unit{});
    spec.table.headings[k].extent = {unit.from_si(box.min[axis]), unit.from_si(box.max[axis]), box.periodic[axis]};
  }
}

FrameSpec read_frame_spec(BuildContext& reader, const ConfigNode& output, const World& world,
                          std::vector<BodyColumn>& known, bool has_fixed_steps) {
  for (const ConfigNode& item : output["columns"].items()) add_named_body_column(item, world, known);
  std::vector<BodyColumn> offered = columns_of_each_body(world);
  offered.insert(offered.begin(), known.front());
  // What the scenario adds to the usual columns comes next to them.
  auto usual_end = offered.begin() + static_cast<std::ptrdiff_t>(2 + 2 * world.dimensions);
  if (world.draws_masses()) {
    const auto mass = std::ranges::find(offered, "mass", name_of);
    std::rotate(usual_end++, mass, mass + 1);
  }
  if (world.initial_bodies->has_names())
    usual_end = offered.insert(usual_end, {{"name"}, {BodyReading::Kind::group}}) + 1;
  const auto usual_count = static_cast<std::size_t>(usual_end - offered.begin());
  if (output["units"].has("name")) output["units"]["name"].fail("is a column of names, which has no unit; remove this");
  // Were `x[0]` on offer unasked, `x` would be taken for an array.
  const std::vector<ConfigNode> asked = output["columns"].items();
  std::copy_if(known.begin() + 1, known.end(), std::back_inserter(offered), [&](const BodyColumn& column) {
    return !column.reading.body || std::ranges::count(asked, name_of(column), &ConfigNode::text) > 0;
  });
  OutputSchema schema;
  schema.span = world.span;
  for (const BodyColumn& column : offered) schema.columns.push_back(column.label);

  FrameSpec spec{read_output_spec(reader, output, schema, usual_count), {}, {0}};
  spec.table.omits_repeats = true;
  if (std::ranges::any_of(spec.table.columns, [&](std::size_t k) { return offered[k].reading.is_of_each_body(); })) {
    put_id_second(spec.table);
    spec.ids = read_ids(reader, output["bodies"], world);
  } else if (output["bodies"]) {
    output["bodies"].fail("would be ignored, because no column is one that each body has; remove it, or add x");
  }
  for (const std::size_t column : spec.table.columns) spec.readings.push_back(offered[column].reading);
  for (std::size_t k = 0; k < spec.readings.size(); ++k) {
    if (spec.readings[k].kind == BodyReading::Kind::group)
      spec.table.headings[k].labels = names_of(world.initial_bodies->groups);
    if (spec.readings[k].kind == BodyReading::Kind::id && !world.draws_masses())
      spec.table.headings[k].mass_of = [&world](std::size_t id) { return world.bodies[id].mass; };
  }
  mark_extents(spec, world.box);
  read_row_times(output, world, has_fixed_steps, spec);
  return spec;
}

std::span<double> BodyFrameReader::read(const StateView& at, std::size_t row) {
  if (row == 0) {
    // A scheduled time may be a rounding outside the segment that it belongs to.
    const auto [low, high] = std::minmax(motion_.segment().start, motion_.segment().end);
    observables_.look_at(std::clamp(at.time, low, high));
  }
  cells_[0] = at.time;
  const bool has_bodies = shows_bodies(at.time);
  for (std::size_t k = 1; k < cells_.size(); ++k) {
    const BodyReading& reading = spec_.readings[k];
    if (reading.is_of_each_body()) {
      cells_[k] = has_bodies ? observables_.read(reading, spec_.ids[row]) : not_a_number;
      continue;
    }
    if (row == 0) shared_[k] = observables_.read(reading);
    cells_[k] = shared_[k];
  }
  return cells_;
}

}  // namespace simrun::models
