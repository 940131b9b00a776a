#pragma once

#include <bifrost/rings/reader_state.hpp>

namespace bifrost::detail {

/// A reader in the writer's process. One of them also holds the place of each guest.
class LocalReader final : public ReaderState {
 public:
  struct Guest {
    int pid;
    bool from_newest;
  };

  LocalReader(std::shared_ptr<RingState> shared, Guarantee guarantee,
              std::optional<Guest> guest = std::nullopt);
  ~LocalReader() override;

  Opening try_open(const SequenceChoice& choice) override;
  void leave() override;
  Index sequence_end() override { return sequence->end; }
  void expect(RingSizes sizes) override;
  void want_span(Index nbyte) override;
  void fetch_storage() override;
  void fetch_gaps(Range offsets, std::vector<Gap>& gaps) override;
  void await_writer(FunctionRef<bool()> is_over) override {
    ring->signals->data_written.wait(is_over);
  }
  [[noreturn]] void throw_cut_off() const override { throw Cancelled(); }
  Index oldest_after_reading() override { return ring->progress->oldest.fetch_add(0); }

 private:
  using SequencePointer = std::shared_ptr<Sequence>;

  // These need the ring's mutex.
  bool survives(const Sequence& candidate) const;
  SequencePointer earliest() const;
  SequencePointer upcoming() const;
  SequencePointer next();
  SequencePointer match(const SequenceChoice& choice) const;
  void leave_locked();
  void enter(SequencePointer chosen);

  ReaderSlot* slot_ = nullptr;
  /// What lies before this is not protected unless it is asked for.
  Index first_wanted_ = 0;
  /// The frames of all sequences before the one that `open_next` should give.
  Index nframe_behind_ = 0;
};

}  // namespace bifrost::detail
