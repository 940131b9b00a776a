#include <unistd.h>

#include <bifrost/blocks/ranks/job/notes.hpp>
#include <bifrost/blocks/ranks/ranks.hpp>
#include <bifrost/blocks/ranks/transport/polling.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/log_routing.hpp>
#include <bifrost/core/host/module.hpp>
#include <bifrost/core/host/text.hpp>
#include <cstdlib>
#include <list>

namespace bifrost {
namespace detail::ranks {
namespace {

bool has_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}) {
    if (!environment(name).empty()) return true;
  }
  // Each task would otherwise take itself for the whole job.
  if (parse_integer(environment("SLURM_STEP_NUM_TASKS")).value_or(1) > 1)
    fail("Slurm has started these tasks without MPI: give srun --mpi=pmix, or use mpirun");
  return false;
}

// Any that starts another run would wait for ever for a rank that only called MPI_Finalize.
void exchange_farewells(Transport& transport) {
  const bool leads = transport.rank() == 0;
  Outbox outbox(transport);
  std::list<Inbox> awaited;
  for (int rank = leads ? 1 : 0; rank < (leads ? transport.nrank() : 1); ++rank) {
    outbox.post(rank, leads ? order_tag : report_tag, {{"absent", true}});
    awaited.emplace_back(transport, rank, leads ? report_tag : order_tag);
  }
  poll_until([&] {
    awaited.remove_if(
        [](Inbox& inbox) { return inbox.take().value_or(Note()).contains("absent"); });
    return outbox.is_empty() && awaited.empty();
  });
}

// A process that fails must not wait for the others: its exit makes the launcher end them.
void leave_at_exit(int status, void* argument) {
  auto& [transport, pid] = *static_cast<std::pair<Transport*, int>*>(argument);
  if (status != 0 || pid != getpid() || transport->use != Transport::Use::idle ||
      !transport->needs_finishing())
    return;
  try {
    // The C library would do so only after this wait.
    std::fflush(nullptr);
    exchange_farewells(*transport);
    transport->finish();
  } catch (const std::exception& error) {
    warn("{}", error.what());
  }
}

Transport* start_mpi() {
  Transport* transport =
      static_cast<const MpiLibrary*>(load_module({"mpi", "MPI", "libopenmpi-dev"}))->start();
  static std::pair<Transport*, int> leaving(transport, getpid());
  on_exit(leave_at_exit, &leaving);
  if (transport->nrank() > 1) set_log_prefix(fmt::format("rank {}: ", transport->rank()));
  return transport;
}

}  // namespace

std::shared_ptr<Transport> process_transport() {
  if (!has_launcher()) return local_transports(1).front();
  static Transport* const mpi = start_mpi();
  return {mpi, [](Transport*) {}};
}

}  // namespace detail::ranks

int this_rank() { return detail::ranks::process_transport()->rank(); }
int rank_count() { return detail::ranks::process_transport()->nrank(); }

}  // namespace bifrost
