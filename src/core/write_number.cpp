// Most of a long table's time goes here, so fmt is compiled into this file with its full table of powers of ten. It has
// a namespace of its own, since any other fmt in the program has the short table.
#define FMT_HEADER_ONLY 1
#define FMT_USE_FULL_CACHE_DRAGONBOX 1
#define FMT_BEGIN_NAMESPACE \
  namespace fmt {           \
  inline namespace for_simrun_tables {
#define FMT_END_NAMESPACE \
  }                       \
  }

#include <fmt/compile.h>

#include "core/text.hpp"

namespace simrun::core {

[[gnu::flatten]] char* write_number(char* out, double value) {
  // fmt's Dragonbox is faster than std::to_chars, and keeps 100000 and 0.0001 out of the exponent form.
  return fmt::format_to(out, FMT_COMPILE("{}"), value + 0.0);
}

}  // namespace simrun::core
