#pragma once

#include "expr/graph/op.hpp"

namespace simrun::expr {

using AnyFunction = void (*)();

/// What generated code calls for an operation on four lanes. It takes and gives AVX registers, after the table if the
/// operation has one.
AnyFunction lane_function(Op op);

}  // namespace simrun::expr
