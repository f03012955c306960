#include <algorithm>
#include <array>
#include <mutex>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "observe/figures/column_units.hpp"
#include "ode/loops/loop_integrator.hpp"
#include "sim/graph/graph_model.hpp"
#include "sim/graph/integral_curves.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_lines = 7;
constexpr std::size_t max_figures = 8;

/// Columns that belong on one axis: the elements of an array, or others of one dimension.
struct AxisGroup {
  std::string array;
  std::optional<Dimension> dimension;
  std::vector<std::string> columns{};
  std::size_t rank = 0;
  bool is_whole = false;  ///< its one column is a whole array
};

std::vector<AxisGroup> families_of(const GraphModel& model) {
  std::vector<AxisGroup> families;
  for (std::size_t k = 0; k < model.table.columns.size(); ++k) {
    if (model.table.columns[k] == 0) continue;
    const auto& [name, term] = model.schema.columns[model.table.columns[k]];
    const AxisGroup wanted{.array = array_name(name),
                           .dimension = term.has_units ? term.dimension : std::nullopt,
                           .rank = static_cast<std::size_t>(std::ranges::count(name, '[')),
                           .is_whole = k < model.table.headings.size() && model.table.headings[k].elements};
    auto family = std::ranges::find_if(families, [&](const AxisGroup& each) {
      return each.array == wanted.array &&
             (!each.array.empty() || (each.dimension == wanted.dimension && each.columns.size() < max_lines));
    });
    if (family == families.end() && families.size() == max_figures) continue;
    if (family == families.end()) family = families.insert(family, wanted);
    family->columns.push_back(wanted.is_whole ? wanted.array : name);
  }
  return families;
}

Mark mark_over_time(const GraphModel& model) {
  const System& system = model.system;
  if (system.time_name != "t") return Mark::line_points;
  const bool only_jumps =
      !system.states.empty() && system.events.empty() &&
      std::ranges::all_of(system.states, [](const auto& state) { return state.derivative.is(0) && !state.noise; });
  return only_jumps ? Mark::steps : Mark::line;
}

/// The last values of an array, as rows of its indices and the value.
Dataset last_values(const AxisGroup& family, bool is_grid, const Dataset& results) {
  Dataset rows{.headings = {{"i"}, {"j"}, {.name = family.array, .dimension = family.dimension}}};
  for (std::size_t cell = 0; const ColumnInfo& heading : results.headings) {
    if (heading.elements && heading.elements->array == family.array) {
      rows.cells.reserve(3 * heading.elements->size());
      for (std::size_t k = 0; k < heading.elements->size(); ++k) {
        const Subscripts element = heading.elements->box.at(k);
        rows.cells.insert(rows.cells.end(), {1.0 * element.at[0], 1.0 * element.at[1], results.cells[cell + k]});
      }
      return rows;
    }
    cell += cell_count(heading);
  }
  const std::string prefix = "final." + family.array + "[";
  for (std::size_t k = 0; k < results.headings.size(); ++k) {
    const std::string& name = results.headings[k].name;
    if (!name.starts_with(prefix)) continue;
    const auto index_at = [&](std::size_t start) {
      return parse_number(name.substr(start, name.find(']', start) - start)).value_or(not_a_number);
    };
    rows.cells.insert(rows.cells.end(),
                      {index_at(prefix.size()), is_grid ? index_at(name.rfind('[') + 1) : 0, results.cells[k]});
  }
  return rows;
}

void add_array_figures(const AxisGroup& family, const std::string& time, std::vector<Figure>& figures) {
  const bool is_grid = family.rank == 2;
  Layer last{.x = "i", .y = family.array};
  if (is_grid) last = {.mark = Mark::heat, .x = "j", .y = "i", .value = family.array};
  last.compute = [family, is_grid](const LayerContext& seen) { return last_values(family, is_grid, seen.results); };
  if (is_grid) {
    figures.push_back({.title = family.array + " as it goes",
                       .layers = {{.mark = Mark::field, .columns = family.columns}},
                       .x = {.label = "j"},
                       .y = {.label = "i"},
                       .frame = Frame::equal,
                       .is_only_played = true});
  }
  figures.push_back({.title = family.array + " over the run",
                     .layers = {{.mark = Mark::heat, .x = time, .columns = family.columns}}});
  if (family.rank < 3) figures.push_back({.title = family.array + " at the end", .layers = {last}});
}

void add_time_series(const GraphModel& model, std::vector<Figure>& figures) {
  const std::string& time = model.schema.columns.front().name;
  const Mark mark = mark_over_time(model);
  for (const AxisGroup& family : families_of(model)) {
    if (family.is_whole || family.columns.size() > max_lines) {
      add_array_figures(family, time, figures);
      continue;
    }
    Figure& figure = figures.emplace_back(Figure{.may_split = true});
    for (const std::string& name : family.columns) figure.layers.push_back({.mark = mark, .x = time, .y = name});
    if (model.reports_events && !model.system.events.empty())
      figure.layers.push_back({.mark = Mark::rules, .x = time, .group = "event", .source = source::events});
  }
}

using StatePair = std::array<std::size_t, 2>;

/// True if the rates of two states depend on nothing but those states.
bool is_closed(const System& system, const StatePair& pair) {
  const auto lock = system.graph->lock();
  const Tape tape = system.graph->tape(Exprs{system.states[pair[0]].derivative, system.states[pair[1]].derivative});
  for (std::uint32_t buffer = 0; buffer < buffer_count; ++buffer) {
    for (const std::uint32_t index : variables_read(tape, buffer)) {
      if (buffer != state_buffer || std::ranges::count(pair, index) == 0) return false;
    }
  }
  return true;
}

