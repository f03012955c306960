#include <mpi.h>

#include <memory>

#include "cli/job.hpp"
#include "core/parallel.hpp"
#include "mpi/ranks.hpp"

int main(int argc, char** argv) {
  // A study calls MPI from a thread of its own, while this one calls nothing of it.
  int granted = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &granted);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  simrun::set_thread_count(1);
  int code = 0;
  if (rank == 0) {
    code = simrun::run_command_line(argc, argv, [](const simrun::study::Identity& identity) {
      return std::make_shared<simrun::mpi::Dispatcher>(identity);
    });
    if (!simrun::mpi::dismiss_all()) MPI_Abort(MPI_COMM_WORLD, code);
  } else {
    simrun::mpi::serve();
  }
  MPI_Finalize();
  return code;
}
