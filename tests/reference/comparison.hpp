#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "constraints.hpp"
#include "settling.hpp"
#include "transformations.hpp"

namespace reference {

struct Program {
  std::string path;
  int timeout = 5;  // in seconds of processor time
};

// One run of simrun, and what it is held against.
struct Trial {
  Scenario scenario;  // before the transformation
  Json integrator;
  Transformation transformation;
  Accuracy accuracy;
  bool is_implicit = false;

  Json to_run() const {
    return is_implicit ? to_implicit_json(scenario, integrator) : transformation.written(scenario, integrator);
  }
};

struct Disagreement {
  // A wrong result with exit 0 and no warning; a warning, whatever the results; no result.
  enum class Kind : std::uint8_t { wrong, warned, failed };

  Kind kind;
  std::string detail;

  const char* kind_name() const;
};

// The reference's results, as the transformed scenario should give them.
Results transformed(Results results, const Transformation& transformation);

std::optional<Disagreement> compare(const Program& simrun, const Trial& trial, const Results& expected);

}  // namespace reference
