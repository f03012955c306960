#pragma once

#include <string>
#include <vector>

#include "sim/model.hpp"

namespace simrun::models {

/// The column that holds the value of the equation, where there is only one.
constexpr const char* equation_column = "value of the equation";

/// The residual at each iteration, and the iterates: on the curve if there is one unknown, and in the plane if two.
void draw_iterates(const std::vector<std::string>& unknowns, const Exprs& equations, plot::FigureSet& figure_set);

}  // namespace simrun::models
