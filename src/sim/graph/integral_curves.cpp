#include "sim/graph/integral_curves.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "simrun/error.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_curve_points = 20'000;

/// Keeps two columns of a trace, until they leave a rectangle.
class CurveSink final : public Sink {
 public:
  CurveSink(std::array<std::size_t, 2> columns, Point min, Point max, Dataset& curves)
      : columns_(columns), min_(min), max_(max), curves_(curves) {}

  void begin(const std::vector<ColumnInfo>& /*headings*/) override {}
  void end() override {}
  void row(std::span<const double> cells) override {
    const Point point{cells[columns_[0]], cells[columns_[1]]};
    const bool is_inside = point.x >= min_.x && point.x <= max_.x && point.y >= min_.y && point.y <= max_.y;
    is_over = is_over || !is_inside || ++count_ > max_curve_points;
    if (!is_over) curves_.cells.insert(curves_.cells.end(), {point.x, point.y});
  }

  bool is_over = false;

 private:
  std::array<std::size_t, 2> columns_;
  Point min_;
  Point max_;
  Dataset& curves_;
  std::size_t count_ = 0;
};

/// The graph's parameter that is a state's initial value, and that no equation reads.
std::size_t initial_parameter(const System& system, std::size_t index) {
  const System::State& state = system.states[index];
  const auto lock = system.graph->lock();
  Exprs others;
  for (const System::State& each : system.states) {
    others.push_back(each.derivative);
    if (&each != &state) others.push_back(each.initial);
  }
  if (state.initial.op() != Op::parameter ||
      std::ranges::count(system.graph->tape(others).originals, state.initial) > 0)
    throw TextError("'starts' replace the initial value of " + quote(state.name) +
                        ", so that must be a number, or a parameter that nothing else uses",
                    0);
  return state.initial.node().tag;
}

/// The frame and the starts, with half as much again on each side. A curve that runs away ends there.
std::pair<Point, Point> curve_bounds(const LayerContext& seen, const std::vector<Point>& starts) {
  Point min = seen.min;
  Point max = seen.max;
  for (const Point& start : starts) {
    min = {std::min(min.x, start.x), std::min(min.y, start.y)};
    max = {std::max(max.x, start.x), std::max(max.y, start.y)};
  }
  return {min - 0.5 * (max - min), max + 0.5 * (max - min)};
}

}  // namespace

Layer integral_curves(const GraphModel& model, const std::array<std::size_t, 2>& states,
                      const std::vector<Point>& starts) {
  const std::array slots{initial_parameter(model.system, states[0]), initial_parameter(model.system, states[1])};
  const auto column_of = [&](std::size_t state) {
    const auto& columns = model.schema.columns;
    return static_cast<std::size_t>(std::ranges::find(columns, model.system.states[state].name, &OutputVariable::name) -
                                    columns.begin());
  };
  const std::array columns{column_of(states[0]), column_of(states[1])};
  const auto compute = [&model, slots, columns, starts](const LayerContext& seen) {
    const auto [min, max] = curve_bounds(seen, starts);
    std::vector<double> parameters(model.system.graph->parameters().begin(), model.system.graph->parameters().end());
    Dataset curves{.headings = {{model.schema.columns[columns[0]].name}, {model.schema.columns[columns[1]].name}}};
    for (const Point& start : starts) {
      parameters[slots[0]] = start.x;
      parameters[slots[1]] = start.y;
      CurveSink sink(columns, min, max, curves);
      RunResults report;
      try {
        const std::unique_ptr<Run> run = model.start({{}, parameters, {.trace = &sink}, report});
        while (!sink.is_over && run->advance(16)) {
        }
        run->finish(false);
      } catch (const Error& error) {
        // A curve is drawn as far as its run went.
        if (error.kind() != Error::Kind::failed) throw;
      }
      curves.cells.insert(curves.cells.end(), 2, not_a_number);
    }
    return curves;
  };
  return {.x = model.schema.columns[columns[0]].name,
          .y = model.schema.columns[columns[1]].name,
          .label = "from other starts",
          .compute = compute};
}

}  // namespace simrun::plot
