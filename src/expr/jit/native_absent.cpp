#include "expr/eval/loop_kernel.hpp"
#include "expr/jit/native.hpp"

namespace simrun::expr {

NativeCode compile_native(const Program& /*program*/, const BatchLayout* /*lanes*/) { return {}; }

NativeLoop compile_native_loop(const Program& /*program*/, const LoopLayout& /*layout*/, NanOperands /*nan*/) {
  return {};
}

NativeCode compile_paired(const Program& /*program*/) { return {}; }

}  // namespace simrun::expr
