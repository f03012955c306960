#pragma once

#include <exception>

#include "core/namespaces.hpp"

namespace simrun::core {

/// Unwinds a step that was asked to stop. The loop that drives the run catches it.
struct Stopped : std::exception {};

/// While it lives, `check_for_stop` on this thread asks its predicate, which must outlive it.
class StopCheck {
 public:
  template <class Predicate>
  explicit StopCheck(const Predicate& must_stop)
      : StopCheck(&must_stop,
                  [](const void* predicate) -> bool { return (*static_cast<const Predicate*>(predicate))(); }) {}
  StopCheck(const StopCheck&) = delete;
  StopCheck& operator=(const StopCheck&) = delete;
  ~StopCheck();

  bool must_stop() const { return ask_(predicate_); }

 private:
  StopCheck(const void* predicate, bool (*ask)(const void*));

  const void* predicate_;
  bool (*ask_)(const void*);
  const StopCheck* outer_;
};

/// What `make()` returns. Throws `Stopped` if `must_stop()` holds at a `check_for_stop` meanwhile.
template <class Predicate, class Make>
auto stoppably(const Predicate& must_stop, const Make& make) {
  const StopCheck check(must_stop);
  return make();
}

/// For a loop within one step that has no small bound. Throws `Stopped` if the run is to be interrupted.
void check_for_stop();

}  // namespace simrun::core
