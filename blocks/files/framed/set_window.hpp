#pragma once

#include <bifrost/blocks/files/framed/frame_scanner.hpp>
#include <list>

namespace bifrost::detail::framed {

/// Where frames belong. The frames of one time make a set, in which each source has a slot.
struct SetGrid {
  Index first_ticks = 0;
  Index step_ticks = 1;
  Index nset = 0;
  /// By how many sets a frame may be out of place in the file.
  Index reach = 0;
  /// For each slot, in rising order of source.
  std::vector<Index> sources{};
  /// Nothing until a frame of that source is seen.
  std::vector<std::optional<Word>> modes{};
  bool is_growing = false;

  /// -1 if it has none.
  Index slot_of(Index source) const;
};

/// Reads through files, and holds the frames of some sets by their place.
class SetWindow {
 public:
  SetWindow(FrameScanner& scanner, SetGrid& grid, std::string name)
      : scanner_(scanner), grid_(grid), name_(std::move(name)) {}
  ~SetWindow() { report(); }
  SetWindow(const SetWindow&) = delete;
  SetWindow& operator=(const SetWindow&) = delete;

  /// Throws if so many frames have no place that the file cannot be one stream.
  void move_to(Range sets);
  /// Null for a frame that is missing or invalid. `slot` counts on from set to set.
  const std::byte* payload(Index slot) const {
    const std::byte* held = slots_[slot - first_set_ * nsource()];
    return held == &dispute ? nullptr : held;
  }

  /// Whether those sets have all their frames.
  bool is_complete() const { return nempty_ == 0 && last_disputed_set_ < first_set_; }

 private:
  enum Fault : std::uint8_t { stray, repeated, disputed, unknown_source, other_mode, nfault };
  /// Its address is in a slot that frames with different samples have claimed.
  static constexpr std::byte dispute{};

  struct HeldSlab : Slab {
    Index last_set = -1;
    /// Its frames before this have been placed or dropped.
    std::size_t next = 0;
  };

  Index nsource() const { return std::ssize(grid_.sources); }
  void seek(Index set);
  bool load_slab();
  /// The valid frame that is so many after the next; null at the end.
  const Slab::Frame* peek(std::size_t ahead);
  bool is_stray(const Slab::Frame& frame);
  /// Returns whether it filled a slot.
  bool place(const Slab::Frame& frame, Index set);
  void drop(Fault fault);
  void report() noexcept;

  FrameScanner& scanner_;
  SetGrid& grid_;
  std::string name_;

  /// Those whose frames are all placed, those with some to place, and those to use again.
  std::list<HeldSlab> placed_, pending_, spare_;
  Index position_ = 0;
  bool is_in_step_ = false;
  std::vector<const std::byte*> slots_;
  Index first_set_ = 0;
  Index end_set_ = 0;
  Index nempty_ = 0;
  Index last_disputed_set_ = -1;
  /// Earlier frames are passed over on the way here.
  Index sought_set_ = 0;
  Index last_slot_ = -1;

  std::array<Index, nfault> ndropped_{};
  Index skipped_nbyte_ = 0;
  /// Rises with each frame that is dropped, and falls more slowly with each that is placed.
  Index distrust_ = 0;
};

}  // namespace bifrost::detail::framed
