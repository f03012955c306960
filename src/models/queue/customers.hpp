#pragma once

#include <cstdint>
#include <vector>

#include "models/queue/network.hpp"

namespace simrun::models::queue {

using CustomerId = std::uint32_t;
constexpr CustomerId nobody = ~CustomerId{0};

struct Customer {
  enum class State : std::uint8_t { gone, waiting, in_service, held };

  // Of the whole stay in the network.
  double number = 0;  ///< in order of entering it
  double entered = 0;
  double total_wait = 0;  ///< in visits that have ended
  // Of this visit.
  double arrival = 0;
  double start = 0;  ///< NaN until service first begins
  double wait = 0;   ///< in the line, up to the last start
  double since = 0;  ///< when it last began to wait, or to be held
  double service = 0;
  CustomerId ahead = nobody;
  CustomerId behind = nobody;  ///< in a line, or among those served together
  ClassId customer_class = 0;
  std::uint32_t rank = 0;
  std::uint32_t station = 0;
  std::uint32_t server = 0;
  std::uint32_t destination = 0;  ///< once its service has ended
  std::int16_t entry_batch = 0;   ///< of the method of batch means; negative during the warm-up
  std::int16_t arrival_batch = 0;
  State state = State::gone;
  bool has_fixed_service = false;  ///< it was written down, and not drawn
  bool may_abandon = false;        ///< an event for that is pending
};

/// A pool of the customers in the network. A free list reuses the slots of those who have left.
class Customers {
 public:
  Customer& operator[](CustomerId id) { return all_[id]; }
  const Customer& operator[](CustomerId id) const { return all_[id]; }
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

  void join_at_head(Customers& customers, CustomerId id) {
    customers[id].ahead = nobody;
    customers[id].behind = first;
    (first == nobody ? last : customers[first].ahead) = id;
    first = id;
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
