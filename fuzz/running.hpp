#pragma once

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "api/prepared_run.hpp"
#include "api/registry.hpp"
#include "core/parallel.hpp"
#include "sim/run_loop.hpp"
#include "target.hpp"

/// What the fuzzers share that read files and run what they have read.
namespace simrun::fuzz {

/// Holds the files of one input, under the working folder.
class InputFolder {
 public:
  InputFolder() { std::filesystem::create_directory(path_); }
  InputFolder(const InputFolder&) = delete;
  InputFolder& operator=(const InputFolder&) = delete;
  ~InputFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path_of(const std::string& name) const { return path_ + "/" + name; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const {
    std::ofstream(path_of(name), std::ios::binary) << bytes;
    return path_of(name);
  }

 private:
  std::string path_ = "input-" + std::to_string(getpid());
};

/// A scenario or a model can name files, and those outside its folder are none of the fuzzer's business.
inline bool may_name_outside_file(std::string_view text) {
  for (const char* way_out : {"../", "\\/", "\\u002", "\"-\"", "\"-\\\"", "&#", "file:"}) {
    if (text.find(way_out) != std::string_view::npos) return true;
  }
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] == '/' && (text[i - 1] == '"' || text[i - 1] == '\'' || text[i - 1] == 0) && text[i + 1] != '>')
      return true;
  }
  return false;
}

/// Checks what a writer relies on.
class CheckingSink final : public Sink {
 public:
  void begin(const std::vector<ColumnInfo>& headings) override { width_ = headings.size(); }
  void row(std::span<const double> cells) override { require(cells.size() == width_); }
  void end() override {}

 private:
  std::size_t width_ = 0;
};

/// Calls `prepare()` for a `PreparedRun`, and takes its first steps. It asks both to stop after a second, so an input
/// that reaches libFuzzer's timeout is one that Ctrl-C would not have stopped.
template <class Prepare>
void run_briefly(const Prepare& prepare) try {
  constexpr int steps = 40;
  [[maybe_unused]] static const bool has_one_thread = (set_thread_count(1), true);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  const StopRequest is_late = [deadline] { return std::chrono::steady_clock::now() > deadline; };
  const PreparedRun prepared = stoppably(is_late, prepare);
  RunOptions options = prepared.options();
  options.stop = is_late;
  CheckingSink table;
  CheckingSink events;
  Execution execution = stoppably(is_late, [&] { return Execution(prepared.compiled(), {&table, &events}, options); });
  struct FirstSteps {
    bool advance(std::size_t /*batch*/) { return execution.advance(1) && ++taken < steps; }

    Execution& execution;
    int taken = 0;
  } first_steps{execution};
  run_loop(first_steps, is_late);
  if (execution.state() == Execution::State::running) execution.interrupt();
  require(execution.state() != Execution::State::failed || !execution.results().error.empty());
} catch (const Stopped&) {
  return;
}

}  // namespace simrun::fuzz
