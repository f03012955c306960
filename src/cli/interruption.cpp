#include "cli/interruption.hpp"

#include <atomic>
#include <csignal>

namespace simrun::cli {
namespace {

std::atomic<int> caught = 0;

}  // namespace

void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = [](int number) { caught = number; };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

int caught_signal() { return caught; }

}  // namespace simrun::cli
