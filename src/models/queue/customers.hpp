#pragma once

#include <cstdint>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::models::queue {

struct BatchTotals;

using CustomerId = std::uint32_t;
constexpr CustomerId nobody = ~CustomerId{0};

struct Customer {
  enum class State : std::uint8_t { gone, waiting, in_service };

  double arrival = 0;  ///< at this station
  double service = 0;
  double number = 0;             ///< in order of entering the network, for the log
  BatchTotals* batch = nullptr;  ///< in the station's all-customers group; null during the warm-up
  CustomerId ahead = nobody;
  CustomerId behind = nobody;
  std::uint32_t source = 0;
  std::uint32_t station = 0;
  State state = State::gone;
};

/// A pool of the customers in the network. A free list reuses the slots of those who have left.
class Customers {
 public:
  Customer& operator[](CustomerId id) { return all_[id]; }
  const std::vector<Customer>& all() const { return all_; }
  std::size_t count() const { return count_; }

  CustomerId add() {
    ++count_;
    if (first_free_ == nobody) {
      all_.emplace_back();
      return static_cast<CustomerId>(all_.size() - 1);
    }
    const CustomerId id = first_free_;
    first_free_ = all_[id].behind;
    return id;
  }

  void remove(CustomerId id) {
    --count_;
    all_[id].state = Customer::State::gone;
    all_[id].behind = first_free_;
    first_free_ = id;
  }

 private:
  std::vector<Customer> all_;
  CustomerId first_free_ = nobody;
  std::size_t count_ = 0;
};

/// A waiting line, as an intrusive doubly linked list, so that any customer can leave in constant time.
struct WaitingLine {
  void join(Customers& customers, CustomerId id) {
    customers[id].ahead = last;
    customers[id].behind = nobody;
    (last == nobody ? first : customers[last].behind) = id;
    last = id;
  }

  void leave(Customers& customers, CustomerId id) {
    const Customer& customer = customers[id];
    (customer.ahead == nobody ? first : customers[customer.ahead].behind) = customer.behind;
    (customer.behind == nobody ? last : customers[customer.behind].ahead) = customer.ahead;
  }

  CustomerId first = nobody;
  CustomerId last = nobody;
};

}  // namespace simrun::models::queue
