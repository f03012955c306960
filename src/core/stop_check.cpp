#include "core/stop_check.hpp"

#include <utility>

namespace simrun::core {
namespace {

thread_local const StopCheck* innermost_check = nullptr;

}  // namespace

StopCheck::StopCheck(const void* predicate, bool (*ask)(const void*))
    : predicate_(predicate), ask_(ask), outer_(std::exchange(innermost_check, this)) {}

StopCheck::~StopCheck() { innermost_check = outer_; }

void check_for_stop() {
  if (innermost_check != nullptr && innermost_check->must_stop()) throw Stopped();
}

}  // namespace simrun::core
