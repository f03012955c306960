#include "cli/arguments.hpp"
#include "cli/interruption.hpp"
#include "simrun/command_line.hpp"

int main(int argc, char** argv) {
  const int code = simrun::run_command_line(argc, argv);
  if (code > simrun::cli::by_signal) simrun::cli::end_by_caught_signal();
  return code;
}
