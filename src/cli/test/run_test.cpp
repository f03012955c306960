#include "cli/test/run_test.hpp"

#include <chrono>
#include <filesystem>
#include <mutex>
#include <new>
#include <shared_mutex>

#include "api/registry.hpp"
#include "api/verify/verification.hpp"
#include "cli/interruption.hpp"
#include "core/text.hpp"
#include "output/tables/table_writer.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::cli {
namespace {

using Verdict = TestOutcome::Verdict;

/// The rows are still worked out, so that a test fails wherever a plain run would.
class Discard final : public Sink {
 public:
  /// Null until the run is made. Its last rows are written after it has ended, and are not interrupted.
  const Execution* execution = nullptr;

  void begin(const std::vector<ColumnInfo>& /*headings*/) override {}
  void row(std::span<const double> /*cells*/) override {
    // One step can give any number of rows.
    if (++count_ % 1024 == 0 && execution != nullptr && execution->state() == Execution::State::running)
      check_for_stop();
  }
  void end() override {}

 private:
  std::size_t count_ = 0;
};

/// The time that one scenario may take.
class Deadline {
 public:
  explicit Deadline(double seconds) : max_seconds_(seconds > 0 ? seconds : infinity) {}

  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  bool must_stop() const { return caught_signal() != 0 || seconds() > max_seconds_; }
  RunOptions run_options() const {
    return {.stop = [this] { return must_stop(); }};
  }
  [[noreturn]] void give_up() const {
    fail_run(caught_signal() != 0 ? "interrupted"
                                  : "not done within the --timeout of " + rounded_text(max_seconds_) + " s");
  }

  /// What `make()` returns. Throws unless it is made in time.
  template <class Make>
  auto in_time(const Make& make) const {
    try {
      return stoppably([this] { return must_stop(); }, make);
    } catch (const Stopped&) {
      give_up();
    }
  }

  /// Throws unless the run ends in time and without failing.
  void complete(Execution& execution) const {
    run_to_end(execution, [this] { return must_stop(); });
    if (execution.state() == Execution::State::interrupted) give_up();
    if (execution.state() == Execution::State::failed) fail_run(execution.results().error);
  }

 private:
  double max_seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// A study takes all the threads. Under a timeout it therefore runs alone, and no test's clock runs while it waits.
class Turn {
 public:
  Turn(const Document& document, const Arguments& arguments) {
    static std::shared_mutex threads;
    if (arguments.timeout == 0) return;
    if (document.root.find("study") != nullptr) {
      alone_ = std::unique_lock(threads);
    } else {
      shared_ = std::shared_lock(threads);
    }
  }

 private:
  std::unique_lock<std::shared_mutex> alone_;
  std::shared_lock<std::shared_mutex> shared_;
};

void run_and_check(const Arguments& arguments, Deadline& deadline, TestOutcome& outcome) {
  const Document document = load_with_overrides(outcome.file, arguments);
  const Turn turn(document, arguments);
  deadline = Deadline(arguments.timeout);
  const CompiledScenario compiled =
      deadline.in_time([&] { return CompiledScenario(document, registry(), nullptr, ArrayOutput::whole); });
  Discard table;
  Discard events;
  Execution execution =
      deadline.in_time([&] { return Execution(compiled, {&table, &events}, deadline.run_options()); });
  table.execution = &execution;
  deadline.complete(execution);
  outcome.checks = execution.results().checks;
  outcome.warnings = execution.results().warnings;
  if (arguments.verify) {
    const Verification found = verify(document, registry(), execution, [&] { return deadline.must_stop(); });
    if (!found.was_made && deadline.must_stop()) deadline.give_up();
    outcome.warnings.insert(outcome.warnings.end(), found.warnings.begin(), found.warnings.end());
  }
  if (arguments.strict && !outcome.warnings.empty()) outcome.reason = "a warning fails it under --strict";
  outcome.verdict = execution.results().checks_passed() && outcome.reason.empty() ? Verdict::passed : Verdict::failed;
}

}  // namespace

TestOutcome run_test(const TestFile& file, const Arguments& arguments) {
  if (!file.is_scenario) return {file.path, Verdict::skipped, "not a scenario"};
  TestOutcome outcome{file.path, Verdict::error};
  Deadline deadline(arguments.timeout);
  try {
    run_and_check(arguments, deadline, outcome);
  } catch (const InputError& error) {
    outcome.reason = error.what();
    if (!file.extended_by.empty()) outcome = {file.path, Verdict::skipped, "only a base, for " + file.extended_by};
  } catch (const std::bad_alloc&) {
    outcome.reason = "out of memory";
  } catch (const std::exception& error) {
    outcome.reason = error.what();
  }
  outcome.seconds = deadline.seconds();
  return outcome;
}

std::string own_baseline(const TestFile& file, const Arguments& arguments) {
  try {
    if (!file.is_scenario) return "";
    const Document document = load_with_overrides(file.path, arguments);
    const ConfigNode baseline = ConfigNode(document.root, registry().schema)["baseline"];
    if (!baseline) return "";
    const ConfigNode name = baseline["file"];
    if (!name) return "";
    const bool is_inherited = name.location().line > 0 && *name.location().file != file.path;
    return is_inherited ? "" : path_relative_to(name.location(), name.text());
  } catch (const InputError&) {
    return "";
  }
}

bool write_baseline(const TestFile& file, const std::string& baseline, const Arguments& arguments) try {
  Document document = load_with_overrides(file.path, arguments);
  document.root.erase("baseline");
  const CompiledScenario compiled(document, registry());
  const TableFormat& format = table_format("", baseline);
  if (baseline == "-" || (format.name != "csv" && format.name != "tsv"))
    fail_run("a baseline is a .csv or .tsv file, but this is named " + quote(baseline));
  for (const std::string& input : compiled.input_files) {
    if (identity_of(input) == identity_of(baseline))
      fail_run("the baseline would replace " + quote(input) + ", which the run reads; choose another name");
  }
  std::error_code reported_on_opening;
  std::filesystem::create_directories(std::filesystem::path(baseline).parent_path(), reported_on_opening);
  OutputFile out(baseline);
  const std::unique_ptr<Sink> table = format.make(out);
  const Turn turn(document, arguments);
  const Deadline deadline(arguments.timeout);
  Execution execution(compiled, {table.get(), nullptr}, deadline.run_options());
  out.on_flush = [&] {
    if (execution.state() == Execution::State::running) check_for_stop();
  };
  deadline.complete(execution);
  out.commit();
  return true;
} catch (const InputError&) {
  return false;
}

}  // namespace simrun::cli
