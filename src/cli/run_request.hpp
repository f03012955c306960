#pragma once

#include <string>

#include "api/prepared_run.hpp"
#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "cli/output_files.hpp"

namespace simrun::cli {

/// What the command line asks to be run: a scenario, one member of its study, one shard, or the shards put together.
class RunRequest {
 public:
  /// Throws `Error` if the scenario is bad, or the options do not suit it.
  RunRequest(const Arguments& arguments, Console& console);

  const Document& document() const { return run_.document(); }
  const CompiledScenario& compiled() const { return run_.compiled(); }
  const RunOptions& options() const { return run_.options(); }

  /// Decides where a study's members are run and recorded. `ranks` may be null.
  void connect(OutputFiles& out, Communicator* ranks, Console& console);
  /// Writes what only a study gives.
  void write_own_files(const Execution& execution, OutputFiles& out) const;
  /// Once the output is safe. A study that was interrupted keeps what it needs to resume.
  void tidy_up(const Execution& execution, Console& console) const;

 private:
  void narrow_to(std::uint64_t member, Console& console);
  void refuse_idle_options() const;
  void require_ensemble(const std::string& option) const;

  const Arguments& arguments_;
  PreparedRun run_;
};

/// As `run_command_line`. `ranks` share a study's members, unless it is null.
int run_program(int count, const char* const* words, Communicator* ranks);

int run_scenario(const Arguments& arguments, Console& console, Communicator* ranks);

}  // namespace simrun::cli
