#pragma once

namespace simrun {

/// The whole `simrun` command, with any models that have been registered. Give it the arguments of `main`, and return
/// the exit code that it gives. It writes to the standard streams, and takes over SIGINT, SIGTERM, SIGPIPE and SIGXFSZ.
int run_command_line(int count, const char* const* words);

}  // namespace simrun
