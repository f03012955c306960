#pragma once

#include <optional>
#include <string>

#include "core/namespaces.hpp"

namespace simrun::api {

/// Passes messages among the processes, or ranks, that share a study. Rank 0 reads the scenario, hands out members as
/// ranks fall idle, and writes all the output.
class Communicator {
 public:
  struct Message {
    int rank;
    int tag;
    std::string text;
  };

  virtual ~Communicator() = default;

  virtual int size() const = 0;
  virtual void send(int rank, int tag, const std::string& text) = 0;
  /// Waits only a moment for a message from any rank.
  virtual std::optional<Message> try_receive() = 0;

  int pending_replies = 0;  ///< how many ranks owe rank 0 an answer
};

/// The worker loop of the other ranks, until rank 0 dismisses them.
void serve_members(Communicator& ranks);

/// Ends the other ranks' service. False if some are still at work, as after a signal.
bool dismiss_workers(Communicator& ranks);

}  // namespace simrun::api
