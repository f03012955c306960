#pragma once

#include <fmt/format.h>

#include <string>

#include "support/namespaces.hpp"

namespace simrun::tests {

inline std::string particles(const std::string& model, const std::string& integrator, double stop) {
  return fmt::format(R"({{"model": {{"type": "particles", {}}}, "integrator": {}, "time": {{"stop": {}}}}})", model,
                     integrator, stop);
}

inline std::string fixed_step(const std::string& method, double step) {
  return fmt::format(R"({{"method": "{}", "step": {}}})", method, step);
}

}  // namespace simrun::tests
