#pragma once

#include "core/namespaces.hpp"

namespace simrun::cli {

/// From now on, SIGINT and SIGTERM are only noted. A second signal ends the process in the usual way.
void catch_interruptions();

/// The signal's number, or 0. Any thread may ask.
int caught_signal();

}  // namespace simrun::cli
