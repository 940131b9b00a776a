#pragma once

#include <bifrost/rings/reader_state.hpp>
#include <bifrost/rings/shared/line.hpp>
#include <bifrost/rings/shared/shared_ring.hpp>

namespace bifrost::detail::shared {

/// A reader in another process than the writer. Its `ring` holds only the mapped control.
class Guest final : public ReaderState {
 public:
  Guest(const AttachRingOptions& options, Descriptor socket);
  ~Guest() override;

  Opening try_open(const SequenceChoice& choice) override;
  void leave() override;
  Index sequence_end() override;
  void expect(RingSizes /*sizes*/) override {}
  void want_span(Index nbyte) override;
  void fetch_storage() override;
  void fetch_gaps(Range offsets, std::vector<Gap>& gaps) override;
  void await_writer(FunctionRef<bool()> is_over) override;
  [[noreturn]] void throw_cut_off() const override;
  Index oldest_after_reading() override;

  /// The most that it can hold and wait for at once. It waits until the ring's size is settled.
  Index largest_span() { return ask_for_room(0); }

 private:
  Message ask(const Message& question);
  Index ask_for_room(Index nbyte);

  Line line_;
  /// Only while it attaches.
  std::stop_token stop_;
  int pid_ = getpid();
  /// A question was cut short, so that the next answer would be to that.
  bool is_out_of_step_ = false;
  Index seen_events_ = -1;
};

}  // namespace bifrost::detail::shared
