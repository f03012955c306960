#pragma once

#include "expr/op.hpp"

namespace simrun {

using AnyFunction = void (*)();

/// What generated code calls for an operation on four lanes. It takes and gives AVX registers, after the table if the
/// operation has one.
AnyFunction lane_function(Op op);

}  // namespace simrun
