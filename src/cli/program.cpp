#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <new>

#include "cli/commands.hpp"
#include "cli/interruption.hpp"
#include "cli/run_request.hpp"
#include "core/parallel.hpp"
#include "core/stop_check.hpp"
#include "simrun/command_line.hpp"

namespace simrun::cli {
namespace {

/// Otherwise the next file that is opened would take the number of a closed stream, and receive what is meant for it.
/// Each is opened the wrong way round, so that using it still fails.
void hold_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int dispatch(const Arguments& arguments, Console& console, Communicator* ranks) {
  console.set_verbosity(arguments.quiet, arguments.verbose);
  if (arguments.threads > 0) set_thread_count(arguments.threads);
  if (arguments.command == Arguments::Command::run || arguments.command == Arguments::Command::merge)
    return run_scenario(arguments, console, ranks);
  if (arguments.command == Arguments::Command::check) return check_scenarios(arguments, console);
  if (arguments.command == Arguments::Command::test) return test_scenarios(arguments, console);
  print(reference_text(arguments));
  return done;
}

}  // namespace

int run_program(int count, const char* const* words, Communicator* ranks) {
  // A closed pipe and a file at its size limit are then errors of `write`, which are handled where they occur.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  hold_closed_streams();
  Console console;
  try {
    return dispatch(parse_arguments(count, words), console, ranks);
  } catch (const InputError& error) {
    console.error(error);
    return bad_input;
  } catch (const Error& error) {
    console.error(error);
    if (error.kind() == Error::Kind::output) return cannot_write;
    return error.kind() == Error::Kind::failed ? run_failed : bad_input;
  } catch (const Stopped&) {
    return by_signal + caught_signal();
  } catch (const std::bad_alloc&) {
    console.error("out of memory");
    return run_failed;
  }
}

}  // namespace simrun::cli

int simrun::run_command_line(int count, const char* const* words) { return cli::run_program(count, words, nullptr); }
