#pragma once

#include <memory>

#include "api/communicator.hpp"
#include "study/records/record.hpp"

namespace simrun::api {

/// For rank 0: runs a study's members on all the ranks, which must outlive it.
std::shared_ptr<study::Executor> distributed_executor(Communicator& ranks, study::StudyFingerprint identity);

}  // namespace simrun::api
