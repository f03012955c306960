#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "observe/expectation.hpp"
#include "ode/stepper.hpp"
#include "study/read/factor.hpp"

namespace simrun::study {

/// A failure, warning, failed check or note of one member.
struct MemberMessage {
  enum class Kind : std::uint8_t { failure, warning, failed_check, note };

  std::uint64_t member = 0;
  Kind kind = Kind::failure;
  std::string topic;  ///< a warning's code, or the result that was checked
  std::string message;
  double excess = 0;  ///< of a failed check: how far the result is from passing
};

/// Consecutive members, with their points and outcomes. How members are cut into batches never changes a result.
struct Batch {
  /// Empties it for other members. All their results are NaN until they have run.
  void reset(std::uint64_t first_member, std::size_t members, std::size_t point_size, std::size_t result_count);

  std::span<double> point(std::size_t i) { return std::span(points).subspan(i * point_width, point_width); }
  Point point(std::size_t i) const { return std::span(points).subspan(i * point_width, point_width); }
  std::span<double> results_of(std::size_t i) { return std::span(results).subspan(i * width, width); }
  std::span<const double> results_of(std::size_t i) const { return std::span(results).subspan(i * width, width); }
  void add_message(std::size_t i, MemberMessage::Kind kind, std::string topic, std::string message) {
    messages.push_back({first + i, kind, std::move(topic), std::move(message)});
  }
  /// Records that a result of member i misses an expectation.
  void add_miss(std::size_t i, const Expectation& expectation, const OutputVariable& result, double value);
  /// Valid once the messages are sorted.
  std::span<const MemberMessage> messages_of(std::size_t i) const;
  /// The reason, or null.
  const std::string* failure_of(std::size_t i) const;
  void sort_messages();

  std::uint64_t first = 0;
  std::size_t count = 0;
  std::size_t point_width = 0;
  std::size_t width = 0;
  std::vector<double> points;
  std::vector<double> results;
  std::vector<MemberMessage> messages;
  std::vector<double> rows;  ///< of the members' own tables, if they are kept; each starts with its member
  Stats stats;
};

void add_stats(Stats& total, const Stats& more);

/// Cooperative cancellation of a study from another thread. Workers call `check` often, and are unwound by what that
/// throws.
class StopToken {
 public:
  struct Requested : std::exception {};

  void request() { is_requested_ = true; }
  void check() const {
    if (is_requested_) throw Requested();
  }

 private:
  std::atomic<bool> is_requested_ = false;
};

}  // namespace simrun::study
