#include "cli/test/junit.hpp"

#include <fmt/core.h>

#include <set>

#include "scenario/tables/text_file.hpp"

namespace simrun::cli {
namespace {

using Verdict = TestOutcome::Verdict;

/// For an attribute or for text. What XML cannot hold at all becomes a question mark.
std::string escaped(const std::string& bytes) {
  const std::string text = decode_text(" " + bytes).substr(1);
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (text.compare(i, 3, "\uFFFE") == 0 || text.compare(i, 3, "\uFFFF") == 0) {
      result += '?';
      i += 2;
    } else if (std::string_view("<>&\"\n\t").find(c) != std::string_view::npos) {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else {
      result += static_cast<unsigned char>(c) < ' ' ? '?' : c;
    }
  }
  return result;
}

struct SuiteTotals {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  std::size_t skipped = 0;
  double seconds = 0;

  void add(Verdict verdict, double time) {
    ++tests;
    failures += verdict == Verdict::failed ? 1 : 0;
    errors += verdict == Verdict::error ? 1 : 0;
    skipped += verdict == Verdict::skipped ? 1 : 0;
    seconds += time;
  }

  std::string attributes() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", tests, failures, errors, seconds);
  }
};

class JunitWriter {
 public:
  void add_suite(const TestOutcome& outcome) {
    suite_ = {};
    cases_.clear();
    add_case(outcome.file, "run", outcome.reason.empty() ? Verdict::passed : outcome.verdict, outcome.reason,
             outcome.seconds);
    for (const Check& check : outcome.checks)
      add_case(outcome.file, check.name, check.passed ? Verdict::passed : Verdict::failed, check.message, 0);
    std::string warnings;
    for (const Warning& warning : outcome.warnings) warnings += warning.code + ": " + warning.message + "\n";
    if (!warnings.empty()) cases_ += "    <system-err>" + escaped(warnings) + "</system-err>\n";
    suites_ += fmt::format("  <testsuite name=\"{}\" {} skipped=\"{}\">\n{}  </testsuite>\n", escaped(outcome.file),
                           suite_.attributes(), suite_.skipped, cases_);
  }

  std::string text() const {
    return fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"simrun\" {}>\n{}</testsuites>\n",
                       all_.attributes(), suites_);
  }

 private:
  /// Some readers tell cases apart by name alone, so the name has the file in it.
  std::string unique_name(const std::string& file, const std::string& part) {
    const std::string plain = escaped(file) + ": " + escaped(part);
    std::string name = plain;
    for (int copy = 2; !names_.insert(name).second; ++copy) name = fmt::format("{} ({})", plain, copy);
    return name;
  }

  void add_case(const std::string& file, const std::string& part, Verdict verdict, const std::string& message,
                double seconds) {
    suite_.add(verdict, seconds);
    all_.add(verdict, seconds);
    cases_ += fmt::format(R"(    <testcase classname="{0}" name="{1}" file="{0}" time="{2:.3f}")", escaped(file),
                          unique_name(file, part), seconds);
    if (verdict == Verdict::passed) {
      cases_ += "/>\n";
    } else if (verdict == Verdict::skipped) {
      cases_ += fmt::format("><skipped message=\"{}\"/></testcase>\n", escaped(message));
    } else {
      cases_ += fmt::format("><{0} message=\"{1}\">{1}</{0}></testcase>\n",
                            verdict == Verdict::failed ? "failure" : "error", escaped(message));
    }
  }

  std::set<std::string> names_;
  std::string suites_;
  std::string cases_;
  SuiteTotals suite_;
  SuiteTotals all_;
};

}  // namespace

std::string junit_xml(std::span<const TestOutcome> outcomes) {
  JunitWriter writer;
  for (const TestOutcome& outcome : outcomes) writer.add_suite(outcome);
  return writer.text();
}

}  // namespace simrun::cli
