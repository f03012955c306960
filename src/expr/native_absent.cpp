#include "expr/native.hpp"

namespace simrun {

NativeCode compile_native(const Program& /*program*/, const LaneLayout* /*lanes*/) { return {}; }

}  // namespace simrun
