// PSRDADA's own waits cannot be interrupted. So before each call that could wait, we wait on its
// semaphore ourselves, in slices, and without changing it.

#include <ipcio.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <bifrost/blocks/psrdada/buffer_library.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/thread_clock.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <cstring>

namespace bifrost::detail::psrdada {
namespace {

enum class Awaited : std::uint8_t { there, given_up, destroyed };

Awaited await_semaphore(int set, unsigned short which, short least, WaitFor what,
                        Patience patience) {
  constexpr timespec slice{0, 50'000'000};
  std::array<sembuf, 2> take_and_give{{{which, static_cast<short>(-least), 0}, {which, least, 0}}};
  const Waiting waiting(what);
  for (const auto start = steady_ns();
       semtimedop(set, take_and_give.data(), take_and_give.size(), &slice) != 0;) {
    if (errno != EAGAIN && errno != EINTR) return Awaited::destroyed;
    if (!patience(1e-9 * static_cast<double>(steady_ns() - start))) return Awaited::given_up;
  }
  return Awaited::there;
}

void check(bool succeeded, const char* action) {
  if (!succeeded) fail("PSRDADA could not {}", action);
}

/// The headers or the data.
class Connection {
 public:
  Connection(std::uint32_t key, bool is_of_headers) {
    const auto own_key = static_cast<key_t>(key + (is_of_headers ? 1 : 0));
    if (shmget(own_key, 0, 0) < 0)
      fail("there is no such buffer: make it with dada_db -k {:x}", key);
    check(ipcio_connect(&io, own_key) == 0, "connect to it");
  }
  ~Connection() {
    if (ipcio_is_open(&io) != 0) ipcio_close(&io);
    // NOLINTNEXTLINE(*-no-malloc): the library allocates it, and forgets it.
    std::free(static_cast<void*>(io.buf_ptrs));
    ipcio_disconnect(&io);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ipcbuf_t* ring() { return &io.buf; }
  const ipcsync_t& shared() const { return *io.buf.sync; }
  bool is_free(int place) const { return semctl(io.buf.semid_connect, place, GETVAL) > 0; }

  void take_place(char mode) {
    if (shared().on_device_id >= 0) fail("it lies on a GPU, but must be in the host's memory");
    if (!is_free(mode == 'R' ? IPCBUF_READ : IPCBUF_WRITE))
      mode == 'R' ? fail("it has all of its {} readers: make it with a larger dada_db -r",
                         shared().n_readers)
                  : fail("it has a writer already");
    check(ipcio_open(&io, mode) == 0, "lock it");
  }

  Awaited await_full(Patience patience) const {
    return await_semaphore(io.buf.semid_data[io.buf.iread], IPCBUF_FULL, 1, WaitFor::input,
                           patience);
  }

  void await_readers(unsigned short which, short least, Patience patience) const {
    for (unsigned i = 0; i < shared().n_readers && least > 0; ++i) {
      const Awaited outcome =
          await_semaphore(io.buf.semid_data[i], which, least, WaitFor::output, patience);
      if (outcome == Awaited::destroyed) fail("it has been destroyed");
      if (outcome == Awaited::given_up) fail("it is full and nobody reads it, so the rest is lost");
    }
  }
  void await_room(Patience patience) const {
    await_readers(IPCBUF_CLEAR, io.buf.count[shared().w_buf_next % shared().nbufs], patience);
  }

  ipcio_t io = IPCIO_INIT;
};

class BufferReader final : public Reader {
 public:
  explicit BufferReader(std::uint32_t key) : headers_(key, true), data_(key, false) {
    headers_.take_place('R');
    data_.take_place('R');
    if (is_in_transfer())
      warn(
          "buffer {:x}: an earlier reader left within a transfer, whose rest has no header and is "
          "skipped",
          key);
  }
  ~BufferReader() override {
    if (is_holding_) ipcbuf_mark_cleared(data_.ring());
  }

  std::optional<std::string> next_transfer(Patience patience) override {
    while (is_in_transfer()) {
      let_go();
      if (is_in_transfer() && !take_block(patience)) return std::nullopt;
    }
    if (ipcbuf_eod(data_.ring()) != 0) ipcbuf_reset(data_.ring());
    // A header is taken only together with data, or the next reader would pair them wrongly.
    if (await_data(patience) != Awaited::there) return std::nullopt;
    std::string header;
    while (header.empty()) {
      if (headers_.await_full(patience) != Awaited::there) return std::nullopt;
      std::uint64_t nbyte = 0;
      const char* text = ipcbuf_get_next_read(headers_.ring(), &nbyte);
      check(text != nullptr, "read a header");
      if (nbyte > 0) header.assign(text, headers_.shared().bufsz);
      ipcbuf_mark_cleared(headers_.ring());
      if (ipcbuf_eod(headers_.ring()) != 0) ipcbuf_reset(headers_.ring());
    }
    take_block(patience);
    return header;
  }

