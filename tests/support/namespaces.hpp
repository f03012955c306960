#pragma once

#include "core/namespaces.hpp"

namespace simrun::tests {
using namespace cli;
using namespace models;
}  // namespace simrun::tests
