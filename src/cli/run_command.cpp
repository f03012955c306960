#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "api/registry.hpp"
#include "api/verify/verification_summary.hpp"
#include "cli/commands.hpp"
#include "cli/interruption.hpp"
#include "cli/output_files.hpp"
#include "cli/run_request.hpp"
#include "core/text.hpp"
#include "expr/eval/kernel.hpp"
#include "output/summary.hpp"
#include "sim/run_loop.hpp"

namespace simrun::cli {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Drives a run in batches of a few milliseconds, and between them looks after signals, warnings and progress.
class Driver {
 public:
  Driver(Execution& execution, OutputFiles& out, Console& console, bool has_checks)
      : execution_(execution), out_(out), console_(console), has_checks_(has_checks) {}

  void run() {
    // One step can write any number of rows, so the writers check too.
    for (OutputFile* file : out_.files()) {
      file->on_flush = [this] {
        if (execution_.state() == Execution::State::running && must_stop()) throw Stopped();
      };
    }
    run_loop(execution_, [this] {
      report();
      return must_stop();
    });
    for (OutputFile* file : out_.files()) file->on_flush = nullptr;
    execution_.interrupt();
    console_.clear_progress();
  }

  void tell_warnings() {
    for (; warnings_told_ < execution_.warnings().size(); ++warnings_told_)
      console_.warning(execution_.warnings()[warnings_told_]);
  }

 private:
  /// After `| head`, the run goes on only if something else still depends on it.
  bool must_stop() const {
    const bool unwanted = !has_checks_ && !out_.shard_file && !out_.best_file &&
                          std::ranges::all_of(out_.files(), &OutputFile::reader_has_left);
    return caught_signal() != 0 || unwanted;
  }

  void report() {
    const double seconds = clock_.seconds();
    if (seconds < next_report_) return;
    next_report_ = seconds + 0.1;
    console_.clear_progress();
    for (OutputFile* file : out_.files()) file->flush();
    tell_warnings();
    const OutputSchema& schema = execution_.compiled().model->output_schema();
    const TimeSpan& span = schema.span;
    const double time = execution_.run().time();
    if (seconds >= 1 && !out_.streams_to_terminal)
      console_.show_progress(execution_.run().progress().value_or((time - span.start) / (span.stop - span.start)),
                             schema.columns.front().name + " = " + rounded_text(time, 4), seconds);
  }

  Execution& execution_;
  OutputFiles& out_;
  Console& console_;
  bool has_checks_;
  Stopwatch clock_;
  double next_report_ = 0.1;
  std::size_t warnings_told_ = 0;
};

bool generates_machine_code() {
  Graph graph;
  const Assignment copy{0, graph.variable(0, 0)};
  return Kernel({&copy, 1}).is_native();
}

int exit_code(const Execution& execution, bool strict, const OutputFiles& out) {
  if (caught_signal() != 0) return by_signal + caught_signal();
  if (execution.state() == Execution::State::interrupted) return done;
  if (execution.state() == Execution::State::failed) return run_failed;
  const bool has_warnings = !execution.warnings().empty() || !out.warnings.empty();
  return !execution.results().checks_passed() || (strict && has_warnings) ? check_failed : done;
}

}  // namespace

int run_scenario(const Arguments& arguments, Console& console, Communicator* ranks) {
  const Stopwatch clock;
  RunRequest job(arguments, console);
  const Document& document = job.document();
  const CompiledScenario& compiled = job.compiled();
  const double reading_time = clock.seconds();
  catch_interruptions();
  // mpirun makes standard output look like a terminal, wherever it goes.
  OutputFiles out(arguments, compiled, ranks == nullptr);
  for (const Warning& warning : out.warnings) console.warning(warning);
  if (out.throttle) out.throttle->is_cut_short = [] { return caught_signal() != 0; };
  job.connect(out, ranks, console);
  RunOptions options = job.options();
  options.returns_on_timeout = true;
  Execution execution =
      stoppably([] { return caught_signal() != 0; }, [&] { return Execution(compiled, out.sinks(), options); });
  Driver driver(execution, out, console, document.root.find("expect") != nullptr || compiled.baseline);
  driver.run();

  std::optional<Verification> verified;
  if (arguments.verify && execution.state() == Execution::State::complete) {
    verified = verify(document, registry(), execution, [] { return caught_signal() != 0; });
    for (const Warning& warning : verified->warnings) execution.add_warning(warning);
  }
  if (out.summary_file) {
    write_summary(execution, verified ? verification_json(*verified) : Json(),
                  [&](std::string_view text) { out.summary_file->write(text); });
  }
  out.write_pictures(execution, document.root);
  // All are written out before any replaces an old file, so that a full disk leaves the old set whole.
  for (OutputFile* file : out.files()) file->flush();
  for (OutputFile* file : out.files()) file->commit();
  job.write_own_files(execution, out);
  job.tidy_up(execution, console);

  const Stats& stats = execution.stats();
  if (std::ranges::none_of(out.files(), &OutputFile::reader_has_left)) console.info(readable_summary(execution));
  if (verified) console.info(readable_verification(*verified));
  console.detail(fmt::format(
      "{} steps, {} rejected, {} evaluations, {} Jacobians; {:.3f} ms to read, {:.3f} ms to compile and run",
      stats.steps, stats.rejected, stats.evaluations, stats.jacobians, 1e3 * reading_time,
      1e3 * (clock.seconds() - reading_time)));
  if (arguments.verbose)
    console.detail(generates_machine_code() ? "back end: machine code" : "back end: the interpreter");
  if (stats.lane_steps > 0) {
    console.detail(fmt::format("lanes: used for {} of {} steps", stats.lane_steps, stats.steps));
  } else if (!stats.lane_obstacle.empty()) {
    console.detail(fmt::format("lanes: not used, because {}", stats.lane_obstacle));
  }
  driver.tell_warnings();
  for (const Check& check : execution.results().checks) {
    if (!check.passed) console.failed_check(check);
  }
  if (!execution.results().error.empty()) console.error(execution.results().error);
  return exit_code(execution, arguments.strict, out);
}

}  // namespace simrun::cli
