#pragma once

#include <memory>

#include "cli/arguments.hpp"
#include "output/output_file.hpp"
#include "run/plan.hpp"

namespace simrun {

/// The open outputs of a run. The command line overrides the scenario's `output`.
struct Destinations {
  /// Refuses two outputs in one place, and an output that would replace an input.
  Destinations(const Arguments& arguments, const Plan& plan);

  Sinks sinks() const { return {table.get(), events.get()}; }
  /// Those that are open.
  std::vector<OutputFile*> files() const;

  std::unique_ptr<OutputFile> table_file;
  std::unique_ptr<OutputFile> summary_file;
  std::unique_ptr<OutputFile> events_file;
  std::unique_ptr<Sink> table;
  std::unique_ptr<Sink> events;
  bool streams_to_terminal = false;
};

}  // namespace simrun
