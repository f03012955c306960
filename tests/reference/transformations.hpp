#pragma once

#include <cstdint>
#include <string>

#include "random.hpp"
#include "scenario.hpp"

namespace reference {

// A rewriting of a scenario that must not change its answer.
struct Transformation {
  enum class Kind : std::uint8_t {
    none,
    swap_arguments,
    respell,
    reorder_states,
    shift_time,
    change_units,
    with_functions,
    with_tables,
    as_sweep,
    as_part,
    as_loops
  };

  Kind kind = Kind::none;
  int spelling = 0;
  double shift = 0;      // added to each time
  double scale = 1;      // multiplies each state
  bool unrolls = false;  // ranges are not run as loops

  std::string name() const;
  // Whether the rewritten numbers are exact, as they must be to keep an exact tie.
  bool is_exact(const Scenario& scenario) const;
  bool writes_loops(const Scenario& scenario) const {
    return !unrolls && (kind == Kind::as_loops || scenario.cells > 0);
  }
  Scenario apply(Scenario scenario) const;
  Json written(const Scenario& scenario, const Json& integrator) const;

 private:
  Json written_without_noise(const Scenario& scenario, const Json& integrator) const;
};

Transformation draw_transformation(const Scenario& scenario, bool has_exact_ties, Random& random);
// One of those in spellings.hpp.
Transformation draw_spelling(const Scenario& scenario, bool has_exact_ties, Random& random);

}  // namespace reference
