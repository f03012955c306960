#include "expr/recall.hpp"

#include <bit>
#include <cstdint>

#include "core/clock.hpp"

namespace simrun {
namespace {

std::size_t derivative_in(double handle) { return static_cast<std::uintptr_t>(handle) % Recallable::derivative_count; }

}  // namespace

// A program's addresses are far below 2^53, so a double holds one exactly.
double Recallable::handle() { return static_cast<double>(std::bit_cast<std::uintptr_t>(this)); }

Recallable* Recallable::with_handle(double handle) {
  return std::bit_cast<Recallable*>(static_cast<std::uintptr_t>(handle) - derivative_in(handle));
}

double recall(double handle, double time) {
  Recallable* const function = Recallable::with_handle(handle);
  return function != nullptr ? function->at(time, derivative_in(handle)) : not_a_number;
}

Enclosure enclose_recall(double handle, Interval times) {
  Recallable* const function = Recallable::with_handle(handle);
  Enclosure enclosure = function != nullptr ? function->enclose(times) : Enclosure{};
  if (function == nullptr || derivative_in(handle) > 0) enclosure.range = {-infinity, infinity};
  return enclosure;
}

}  // namespace simrun
