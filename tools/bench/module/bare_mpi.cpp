#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <bifrost/core/host/module.hpp>
#include <bifrost/tools/bench/bare_mpi.hpp>

namespace {

void transfer(int nmessage, int nbyte, bifrost::FunctionRef<std::byte*(int)> buffer,
              bifrost::FunctionRef<void(const std::byte*)> arrived) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int number = 0; number < nmessage; ++number) {
    std::byte* bytes = buffer(number);
    if (rank == 0) {
      MPI_Send(bytes, nbyte, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(bytes, nbyte, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      arrived(bytes);
    }
  }
}

}  // namespace

const void* bifrost_module_table() {
  static const bifrost::bench::BareMpi table{transfer};
  return &table;
}
