#pragma once

#include <span>

#include "core/namespaces.hpp"

namespace simrun::core {

/// Overwrites with spaces the control characters of UTF-8 text, but for tabs and line feeds, and the two
/// noncharacters that XML forbids.
void blank_control_characters(std::span<char> text);

}  // namespace simrun::core
