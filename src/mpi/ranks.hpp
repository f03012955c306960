#pragma once

#include <utility>

#include "study/records/record.hpp"

/// Rank 0 reads the scenario, hands out members as ranks fall idle, and writes all the output.
namespace simrun::mpi {

class Dispatcher final : public study::Executor {
 public:
  explicit Dispatcher(study::Identity identity) : identity_(std::move(identity)) {}

  void run(const study::Work& work, study::Range range, const study::Deliver& deliver) override;

 private:
  study::Identity identity_;
};

/// What the other ranks do, until they are dismissed.
void serve();

/// Ends the other ranks' service. False if some are still at work, as after a signal.
bool dismiss_all();

}  // namespace simrun::mpi
