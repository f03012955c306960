#include "expr/graph/history_function.hpp"

#include <tbb/concurrent_vector.h>

#include <mutex>
#include <vector>

#include "core/constants.hpp"

namespace simrun::expr {
namespace {

/// The history functions of all runs. Reading takes no lock, since a run reads only its own slots.
class HistoryTable {
 public:
  std::size_t add(HistoryFunction* function) {
    const std::scoped_lock lock(mutex_);
    if (free_slots_.empty()) {
      functions_.push_back(function);
      return functions_.size() - 1;
    }
    const std::size_t slot = free_slots_.back();
    free_slots_.pop_back();
    functions_[slot] = function;
    return slot;
  }

  void remove(std::size_t slot) {
    const std::scoped_lock lock(mutex_);
    functions_[slot] = nullptr;
    free_slots_.push_back(slot);
  }

  HistoryFunction* operator[](std::size_t slot) const { return functions_[slot]; }

 private:
  tbb::concurrent_vector<HistoryFunction*> functions_;
  std::vector<std::size_t> free_slots_;
  std::mutex mutex_;
};

/// It is never destroyed, as a program's own static objects may hold runs.
HistoryTable& history_table() {
  static auto* const table = new HistoryTable;
  return *table;
}

std::size_t derivative_in(double handle) {
  return static_cast<std::size_t>(handle) % HistoryFunction::derivative_count;
}

}  // namespace

HistoryFunction::HistoryFunction() : slot_(history_table().add(this)) {}

HistoryFunction::~HistoryFunction() { history_table().remove(slot_); }

HistoryFunction* HistoryFunction::with_handle(double handle) {
  const std::size_t number = static_cast<std::size_t>(handle) / derivative_count;
  return number > 0 ? history_table()[number - 1] : nullptr;
}

double delay_lookup(double handle, double time) {
  HistoryFunction* const function = HistoryFunction::with_handle(handle);
  return function != nullptr ? function->at(time, derivative_in(handle)) : not_a_number;
}

IntervalBound enclose_delay_lookup(double handle, Interval times) {
  HistoryFunction* const function = HistoryFunction::with_handle(handle);
  IntervalBound enclosure = function != nullptr ? function->enclose(times) : IntervalBound{};
  if (function == nullptr) enclosure.range = {-infinity, infinity};
  if (function != nullptr && derivative_in(handle) > 0) enclosure.range = {-1e100, 1e100};  // infinity would allow NaN
  return enclosure;
}

}  // namespace simrun::expr
