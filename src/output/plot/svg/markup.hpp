#pragma once

#include <string>
#include <string_view>

#include "core/namespaces.hpp"

namespace simrun::plot {

/// Text that XML and HTML show as it is, in an element or in an attribute. What XML forbids becomes a space.
std::string escaped(std::string_view text);

/// Cut to `max_length` characters, with an ellipsis.
std::string shortened(std::string_view text, std::size_t max_length);

}  // namespace simrun::plot
