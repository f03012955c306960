#pragma once

#include <string>

#include "scenario/json/document.hpp"

namespace simrun::scenario {

/// A valid scenario as it is written, but with absolute names for its files, so that it can be saved anywhere.
std::string portable_text(const Document& document);

}  // namespace simrun::scenario
