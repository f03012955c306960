#include "sim/event_queue.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "support/namespaces.hpp"

namespace simrun::tests {
namespace {

enum class Kind : std::uint8_t { first, second, third };

TEST(EventQueue, TiesGoByKindAndThenByOrderOfScheduling) {
  EventQueue<Kind> calendar;
  calendar.schedule(2, Kind::first, 0);
  calendar.schedule(1, Kind::third, 1);
  calendar.schedule(1, Kind::second, 5);
  calendar.schedule_cancellable(1, Kind::second, 3);
  calendar.schedule(1, Kind::first, 4);
  for (const std::uint32_t subject : {4U, 5U, 3U, 1U, 0U}) EXPECT_EQ(calendar.take_next().subject, subject);
  EXPECT_EQ(calendar.next_time(), infinity);
}

TEST(EventQueue, AgreesWithASortedListUnderRandomCancellation) {
  struct Item {
    std::pair<double, Kind> when;
    std::uint32_t subject;
    bool cancellable;
  };
  std::mt19937_64 engine(1);
  EventQueue<Kind> calendar;
  std::vector<Item> list;
  for (int step = 0; step < 40'000 || !list.empty(); ++step) {
    const auto subject = static_cast<std::uint32_t>(engine() % 64);
    const auto pending =
        std::ranges::find_if(list, [&](const Item& item) { return item.cancellable && item.subject == subject; });
    const bool growing = step < 40'000 && engine() % 10 < (step / 500 % 2 == 0 ? 8U : 3U);
    if (!growing && !list.empty()) {
      ASSERT_EQ(calendar.next_time(), list.front().when.first);
      const auto next = calendar.take_next();
      ASSERT_EQ(std::pair(next.time, next.kind()), list.front().when);
      ASSERT_EQ(next.subject, list.front().subject);
      list.erase(list.begin());
    } else if (pending != list.end()) {
      calendar.cancel(subject);
      list.erase(pending);
    } else {
      const Item item{
          {static_cast<double>(engine() % 30), static_cast<Kind>(engine() % 3)}, subject, engine() % 2 == 0};
      item.cancellable ? calendar.schedule_cancellable(item.when.first, item.when.second, subject)
                       : calendar.schedule(item.when.first, item.when.second, subject);
      list.insert(std::ranges::upper_bound(list, item.when, {}, &Item::when), item);
    }
    ASSERT_EQ(calendar.size(), list.size());
  }
}

}  // namespace
}  // namespace simrun::tests
