#include "expr/native.hpp"

namespace simrun {

NativeCode compile_native(const Program& /*program*/) { return {}; }

}  // namespace simrun
