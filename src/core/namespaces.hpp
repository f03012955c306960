#pragma once

/// `simrun` itself holds only the public API. Each module has a namespace, and sees the names of those below it.
// clang-format off
namespace simrun {
namespace core {}
namespace expr { using namespace core; }
namespace linalg { using namespace expr; }
namespace ode { using namespace linalg; }
namespace scenario { using namespace ode; }
namespace observe { using namespace scenario; }
namespace sim { using namespace observe; }
namespace models { using namespace sim; }
namespace study { using namespace sim; }
namespace output { using namespace sim; }
namespace plot { using namespace output; }  // figures, from their declaration in observe/ to their drawing in output/
namespace api { using namespace output; }
namespace cli { using namespace api; }
}  // namespace simrun
// clang-format on
