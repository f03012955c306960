#include "cli/console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/control_characters.hpp"
#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string harmless(std::string text) {
  blank_control_characters(text);
  return text;
}

}  // namespace

Console::Console()
    : log_(std::make_shared<spdlog::logger>("simrun", std::make_shared<spdlog::sinks::stderr_sink_st>())),
      is_terminal_(isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb"),
      has_colour_(is_terminal_ && environment("NO_COLOR").empty()) {
  log_->set_pattern("%v");
}

void Console::set_verbosity(bool quiet, bool verbose) {
  log_->set_level(verbose ? spdlog::level::debug : spdlog::level::info);
  if (quiet) log_->set_level(spdlog::level::warn);
}

std::string Console::painted(const std::string& text, const char* colour) const {
  return has_colour_ ? fmt::format("\x1B[1;{}m{}\x1B[0m", colour, text) : text;
}

void Console::say_error(const std::string& label, const std::string& message) {
  clear_progress();
  log_->error("{} {}", painted(label + ":", "31"), harmless(message));
}

void Console::error(const Error& error) { say_error("error", printable(error.what())); }

void Console::error(const InputError& error) {
  for (const Diagnostic& diagnostic : error.diagnostics()) say_error("error", to_string(diagnostic));
}

void Console::warning(const Warning& warning) {
  clear_progress();
  log_->warn("{} {}", painted("warning (" + warning.code + "):", "33"), printable(warning.message));
}

void Console::info(const std::string& message) {
  clear_progress();
  log_->info("{}", harmless(message));
}

void Console::detail(const std::string& message) {
  clear_progress();
  log_->debug("{}", harmless(message));
}

void Console::show_progress(double fraction, const std::string& position, double seconds) {
  if (!is_terminal_ || !log_->should_log(spdlog::level::info)) return;
  constexpr std::size_t width = 30;
  std::string line = fmt::format("{}, {:.0f} s so far", position, seconds);
  if (fraction > 0 && fraction <= 1) {
    line =
        fmt::format("[{:<{}}] {:3.0f}%  about {} s left", std::string(static_cast<std::size_t>(fraction * width), '#'),
                    width, std::floor(100 * fraction), rounded_text(std::ceil(seconds * (1 - fraction) / fraction), 4));
  }
  // fmt::print would throw once the terminal has hung up.
  std::fputs(fmt::format("\r{:<66}", line).c_str(), stderr);
  shows_progress_ = true;
}

void Console::clear_progress() {
  if (std::exchange(shows_progress_, false)) std::fputs(fmt::format("\r{:66}\r", "").c_str(), stderr);
}

}  // namespace simrun::cli
