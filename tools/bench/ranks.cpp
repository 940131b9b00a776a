#include <bifrost/core/host/module.hpp>
#include <bifrost/core/host/process.hpp>
#include <bifrost/tools/bench/bare_mpi.hpp>
#include <bifrost/tools/bench/gulps.hpp>
#include <sstream>

namespace bifrost::bench {
namespace {

constexpr int mpi_ngulp = 4000;

const BareMpi& bare_mpi() {
  return *static_cast<const BareMpi*>(detail::load_module({"bare_mpi", "MPI", "libopenmpi-dev"}));
}

// On rank 0 these give no rate.
double linked_hop() {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  GulpTimer timer;
  if (this_rank() == 0) {
    add_gulps(chain, mpi_ngulp, number_gulp);
    chain.blocks.send({"hop"});
  } else {
    chain.blocks.receive({"hop"});
    chain.sink([&](const ReadGulp& in) { timer.arrive(in.data().data()); });
  }
  pipeline.run();
  return timer.megabytes_per_s();
}

// What each rank gets, of 256 antennas with 4 bits. Half of it has crossed.
double turned_corner() {
  constexpr Index nframe = 128;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source(
      {.dtype = "ci4",
       .axes = {{"time"}, {"freq", 32}, {"station", 128}, {"pol", 2}},
       .gulp_nframe = nframe},
      [](WriteGulp& out) { return out.first_frame() < mpi_ngulp / 2 * nframe ? nframe : 0; });
  chain.blocks.corner_turn({});
  Index nbyte = 0;
  chain.sink([&](const ReadGulp& in) { nbyte += in.data().nbyte(); });
  const double seconds = seconds_taken([&] { pipeline.run(); });
  return static_cast<double>(nbyte) / 1e6 / seconds;
}

double bare_hop() {
  // Large enough to get huge pages, as a ring does.
  const Array message("u8", {4 * hop_gulp_nbyte});
  GulpTimer timer;
  bare_mpi().transfer(
      mpi_ngulp, hop_gulp_nbyte,
      [&, sends = this_rank() == 0](int number) {
        if (sends) number_gulp(message.data(), number);
        return message.data();
      },
      [&](const std::byte* bytes) { timer.arrive(bytes); });
  return timer.megabytes_per_s();
}

// The three rates of each round in turn.
std::vector<double> hop_rates(const std::string& mpirun, const std::string& network, int nround) {
  const detail::Finished job =
      detail::run_program({mpirun,
                           "--allow-run-as-root",
                           "--oversubscribe",
                           "-n",
                           "2",
                           "--bind-to",
                           available_cores().size() < 2 ? "none" : "hwthread",
                           "--mca",
                           "pml",
                           "ob1",
                           "--mca",
                           "btl",
                           "self," + network,
                           "--mca",
                           "btl_tcp_if_include",
                           "lo",
                           "--mca",
                           "oob_tcp_if_include",
                           "lo",
                           "--mca",
                           "mpi_yield_when_idle",
                           available_cores().size() < 2 ? "1" : "0",
                           std::filesystem::read_symlink("/proc/self/exe").string(),
                           "bench",
                           "--part",
                           std::to_string(nround)});
  std::istringstream lines(job.output);
  std::vector<double> rates{std::istream_iterator<double>(lines), {}};
  if (!job.succeeded || std::ssize(rates) != Index{3} * nround) detail::fail("mpirun has failed");
  return rates;
}

}  // namespace

void play_ranks_part(const std::string& part) {
  for (int round = std::stoi(part); round > 0; --round) {
    const std::array rates{linked_hop(), bare_hop(), turned_corner()};
    if (this_rank() == 1) fmt::print("{} {} {}\n", rates[0], rates[1], rates[2]);
  }
}

void measure_ranks(const Settings& settings, const Report& report) {
  const std::string mpirun = detail::find_program("mpirun").string();
  try {
    bare_mpi();
    if (mpirun.empty()) detail::fail("there is no mpirun");
  } catch (const Error& error) {
    return log(Severity::notice, fmt::format("the MPI hop is left out: {}", error.what()));
  }
  for (const auto& [network, name] :
       {std::pair("tcp", "TCP"), std::pair("vader", "shared memory")}) {
    const std::vector<double> rates = hop_rates(mpirun, network, settings.rounds);
    std::array<std::size_t, 3> next{0, 1, 2};
    const auto side = [&](std::size_t which) -> Measure {
      return [&, which] { return rates.at(std::exchange(next[which], next[which] + 3)); };
    };
    const Rounds rounds(settings.rounds, {side(0), side(1), side(2)});
    report({fmt::format("MPI hop, 1 MiB, {}", name), "MB/s", rounds.rate(0),
            "MPI_Send and MPI_Recv", rounds.rate(1), rounds.ratio(0, 1), 0.8});
    report({fmt::format("corner turn, a core, {}", name), "MB/s", rounds.rate(2)});
  }
}

}  // namespace bifrost::bench
