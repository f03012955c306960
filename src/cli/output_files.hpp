#pragma once

#include <memory>

#include "cli/arguments.hpp"
#include "cli/real_time_throttle.hpp"
#include "output/output_file.hpp"
#include "output/plot/recorder.hpp"
#include "sim/execution.hpp"

namespace simrun::cli {

/// The open outputs of a run. The command line overrides the scenario's `output`.
struct OutputFiles {
  /// Refuses two outputs in one place, and an output that would replace an input.
  /// With `may_shorten`, a terminal is shown only the ends of a long table.
  OutputFiles(const Arguments& arguments, const CompiledScenario& compiled, bool may_shorten);

  Sinks sinks() const {
    Sinks all = recorder ? recorder->sinks() : Sinks{table.get(), events.get()};
    all.customers = customers.get();
    return all;
  }
  /// Those that are open.
  std::vector<OutputFile*> files() const;
  /// The plot and the report, whichever were asked for, of a run that has ended.
  void write_pictures(const Execution& execution, const Json& scenario) const;

  std::unique_ptr<OutputFile> table_file;
  std::unique_ptr<OutputFile> summary_file;
  std::unique_ptr<OutputFile> events_file;
  std::unique_ptr<OutputFile> customers_file;
  std::unique_ptr<OutputFile> plot_file;
  std::unique_ptr<OutputFile> report_file;
  /// These two are not among `files`: a study writes them, and they are kept only if they are whole.
  std::unique_ptr<OutputFile> shard_file;
  std::unique_ptr<OutputFile> best_file;
  std::unique_ptr<RealTimeThrottle> throttle;
  std::unique_ptr<Sink> table;
  std::unique_ptr<Sink> events;
  std::unique_ptr<Sink> customers;
  std::unique_ptr<plot::Recorder> recorder;
  bool streams_to_terminal = false;
  std::vector<Warning> warnings;

 private:
  void open_table(const Arguments& arguments, const std::string& path, bool shows_all);
  void check_format(const std::string& path);
  void open_customers(const Arguments& arguments);
};

}  // namespace simrun::cli