Dataset vector_field(const System& system, const StatePair& pair, const LayerContext& seen) {
  constexpr int across = 19;
  constexpr int up = 13;
  const auto lock = system.graph->lock();
  const Kernel kernel(in_order(Exprs{system.states[pair[0]].derivative, system.states[pair[1]].derivative}),
                      Backend::interpreter);
  Evaluator rates(kernel, system.graph->parameters());
  Dataset field{.headings = {{"x"}, {"y"}, {"dx"}, {"dy"}}};
  std::vector<double> state(system.states.size());
  for (int i = 0; i < across; ++i) {
    for (int j = 0; j < up; ++j) {
      state[pair[0]] = std::lerp(seen.min.x, seen.max.x, (i + 0.5) / across);
      state[pair[1]] = std::lerp(seen.min.y, seen.max.y, (j + 0.5) / up);
      std::array<double, 2> rate{};
      rates(nullptr, state.data(), nullptr, rate.data());
      field.cells.insert(field.cells.end(), {state[pair[0]], state[pair[1]], rate[0], rate[1]});
    }
  }
  return field;
}

Layer arrows_layer(const System& system, const StatePair& pair) {
  return {.mark = Mark::arrows,
          .x = "x",
          .y = "y",
          .columns = {"dx", "dy"},
          .colour_role = ColourRole::faint,
          .compute = [&system, pair](const LayerContext& seen) { return vector_field(system, pair, seen); },
          .is_backdrop = true};
}

std::vector<Layer> phase_portrait(const GraphModel& model, const std::string& x, const std::string& y,
                                  const std::vector<Point>& starts) {
  const auto& states = model.system.states;
  const auto state_named = [&](const std::string& name) {
    const auto found = std::ranges::find(states, name, &System::State::name);
    if (found == states.end())
      throw TextError(quote(name) + " is not a state, so it has no rate to draw" + suggestion(name, names_of(states)),
                      0);
    return static_cast<std::size_t>(found - states.begin());
  };
  const StatePair pair{state_named(x), state_named(y)};
  if (x == y) throw TextError("a phase plot needs two different states", 0);
  std::vector<Layer> layers;
  if (mark_over_time(model) == Mark::line && is_closed(model.system, pair))
    layers.push_back(arrows_layer(model.system, pair));
  if (!starts.empty()) layers.push_back(integral_curves(model, pair, starts));
  layers.push_back({.x = x, .y = y, .label = starts.empty() ? "" : "the run"});
  return layers;
}

/// The states that are columns, are not elements of an array, and do not merely hold a value.
std::vector<std::size_t> moving_states(const GraphModel& model, Mark mark) {
  std::vector<std::size_t> moving;
  const auto& states = model.system.states;
  for (std::size_t i = 0; i < states.size() && i + 1 < model.schema.columns.size(); ++i) {
    const bool is_held = mark == Mark::line && states[i].derivative.is(0) && !states[i].noise;
    if (!is_held && model.schema.columns[i + 1].name == states[i].name && array_name(states[i].name).empty())
      moving.push_back(i);
  }
  return moving;
}

void add_phase_plot(const GraphModel& model, std::vector<Figure>& figures) {
  const System& system = model.system;
  const Mark mark = mark_over_time(model);
  const std::vector<std::size_t> moving = moving_states(model, mark);
  if (moving.size() < 2) return;
  const auto named = [&](const char* name) {
    return std::ranges::find(moving, name, [&](std::size_t i) { return system.states[i].name; });
  };
  const bool is_path = moving.size() > 3 && named("x") != moving.end() && named("y") != moving.end();
  if (moving.size() > 3 && !is_path) return;
  StatePair pair{moving[0], system.states[moving.back()].name == "z" ? moving.back() : moving[1]};
  if (is_path) pair = {*named("x"), *named("y")};
  const std::string& x = system.states[pair[0]].name;
  const std::string& y = system.states[pair[1]].name;

  Figure figure{.title = is_path ? "Path" : "Phase plot", .frame = is_path ? Frame::equal : Frame::free};
  if (is_path) figure.sprite = Sprite{.x = x, .y = y};
  if (mark == Mark::line && moving.size() == 2 && is_closed(system, pair)) {
    figure.layers.push_back(arrows_layer(system, pair));
  }
  figure.layers.push_back({.mark = mark == Mark::line_points ? Mark::points : Mark::line, .x = x, .y = y});
  const bool logs_all = model.schema.whole_arrays.empty() ? model.logged_before.size() == system.states.size()
                                                          : model.loops->signal_states.empty();
  if (model.reports_events && !system.events.empty() && logs_all && !model.logs_changes) {
    figure.layers.push_back(
        {.mark = Mark::points, .x = x + ".before", .y = y + ".before", .group = "event", .source = source::events});
  }
  figures.push_back(figure);
}

}  // namespace
}  // namespace simrun::plot

namespace simrun::sim {

void GraphModel::declare_figures(plot::FigureSet& figure_set) const {
  for (const OutputVariable& column : schema.columns) figure_set.trace.push_back({column.name});
  for (const OutputVariable& column : drawn_columns)
    figure_set.trace.push_back({.name = column.name, .dimension = column.term.dimension});
  for (const WholeArray& array : schema.whole_arrays)
    figure_set.trace.push_back({.name = array.elements->array, .elements = array.elements});
  plot::add_time_series(*this, figure_set.figures);
  plot::add_phase_plot(*this, figure_set.figures);
  figure_set.phase_portrait = [this](const std::string& x, const std::string& y,
                                     const std::vector<plot::Point>& starts) {
    return plot::phase_portrait(*this, x, y, starts);
  };
  if (own_figures) own_figures(figure_set);
}

}  // namespace simrun::sim
