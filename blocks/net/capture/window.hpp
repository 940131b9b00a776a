#pragma once

#include <bifrost/blocks/net/net.hpp>
#include <bifrost/blocks/net/packet_format.hpp>
#include <bifrost/blocks/net/placement.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail::net {

/// The sets of one sequence that are being filled, in the ring's own memory. A set is ready when it
/// is whole, or when the newest is more than `width` ahead of it.
class Window {
 public:
  enum class Outcome : std::uint8_t {
    placed,
    duplicate,
    /// Its place is taken by other samples.
    conflict,
  };

  /// What was in the sets from a split onwards.
  struct Remainder {
    Index newest = 0;
    Buffer samples{};
    std::vector<Word> marks{};
  };

  Window(Layout layout, Index first, Index newest, Index width, CaptureStats& stats);

  const Layout& layout() const { return layout_; }
  const Placement& placement() const { return placement_; }
  Index width() const { return width_; }
  Index first() const { return first_; }
  Index newest() const { return newest_; }
  /// The first set that is not ready.
  Index unready() const { return unready_; }
  Index nready() const { return std::min(unready_ - head_, room_); }
  bool is_closed() const { return is_closed_; }
  bool is_spent() const { return is_closed_ && head_ == unready_; }
  bool is_late(Index number) const { return number < std::max(flushed_, newest_ - width_); }
  /// For a late packet: whether its place is known to have been left without it.
  bool was_missed(Index number, Index source) const;
  bool has_room(Index number) const { return number < head_ + room_; }

  /// The memory starts at the first set that has not been passed on, and is always as long.
  void attach(std::byte* memory, Index nframe);
  void advance(Index number) {
    newest_ = number;
    if (unready_ < number - width_) settle(number - width_);
  }
  /// For a number that is not late or past the newest, and for which there is room.
  Outcome place(Index number, const Packet& packet);
  /// Makes the sets so far ready, and packets for them late.
  void flush() { settle(flushed_ = newest_ + 1); }
  /// Makes the sets before `end` ready, and takes no more.
  void close(Index end);
  Remainder take_remainder(Index from);
  /// Before `attach`, in a window that starts where the other was split.
  void adopt(Remainder remainder) { adopted_ = std::move(remainder); }

  /// Tells `flag` what up to `most` of the ready sets lack, and returns their frames.
  Index pass_on(FunctionRef<void(const Box&)> flag, Index most = std::numeric_limits<Index>::max());
  /// For each source, the sets in a row up to now that had nothing from it.
  const std::vector<Index>& silences() const { return silences_; }
  /// The sets passed on that had anything.
  Index nheard() const { return head_ - first_ - nempty_; }

 private:
  Index row_of(Index number) const { return number & row_mask_; }
  Index slot_of(Index number, Index source) const {
    return row_of(number) * placement_.nsource() + source;
  }
  bool is_whole(Index number) const {
    return number < cleared_ && nwhole_[row_of(number)] == placement_.nsource();
  }
  std::byte* set_at(Index number) const {
    return base_ + (number - head_) * placement_.set_nbyte();
  }
  void clear_up_to(Index end);
  void settle(Index least_unready);
  Outcome place_part(Index number, const Packet& packet);
  void note_missing(Index number);
  std::vector<bool>::iterator missed_row(Index number) {
    return missed_.begin() + number % missed_nset_ * placement_.nsource();
  }
  void note_gap(Index source, const Box& box);

  Layout layout_;
  Placement placement_;
  CaptureStats& stats_;
  Index width_;
  Index first_;
  Index flushed_ = first_;
  Index head_;
  Index unready_;
  /// The ready sets from this one on are whole.
  Index forced_until_ = 0;
  Index cleared_;
  Index newest_;
  bool is_closed_ = false;

  std::byte* base_ = nullptr;
  Index room_ = 0;
  Index row_mask_ = 0;
  /// For each slot, 0 until it is whole, and then a digest of its samples.
  std::vector<Word> marks_;
  std::vector<Index> nwhole_;
  std::optional<Remainder> adopted_;

  /// For payloads that come in parts.
  struct Parts {
    std::vector<Range> ranges;
    Index count = 0;
    Word mark = 0;
  };
  std::vector<Parts> parts_;
  Index largest_part_nbyte_ = 0;
  Index usual_nparts_ = 0;

  /// For each slot of the latest sets that were passed on. Empty until one is missed.
  std::vector<bool> missed_;
  Index missed_nset_ = 1;
  std::vector<Box> gaps_;
  /// For each source, and then for whole sets: the latest of the gaps, which may yet grow.
  std::vector<Index> latest_gaps_;
  std::vector<Index> silences_;
  bool has_silences_ = false;
  Index nempty_ = 0;
};

}  // namespace bifrost::detail::net
