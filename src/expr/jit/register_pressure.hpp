#pragma once

#include "expr/eval/program.hpp"

namespace simrun::expr {

/// The same program, scheduled to lower the register pressure. An instruction that is the last to read two computed
/// values frees a register, so it runs as soon as it can. A weighted sum of stages then grows as they are computed.
Program with_lower_register_pressure(const Program& program);

}  // namespace simrun::expr
