#pragma once

#include <memory>
#include <string>

#include "core/diagnostic.hpp"
#include "simrun/results.hpp"

namespace spdlog {
class logger;
}

namespace simrun::cli {

/// Standard error: messages, and a progress bar if it is a terminal.
class Console {
 public:
  Console();

  void set_verbosity(bool quiet, bool verbose);

  void error(const Error& error);
  void error(const InputError& error);
  void error(const std::string& message) { say_error("error", message); }
  void failed_check(const Check& check) { say_error("check failed", check.message); }
  void warning(const Warning& warning);
  void info(const std::string& message);
  void detail(const std::string& message);

  /// `fraction` is from 0 to 1, or NaN if the run has no known end.
  void show_progress(double fraction, const std::string& position, double seconds);
  void clear_progress();

 private:
  void say_error(const std::string& label, const std::string& message);
  std::string painted(const std::string& text, const char* colour) const;

  std::shared_ptr<spdlog::logger> log_;
  bool is_terminal_;
  bool has_colour_;
  bool shows_progress_ = false;
};

}  // namespace simrun::cli
