#pragma once

#include "core/namespaces.hpp"

namespace simrun::cli {

/// From now on, SIGINT, SIGTERM and SIGHUP are only noted. A second Ctrl-C ends the process, and abandons its output.
void catch_interruptions();

/// The signal's number, or 0. Any thread may ask.
int caught_signal();

/// Lets the signal take its usual course at last. A shell's loop stops for that, and not for an exit code.
void end_by_caught_signal();

}  // namespace simrun::cli
