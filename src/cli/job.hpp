#pragma once

#include <functional>
#include <memory>

#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "study/records/journal.hpp"
#include "study/records/shards.hpp"

namespace simrun {

/// Gives what runs a study's members in place of this machine's threads.
using ExecutorMaker = std::function<std::shared_ptr<study::Executor>(const study::Identity&)>;

/// What the command line asks to be run: a scenario, one member of its study, one shard, or the shards put together.
class Job {
 public:
  /// Throws `Error` if the scenario is bad, or the options do not suit it.
  Job(const Arguments& arguments, Console& console);

  const Document& document() const { return document_; }
  const Plan& plan() const { return *plan_; }

  /// Decides where a study's members are run and recorded. `make_executor` may be null.
  void connect(Destinations& out, const ExecutorMaker& make_executor, Console& console);
  /// Writes what only a study gives.
  void write_own_files(const Execution& execution, Destinations& out) const;
  /// Once the output is safe. A study that was interrupted keeps what it needs to resume.
  void tidy_up(const Execution& execution, Console& console) const;

 private:
  void narrow_to(std::uint64_t member, Console& console);
  void refuse_idle_options() const;
  study::Ensemble* ensemble() const { return dynamic_cast<study::Ensemble*>(plan_->model.get()); }
  study::Ensemble& ensemble_for(const std::string& option) const;

  const Arguments& arguments_;
  std::shared_ptr<study::ShardReader> shards_;
  Document document_;
  std::unique_ptr<Plan> plan_;
  std::shared_ptr<study::Journal> journal_;
};

/// The whole program. `simrun-mpi` gives it an executor.
int run_command_line(int count, const char* const* words, const ExecutorMaker& make_executor = nullptr);

int run_scenario(const Arguments& arguments, Console& console, const ExecutorMaker& make_executor);

}  // namespace simrun
