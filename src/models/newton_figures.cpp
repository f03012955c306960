#include "models/newton_figures.hpp"

#include <algorithm>
#include <cmath>

#include "expr/eval/kernel.hpp"
#include "observe/figures/figure.hpp"

namespace simrun::models {
namespace {

using plot::ColourRole;
using plot::LayerContext;
using plot::Mark;

/// It reaches a little beyond the iterates, and is cut off where it would dwarf them, as at a pole.
Dataset curve_of(Expr equation, const LayerContext& seen) {
  constexpr int pieces = 400;
  const auto lock = equation.graph().lock();
  const Kernel kernel(in_order({&equation, 1}), Backend::interpreter);
  Evaluator evaluate(kernel, equation.graph().parameters());
  const double tallest = 3 * std::max(std::abs(seen.min.y), std::abs(seen.max.y));
  Dataset curve{.headings = {{"x"}, {"f"}}};
  for (int i = 0; i <= pieces; ++i) {
    const double x = std::lerp(seen.min.x, seen.max.x, 1.2 * i / pieces - 0.1);
    double value = 0;
    evaluate(nullptr, &x, nullptr, &value);
    curve.cells.insert(curve.cells.end(), {x, std::abs(value) <= tallest ? value : not_a_number});
  }
  return curve;
}

/// From each iterate down to the axis at the next, and up to the curve there.
Dataset steps_between(const LayerContext& seen) {
  Dataset steps{.headings = {{"x"}, {"f"}}};
  for (const plot::Point& point : seen.points) steps.cells.insert(steps.cells.end(), {point.x, 0, point.x, point.y});
  return steps;
}

}  // namespace

void draw_iterates(const std::vector<std::string>& unknowns, const Exprs& equations, plot::FigureSet& figure_set) {
  const std::string& x = unknowns.front();
  if (unknowns.size() == 1) {
    const auto curve = [equation = equations.front()](const LayerContext& seen) { return curve_of(equation, seen); };
    figure_set.datasets.push_back({"zero", {{"f"}}, {0}});
    figure_set.figures = {
        {.title = "Iterates on the curve",
         .layers = {{.mark = Mark::points, .x = x, .y = equation_column, .label = "iterates"},
                    {.x = "x", .y = "f", .colour_role = ColourRole::same, .dashed = true, .compute = steps_between},
                    {.x = "x", .y = "f", .label = "equation", .colour_role = ColourRole::strong, .compute = curve},
                    {.mark = Mark::rules, .y = "f", .colour_role = ColourRole::faint, .source = "zero"}}}};
  } else if (unknowns.size() == 2) {
    figure_set.figures = {{.title = "Iterates", .layers = {{.mark = Mark::line_points, .x = x, .y = unknowns.back()}}}};
  } else {
    figure_set.figures = {plot::lines(
        "Iterates", "n", {unknowns.begin(), unknowns.begin() + std::min<std::ptrdiff_t>(std::ssize(unknowns), 7)})};
  }
  figure_set.figures.push_back(
      {.title = "Convergence", .layers = {{.mark = Mark::line_points, .x = "n", .y = "residual"}}, .y = {.log = true}});
}

}  // namespace simrun::models
