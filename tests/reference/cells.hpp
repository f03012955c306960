#pragma once

#include "scenario.hpp"

namespace reference {

// The cell whose states the measures read.
inline int observed_cell(int cells) { return cells / 2; }
// The cell that is `offset` further round the ring.
inline int cell_beside(int cell, int offset, int cells) { return (cell + offset + cells) % cells; }

inline std::string element(const std::string& name, int cell) { return name + "[" + std::to_string(cell) + "]"; }
// An expression as one cell reads it.
Expr in_cell(Expr root, int cell, int cells);

// A ring written out as single states, definitions and events, under the names that simrun gives their results.
Scenario written_out(const Scenario& scenario);

}  // namespace reference
