// What MPI does for us.
#pragma once

#include <atomic>
#include <bifrost/core/array/shape.hpp>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace bifrost::detail::ranks {

/// A message under way. If it ends unfinished, the message's memory is kept for ever.
class Transfer {
 public:
  virtual ~Transfer() = default;
  virtual bool is_done() = 0;
};

/// No call waits, and any thread may make one. Messages between two ranks with one tag keep their
/// order. `owner` keeps the bytes allocated.
class Transport {
 public:
  enum class Done : bool { when_sent, when_taken };

  virtual ~Transport() = default;
  virtual int rank() const = 0;
  virtual int nrank() const = 0;

  virtual std::unique_ptr<Transfer> send(int to, int tag, std::span<const std::byte> bytes,
                                         std::shared_ptr<const void> owner, Done done) = 0;
  /// The size of the next message, if it has come.
  virtual std::optional<Index> probe(int from, int tag) = 0;
  /// Of a message that `probe` has found.
  virtual std::unique_ptr<Transfer> receive(int from, int tag, std::span<std::byte> bytes,
                                            std::shared_ptr<const void> owner) = 0;
  /// Whether it falls to us to call `finish`, which waits for the other ranks.
  virtual bool needs_finishing() const { return false; }
  virtual void finish() {}

  enum class Use : std::uint8_t { idle, in_run, failed };
  std::atomic<Use> use = Use::idle;
};

/// The table of the module.
struct MpiLibrary {
  Transport* (*start)();
};

/// MPI's if a launcher started this process, and otherwise one with a single rank.
std::shared_ptr<Transport> process_transport();

/// So many ranks within this process.
std::vector<std::shared_ptr<Transport>> local_transports(int nrank);

}  // namespace bifrost::detail::ranks
