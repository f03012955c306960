#pragma once

#include <string>

#include "scenario/build_context.hpp"

namespace simrun::plot {

/// A colour as SVG and a canvas both take it: one of CSS's names, #rgb or #rrggbb. Throws `InputError` for other text.
std::string read_colour(const ConfigNode& entry);

}  // namespace simrun::plot
