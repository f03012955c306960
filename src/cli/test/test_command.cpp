#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <ranges>

#include "cli/commands.hpp"
#include "cli/interruption.hpp"
#include "cli/test/junit.hpp"
#include "cli/test/run_test.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "output/output_file.hpp"
#include "sim/run_loop.hpp"

namespace simrun::cli {
namespace {

using Verdict = TestOutcome::Verdict;

std::string counted(std::size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::size_t failed_checks(const TestOutcome& outcome) {
  return static_cast<std::size_t>(std::ranges::count(outcome.checks, false, &Check::passed));
}

std::string indented(const std::string& text) {
  std::string lines;
  for (const auto line : std::views::split(text, '\n'))
    lines += "       " + printable(std::string(line.begin(), line.end())) + "\n";
  return lines;
}

std::string remark(const TestOutcome& outcome) {
  if (outcome.verdict == Verdict::error) return "";
  if (outcome.verdict == Verdict::skipped) return " (" + outcome.reason + ")";
  if (outcome.checks.empty()) return " (no checks)";
  const std::string all = counted(outcome.checks.size(), "check");
  return failed_checks(outcome) == 0 ? " (" + all + ")" : fmt::format(" ({} of {})", failed_checks(outcome), all);
}

/// A line for the file, and under it whatever is wrong.
std::string report_of(const TestOutcome& outcome) {
  constexpr std::array labels{"ok", "FAIL", "ERROR", "skip"};
  std::string text = fmt::format("{:<7}{}\n", labels[static_cast<std::size_t>(outcome.verdict)],
                                 printable(outcome.file + remark(outcome)));
  for (const Check& check : outcome.checks) text += check.passed ? "" : indented(check.message);
  for (const Warning& warning : outcome.warnings)
    text += indented("warning (" + warning.code + "): " + warning.message);
  return outcome.verdict == Verdict::skipped ? text : text + indented(outcome.reason);
}

class TestSession {
 public:
  TestSession(const Arguments& arguments, Console& console)
      : arguments_(arguments), console_(console), files_(find_test_files(arguments.files)), outcomes_(files_.size()) {}

  int run() {
    std::optional<OutputFile> junit;
    if (!arguments_.junit_file.empty()) junit.emplace(junit_path());
    catch_interruptions();
    if (arguments_.update_baselines) update_baselines();
    run_tests();
    if (junit) {
      junit->write(junit_xml(outcomes_));
      junit->commit();
    }
    return finalize();
  }

 private:
  std::string junit_path() const {
    const std::string& path = arguments_.junit_file;
    const std::string identity = identity_of(path);
    if (std::ranges::any_of(files_, [&](const TestFile& file) { return identity_of(file.path) == identity; })) {
      throw Error(Error::Kind::invalid_input,
                  "the JUnit report would replace " + quote(path) + ", which is to be tested; choose another name");
    }
    return path;
  }

  /// The lines give way if the XML goes to standard output.
  void say(const std::string& text) const {
    if (arguments_.junit_file != "-") print(text);
  }

  /// All are written before any test runs, since a scenario may be held against the baseline of its base.
  void update_baselines() {
    std::vector<std::string> baselines(files_.size());
    parallel_for(files_.size(), [&](std::size_t i) { baselines[i] = own_baseline(files_[i], arguments_); });
    std::map<std::string, std::vector<std::string>> writers;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (!baselines[i].empty()) writers[identity_of(baselines[i])].push_back(files_[i].path);
    }
    run_concurrently(files_.size(), [&](std::size_t i) {
      if (baselines[i].empty()) return;
      try {
        if (const auto& rivals = writers.at(identity_of(baselines[i])); rivals.size() > 1)
          fail_run(listed(rivals) + " all name it; give each its own, or let the others inherit it through 'extends'");
        if (write_baseline(files_[i], baselines[i], arguments_)) return;
      } catch (const std::exception& error) {
        outcomes_[i] = {files_[i].path, Verdict::error, quote(baselines[i]) + " was not written: " + error.what()};
      }
      baselines[i].clear();
    });
    for (const std::string& baseline : baselines) {
      if (!baseline.empty()) say("wrote  " + printable(baseline) + "\n");
    }
  }

  /// A slow file holds up the lines after it, but not the work.
  void run_tests() {
    std::mutex mutex;
    std::vector<bool> is_done(files_.size());
    std::size_t told = 0;
    run_concurrently(files_.size(), [&](std::size_t i) {
      if (outcomes_[i].verdict != Verdict::error) {
        outcomes_[i] = caught_signal() == 0 ? run_test(files_[i], arguments_)
                                            : TestOutcome{files_[i].path, Verdict::skipped, "interrupted"};
      }
      const std::scoped_lock lock(mutex);
      for (is_done[i] = true; told < files_.size() && is_done[told]; ++told) tell(outcomes_[told]);
    });
  }

  void tell(const TestOutcome& outcome) const {
    const bool is_bad = outcome.verdict == Verdict::failed || outcome.verdict == Verdict::error;
    if (is_bad || !outcome.warnings.empty() || !arguments_.quiet) say(report_of(outcome));
  }

  int finalize() {
    const auto count = [&](Verdict verdict) {
      return static_cast<std::size_t>(std::ranges::count(outcomes_, verdict, &TestOutcome::verdict));
    };
    std::size_t checks = 0;
    std::size_t failed = 0;
    for (const TestOutcome& outcome : outcomes_) {
      checks += outcome.checks.size();
      failed += failed_checks(outcome);
    }
    const bool is_bad = count(Verdict::failed) + count(Verdict::error) > 0;
    if (is_bad || !arguments_.quiet) {
      say(fmt::format("{} passed, {} failed, {}, {} skipped; {} of {} held\n", count(Verdict::passed),
                      count(Verdict::failed), counted(count(Verdict::error), "error"), count(Verdict::skipped),
                      checks - failed, counted(checks, "check")));
    }
    if (caught_signal() != 0) return by_signal + caught_signal();
    if (checks == 0 && !is_bad)
      console_.error("found no checks in " + listed(arguments_.files) +
                     "; give a scenario an 'expect' or a 'baseline'");
    return is_bad || checks == 0 ? check_failed : done;
  }

  const Arguments& arguments_;
  Console& console_;
  std::vector<TestFile> files_;
  std::vector<TestOutcome> outcomes_;
};

}  // namespace

int test_scenarios(const Arguments& arguments, Console& console) { return TestSession(arguments, console).run(); }

}  // namespace simrun::cli
