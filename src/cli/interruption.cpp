#include "cli/interruption.hpp"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "output/output_file.hpp"

namespace simrun::cli {
namespace {

std::atomic<int> caught = 0;
std::atomic<std::int64_t> first_caught_at = 0;

std::int64_t milliseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

void end_by(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void note_signal(int number) {
  // GNU timeout signals the process and then its group. A person is slower than this.
  constexpr std::int64_t shortest_second_press = 100;
  const std::int64_t now = milliseconds_now();
  if (std::int64_t first = 0; first_caught_at.compare_exchange_strong(first, now)) {
    caught = number;
  } else if (number == SIGINT && now - first >= shortest_second_press) {
    remove_unfinished_files();
    end_by(number);
  }
}

}  // namespace

void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = note_signal;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // as nohup leaves it
}

int caught_signal() { return caught; }

void end_by_caught_signal() {
  if (caught != 0) end_by(caught);
}

}  // namespace simrun::cli
