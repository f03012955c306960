#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/namespaces.hpp"
#include "simrun/error.hpp"

namespace simrun::core {

/// A position in a user's file. `line` counts from 1, and is 0 where there are no lines, as in `--set`.
struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;
};

/// One thing wrong with the input.
struct Diagnostic {
  Location location{};
  std::string path{};
  std::string message{};
  std::string excerpt{};  ///< the expression or line at fault, if there is one
  std::size_t caret = 0;  ///< a byte offset into `excerpt`
};

/// "file:line: path: message", then the excerpt and a caret.
std::string to_string(const Diagnostic& diagnostic);

/// Bad input. One with no diagnostics stands for the consequence of an error that is already recorded.
class InputError : public Error {
 public:
  explicit InputError(std::vector<Diagnostic> diagnostics = {});
  explicit InputError(Diagnostic diagnostic) : InputError(std::vector<Diagnostic>{std::move(diagnostic)}) {}

  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::vector<Diagnostic> diagnostics_;
};

/// An error in a piece of text, thrown by code that does not know where the text came from.
class TextError : public Error {
 public:
  TextError(const std::string& message, std::size_t offset) : Error(Kind::invalid_input, message), offset_(offset) {}

  std::size_t offset() const { return offset_; }

 private:
  std::size_t offset_;
};

/// Gathers independent diagnostics, so that the user hears of them all at once.
class DiagnosticList {
 public:
  /// Throws once there are more than anyone would read.
  void add(Diagnostic diagnostic);

  /// Runs `action`, and keeps the diagnostics that it throws. True if it threw none.
  template <class Action>
  bool attempt(const Action& action) {
    try {
      action();
      return true;
    } catch (const InputError& error) {
      for (const Diagnostic& diagnostic : error.diagnostics()) add(diagnostic);
      return false;
    }
  }

  bool empty() const { return diagnostics_.empty(); }
  void throw_if_any() const;

 private:
  std::vector<Diagnostic> diagnostics_;
};

/// Ends a run as failed.
[[noreturn]] void fail_run(const std::string& message);

}  // namespace simrun::core
