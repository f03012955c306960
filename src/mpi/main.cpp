#include <mpi.h>

#include <chrono>
#include <thread>

#include "api/communicator.hpp"
#include "cli/run_request.hpp"
#include "core/parallel.hpp"

namespace {

class MpiWorld final : public simrun::api::Communicator {
 public:
  int size() const override {
    int count = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    return count;
  }

  void send(int rank, int tag, const std::string& text) override {
    MPI_Send(text.data(), static_cast<int>(text.size()), MPI_CHAR, rank, tag, MPI_COMM_WORLD);
  }

  /// MPI's own waiting keeps a core busy, which another rank may need.
  std::optional<Message> try_receive() override {
    int has_come = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_come, &status);
    if (has_come == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      return std::nullopt;
    }
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    Message message{status.MPI_SOURCE, status.MPI_TAG, std::string(static_cast<std::size_t>(length), ' ')};
    MPI_Recv(message.text.data(), length, MPI_CHAR, message.rank, message.tag, MPI_COMM_WORLD, &status);
    return message;
  }
};

}  // namespace

int main(int argc, char** argv) {
  // A study calls MPI from a thread of its own, while this one calls nothing of it.
  int granted = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &granted);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  simrun::core::set_thread_count(1);
  MpiWorld world;
  int code = 0;
  if (rank == 0) {
    code = simrun::cli::run_program(argc, argv, &world);
    if (!simrun::api::dismiss_workers(world)) MPI_Abort(MPI_COMM_WORLD, code);
  } else {
    simrun::api::serve_members(world);
  }
  MPI_Finalize();
  return code;
}
