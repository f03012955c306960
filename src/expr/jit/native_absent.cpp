#include "expr/jit/native.hpp"

namespace simrun::expr {

NativeCode compile_native(const Program& /*program*/, const BatchLayout* /*lanes*/) { return {}; }

}  // namespace simrun::expr