  Index read(std::span<std::byte> into, Patience patience) override {
    std::size_t done = 0;
    while (done < into.size() && (is_holding_ || (is_in_transfer() && take_block(patience)))) {
      const std::size_t count = std::min(into.size() - done, held_.size());
      std::memcpy(&into[done], held_.data(), count);
      done += count;
      held_ = held_.subspan(count);
      if (held_.empty()) let_go();
    }
    return static_cast<Index>(done);
  }

 private:
  bool is_in_transfer() { return ipcbuf_sod(data_.ring()) != 0; }

  Awaited await_data(Patience patience) {
    return data_.await_full([&](double waited_s) {
      // In this order, since a writer fills its last block before it leaves.
      if (data_.shared().w_state != 0 && data_.is_free(IPCBUF_WRITE) &&
          ipcbuf_get_nfull_iread(data_.ring(), data_.ring()->iread) == 0)
        fail("its writer died within a transfer");
      return patience(waited_s);
    });
  }

  bool take_block(Patience patience) {
    const Awaited outcome = await_data(patience);
    if (outcome == Awaited::destroyed) fail("it was destroyed within a transfer");
    if (outcome == Awaited::given_up) return false;
    std::uint64_t nbyte = 0;
    const char* block = ipcbuf_get_next_read(data_.ring(), &nbyte);
    check(block != nullptr, "read a block");
    held_ = {block, nbyte};
    is_holding_ = true;
    return true;
  }

  void let_go() {
    if (std::exchange(is_holding_, false))
      check(ipcbuf_mark_cleared(data_.ring()) == 0, "release a block");
  }

  Connection headers_;
  Connection data_;
  /// What is unread of the block that we hold.
  std::span<const char> held_;
  bool is_holding_ = false;
};

class BufferWriter final : public Writer {
 public:
  explicit BufferWriter(std::uint32_t key) : headers_(key, true), data_(key, false) {
    if (data_.shared().nbufs < 2) fail("it has one block, but needs at least two");
    if (!data_.is_free(IPCBUF_WRITE) || !headers_.is_free(IPCBUF_WRITE))
      fail("it has a writer already");
    if (data_.shared().w_state != 0)
      fail("an earlier writer died within a transfer: make it again with dada_db");
    data_.take_place('W');
    // Locked without `ipcio`, which would end the headers' own transfer as it closes.
    check(ipcbuf_lock_write(headers_.ring()) == 0, "lock its headers");
  }
  ~BufferWriter() override { ipcbuf_unlock_write(headers_.ring()); }

  Index header_nbyte() const override { return static_cast<Index>(headers_.shared().bufsz); }

  void begin_transfer(const std::string& header, Patience patience) override {
    // With these at hand, neither the first block nor the end of the transfer can wait.
    data_.await_readers(IPCBUF_SODACK, 1, patience);
    data_.await_readers(IPCBUF_EODACK, 1, patience);
    data_.await_room(patience);
    headers_.await_room(patience);
    char* text = ipcbuf_get_next_write(headers_.ring());
    check(text != nullptr, "write a header");
    std::strncpy(text, header.c_str(), headers_.shared().bufsz);
    check(ipcbuf_mark_filled(headers_.ring(), headers_.shared().bufsz) == 0, "write a header");
  }

  void write(std::span<const std::byte> bytes, Patience patience) override {
    const std::size_t block_nbyte = data_.shared().bufsz;
    while (!bytes.empty()) {
      const std::size_t filled = data_.io.bytes % block_nbyte;
      if (filled == 0) data_.await_room(patience);
      const std::size_t count = std::min(bytes.size(), block_nbyte - filled);
      check(ipcio_write(&data_.io, reinterpret_cast<char*>(const_cast<std::byte*>(bytes.data())),
                        count) >= 0,
            "write a block");
      bytes = bytes.subspan(count);
    }
  }

 private:
  Connection headers_;
  Connection data_;
};

template <class Interface, class Kind>
std::unique_ptr<Interface> open(std::uint32_t key) {
  return std::make_unique<Kind>(key);
}

}  // namespace
}  // namespace bifrost::detail::psrdada

const void* bifrost_module_table() {
  using namespace bifrost::detail::psrdada;
  static const Library table{open<Reader, BufferReader>, open<Writer, BufferWriter>};
  return &table;
}
