#pragma once

#include <bifrost/core/host/error.hpp>
#include <bifrost/rings/reader.hpp>
#include <stop_token>

// Rings that other processes on this host read in place. docs/shared-rings.md has the rules.
namespace bifrost {

struct SharedRingOptions {
  /// Up to 60 letters, digits, dots, dashes and underscores. Each user has names of their own.
  std::string name{};
  /// Who may attach: "owner", "group", "group:NAME" or "all".
  std::string access = "owner";
  /// False admits only readers that the writer may overrun.
  bool admits_guaranteed = true;
};

/// Offers a ring under a name, for as long as it lives. See `Ring::make_shareable`.
class SharedRing {
 public:
  SharedRing(const Ring& ring, const SharedRingOptions& options);
  ~SharedRing();
  SharedRing(const SharedRing&) = delete;
  SharedRing& operator=(const SharedRing&) = delete;

  int nreader() const;
  /// Returns false if a stop is requested first.
  bool await_readers(int count, const std::stop_token& stop = {}) const;
  /// Waits for the stream to end, and for its readers to get there or leave. Those that can be
  /// overrun get a second for that.
  void drain(const std::stop_token& stop = {}) const;

 private:
  class Host;
  std::unique_ptr<Host> host_;
};

struct AttachRingOptions {
  std::string name{};
  /// Whose it is, by name or number. By default our own.
  std::string user{};
  Guarantee guarantee = Guarantee::guaranteed;
  /// How long to wait for the name to appear.
  double timeout_s = 0;
  /// Makes that wait throw `Cancelled`.
  std::stop_token stop{};
  /// Start with what is written from now on. To protect all that is there, as a reader otherwise
  /// does, holds the writer of a full ring at once.
  bool from_newest = false;
};

/// A reader of another process's ring. It cannot make the ring grow.
RingReader attach_ring(const AttachRingOptions& options);

/// What `attach_ring` throws if the ring admits no guaranteed reader.
class GuaranteeRefused : public Error {
 public:
  using Error::Error;
};

/// What a reader that can be overrun throws if its writer ended the stream, and did not wait for
/// it.
class LeftBehind : public Error {
 public:
  LeftBehind(const std::string& message, Index unread_nbyte)
      : Error(message), unread_nbyte_(unread_nbyte) {}

  /// Per ringlet.
  Index unread_nbyte() const { return unread_nbyte_; }

 private:
  Index unread_nbyte_;
};

}  // namespace bifrost
