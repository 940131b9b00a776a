#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <bifrost/blocks/ranks/transport/transport.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/module.hpp>
#include <mutex>

namespace bifrost::detail::ranks {
namespace {

// One call at a time suits every network that MPI has, and is no slower than its own locks.
std::mutex mpi_mutex;

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  fail("MPI: {}", std::string_view(text.data(), length));
}

/// So many bytes as a count and a type, since a count has only 31 bits.
class Extent {
 public:
  explicit Extent(std::size_t nbyte) : count_(static_cast<int>(nbyte)) {
    constexpr std::size_t chunk_nbyte = 1 << 30;
    if (nbyte <= chunk_nbyte) return;
    const int nchunk = static_cast<int>(nbyte / chunk_nbyte);
    std::vector<int> lengths(nchunk, chunk_nbyte);
    lengths.push_back(static_cast<int>(nbyte % chunk_nbyte));
    std::vector<MPI_Aint> places(lengths.size());
    for (std::size_t i = 0; i < places.size(); ++i)
      places[i] = static_cast<MPI_Aint>(i * chunk_nbyte);
    check(MPI_Type_create_hindexed(nchunk + 1, lengths.data(), places.data(), MPI_BYTE, &type_));
    check(MPI_Type_commit(&type_));
    count_ = 1;
  }
  ~Extent() {
    if (type_ != MPI_BYTE) MPI_Type_free(&type_);
  }
  Extent(const Extent&) = delete;
  Extent& operator=(const Extent&) = delete;

  int count() const { return count_; }
  MPI_Datatype type() const { return type_; }

 private:
  int count_;
  MPI_Datatype type_ = MPI_BYTE;
};

class MpiTransfer final : public Transfer {
 public:
  explicit MpiTransfer(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}
  ~MpiTransfer() override {
    static auto& abandoned = *new std::vector<std::shared_ptr<const void>>;
    if (request == MPI_REQUEST_NULL) return;
    const std::lock_guard lock(mpi_mutex);
    abandoned.push_back(std::move(owner_));
  }

  bool is_done() override {
    if (request == MPI_REQUEST_NULL) return true;
    const std::lock_guard lock(mpi_mutex);
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    return done != 0;
  }

  MPI_Request request = MPI_REQUEST_NULL;

 private:
  std::shared_ptr<const void> owner_;
};

class MpiTransport final : public Transport {
 public:
  MpiTransport() {
    int is_started = 0;
    int level = 0;
    MPI_Initialized(&is_started);
    is_ours_ = is_started == 0;
    check(is_ours_ ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level)
                   : MPI_Query_thread(&level));
    if (level < MPI_THREAD_SERIALIZED)
      fail("MPI was started for one thread: ask MPI_Init_thread for MPI_THREAD_MULTIPLE");
    check(MPI_Comm_dup(MPI_COMM_WORLD, &world_));
    check(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN));
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &nrank_);
  }

  int rank() const override { return rank_; }
  int nrank() const override { return nrank_; }

  std::unique_ptr<Transfer> send(int to, int tag, std::span<const std::byte> bytes,
                                 std::shared_ptr<const void> owner, Done done) override {
    auto transfer = std::make_unique<MpiTransfer>(std::move(owner));
    const std::lock_guard lock(mpi_mutex);
    const Extent extent(bytes.size());
    check((done == Done::when_taken ? MPI_Issend : MPI_Isend)(
        bytes.data(), extent.count(), extent.type(), to, tag, world_, &transfer->request));
    return transfer;
  }

  std::optional<Index> probe(int from, int tag) override {
    const std::lock_guard lock(mpi_mutex);
    int has_come = 0;
    MPI_Status status{};
    // A probe that fails takes in what has come, and leaves it for the next to find.
    for (int attempt = 0; attempt < 2 && has_come == 0; ++attempt)
      check(MPI_Iprobe(from, tag, world_, &has_come, &status));
    if (has_come == 0) return std::nullopt;
    MPI_Count nbyte = 0;
    check(MPI_Get_elements_x(&status, MPI_BYTE, &nbyte));
    return nbyte;
  }

  std::unique_ptr<Transfer> receive(int from, int tag, std::span<std::byte> bytes,
                                    std::shared_ptr<const void> owner) override {
    auto transfer = std::make_unique<MpiTransfer>(std::move(owner));
    const std::lock_guard lock(mpi_mutex);
    const Extent extent(bytes.size());
    check(MPI_Irecv(bytes.data(), extent.count(), extent.type(), from, tag, world_,
                    &transfer->request));
    return transfer;
  }

  bool needs_finishing() const override {
    int is_finished = 0;
    MPI_Finalized(&is_finished);
    return is_ours_ && is_finished == 0;
  }

  void finish() override {
    const std::lock_guard lock(mpi_mutex);
    MPI_Finalize();
  }

 private:
  bool is_ours_ = false;
  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int nrank_ = 1;
};

}  // namespace
}  // namespace bifrost::detail::ranks

const void* bifrost_module_table() {
  namespace ranks = bifrost::detail::ranks;
  static const ranks::MpiLibrary table{[]() -> ranks::Transport* {
    // Never destroyed, because it is needed while the process exits.
    static auto* transport = new ranks::MpiTransport;
    return transport;
  }};
  return &table;
}
