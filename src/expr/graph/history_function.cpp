#include "expr/graph/history_function.hpp"

#include <bit>
#include <cstdint>

#include "core/constants.hpp"

namespace simrun::expr {
namespace {

std::size_t derivative_in(double handle) {
  return static_cast<std::uintptr_t>(handle) % HistoryFunction::derivative_count;
}

}  // namespace

// A program's addresses are far below 2^53, so a double holds one exactly.
double HistoryFunction::handle() { return static_cast<double>(std::bit_cast<std::uintptr_t>(this)); }

HistoryFunction* HistoryFunction::with_handle(double handle) {
  return std::bit_cast<HistoryFunction*>(static_cast<std::uintptr_t>(handle) - derivative_in(handle));
}

double delay_lookup(double handle, double time) {
  HistoryFunction* const function = HistoryFunction::with_handle(handle);
  return function != nullptr ? function->at(time, derivative_in(handle)) : not_a_number;
}

IntervalBound enclose_delay_lookup(double handle, Interval times) {
  HistoryFunction* const function = HistoryFunction::with_handle(handle);
  IntervalBound enclosure = function != nullptr ? function->enclose(times) : IntervalBound{};
  if (function == nullptr || derivative_in(handle) > 0) enclosure.range = {-infinity, infinity};
  return enclosure;
}

}  // namespace simrun::expr
