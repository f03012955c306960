#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "simrun/error.hpp"

namespace simrun {

/// A place in a user's file. `line` counts from 1, and is 0 where there are no lines, as in `--set`.
struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;
};

/// One thing wrong with the input.
struct Fault {
  Location location{};
  std::string path{};
  std::string message{};
  std::string excerpt{};  ///< the expression or line at fault, if there is one
  std::size_t caret = 0;  ///< a byte offset into `excerpt`
};

/// "file:line: path: message", then the excerpt and a caret.
std::string to_string(const Fault& fault);

/// Bad input. One with no faults stands for the consequence of a fault that is already recorded.
class InputError : public Error {
 public:
  explicit InputError(std::vector<Fault> faults = {});
  explicit InputError(Fault fault) : InputError(std::vector<Fault>{std::move(fault)}) {}

  const std::vector<Fault>& faults() const { return faults_; }

 private:
  std::vector<Fault> faults_;
};

/// A fault in a piece of text, thrown by code that does not know where the text came from.
class TextError : public Error {
 public:
  TextError(const std::string& message, std::size_t offset) : Error(Kind::invalid_input, message), offset_(offset) {}

  std::size_t offset() const { return offset_; }

 private:
  std::size_t offset_;
};

/// Gathers independent faults, so that the user hears of them all at once.
class Faults {
 public:
  /// Throws once there are more than anyone would read.
  void add(Fault fault);

  /// Runs `action`, and keeps the faults that it throws. True if it threw none.
  template <class Action>
  bool attempt(const Action& action) {
    try {
      action();
      return true;
    } catch (const InputError& error) {
      for (const Fault& fault : error.faults()) add(fault);
      return false;
    }
  }

  bool empty() const { return faults_.empty(); }
  void throw_if_any() const;

 private:
  std::vector<Fault> faults_;
};

/// Ends a run as failed.
[[noreturn]] void fail_run(const std::string& message);

}  // namespace simrun
