#include <bifrost/blocks/net/capture/window.hpp>
#include <bifrost/blocks/net/ranges.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/copy/streaming.hpp>

namespace bifrost::detail::net {
namespace {

constexpr Index remembered_nslot = 1 << 22;
constexpr Index cleared_at_once = 64;

// Never 0. It only has to tell a repeated packet from most others.
[[gnu::always_inline]] inline Word digest(Bytes payload) {
  std::array<Word, 3> words{};
  if (payload.size() < sizeof(Word)) {
    std::memcpy(words.data(), payload.data(), payload.size());
  } else {
    const std::size_t last = payload.size() - sizeof(Word);
    for (std::size_t i = 0; i < words.size(); ++i)
      std::memcpy(&words[i], &payload[last * i / 2], sizeof(Word));
  }
  return (words[0] * 0x9E3779B97F4A7C15 + words[1] * 0xC2B2AE3D27D4EB4F +
          words[2] * 0x165667B19E3779F9) |
         1;
}

}  // namespace

Window::Window(Layout layout, Index first, Index newest, Index width, CaptureStats& stats)
    : layout_(std::move(layout)),
      placement_(layout_.header, layout_.extent),
      stats_(stats),
      width_(width),
      first_(first),
      head_(first),
      unready_(first),
      cleared_(first),
      newest_(newest),
      latest_gaps_(placement_.nsource() + 1),
      silences_(placement_.nsource()) {}

void Window::attach(std::byte* memory, Index nframe) {
  base_ = memory;
  if (room_ > 0) return;
  room_ = nframe / placement_.nframe();
  const auto nrow = static_cast<Index>(std::bit_ceil<Word>(room_ + width_ + 1));
  row_mask_ = nrow - 1;
  marks_.resize(nrow * placement_.nsource());
  nwhole_.resize(nrow);
  if (!adopted_) return;

  std::ranges::copy(adopted_->samples, base_);
  const Index nsource = placement_.nsource();
  clear_up_to(first_ + std::ssize(adopted_->marks) / nsource);
  for (Index i = 0; i < std::ssize(adopted_->marks); ++i) {
    marks_[slot_of(first_ + i / nsource, i % nsource)] = adopted_->marks[i];
    nwhole_[row_of(first_ + i / nsource)] += adopted_->marks[i] != 0 ? 1 : 0;
  }
  newest_ = adopted_->newest;
  adopted_.reset();
  settle(first_);
}

Window::Remainder Window::take_remainder(Index from) {
  Remainder remainder{newest_};
  const Index end = std::min(cleared_, newest_ + 1);
  if (from >= end) return remainder;
  remainder.samples.assign(set_at(from), set_at(end));
  for (Index number = from; number < end; ++number) {
    const auto row = std::span(marks_).subspan(slot_of(number, 0), placement_.nsource());
    remainder.marks.insert(remainder.marks.end(), row.begin(), row.end());
  }
  return remainder;
}

void Window::clear_up_to(Index end) {
  while (cleared_ < end) {
    const Index nrow = std::min(end - cleared_, row_mask_ + 1 - row_of(cleared_));
    const Index nslot = nrow * placement_.nsource();
    std::fill_n(&nwhole_[row_of(cleared_)], nrow, 0);
    std::fill_n(&marks_[slot_of(cleared_, 0)], nslot, 0);
    for (Index i = 0; i < nslot && !parts_.empty(); ++i) {
      Parts& each = parts_[slot_of(cleared_, 0) + i];
      each.ranges.clear();
      each.count = 0;
      each.mark = 0;
    }
    cleared_ += nrow;
  }
}

void Window::settle(Index least_unready) {
  if (least_unready > unready_) forced_until_ = unready_ = least_unready;
  while (is_whole(unready_)) ++unready_;
}

void Window::close(Index end) {
  forced_until_ = unready_ = end;
  is_closed_ = true;
}

Window::Outcome Window::place(Index number, const Packet& packet) {
  if (number >= cleared_) clear_up_to(std::min(number + cleared_at_once, head_ + room_));
  const Index slot = slot_of(number, packet.source);
  if (std::ssize(packet.payload) != placement_.source_nbyte() ||
      (!parts_.empty() && parts_[slot].count > 0))
    return place_part(number, packet);
  if (marks_[slot] != 0)
    return marks_[slot] == digest(packet.payload) ? Outcome::duplicate : Outcome::conflict;
  placement_.scatter(packet.payload.data(), set_at(number), packet.source);
  marks_[slot] = digest(packet.payload);
  if (++nwhole_[row_of(number)] == placement_.nsource() && number == unready_) settle(number);
  return Outcome::placed;
}

Window::Outcome Window::place_part(Index number, const Packet& packet) {
  parts_.resize(marks_.size());
  const Index slot = slot_of(number, packet.source);
  Parts& parts = parts_[slot];
  const Range range{packet.offset, packet.offset + std::ssize(packet.payload)};
  if (marks_[slot] != 0 || !add_range(parts.ranges, range)) {
    return range.begin == 0 && parts.mark != digest(packet.payload) ? Outcome::conflict
                                                                    : Outcome::duplicate;
  }
  stream_rows(packet.payload.data(), 0,
              set_at(number) + placement_.offset(packet.source) + range.begin, 0, 1, range.size());
  if (range.begin == 0) parts.mark = digest(packet.payload);
  ++parts.count;
  largest_part_nbyte_ = std::max(largest_part_nbyte_, range.size());
  if (parts.ranges.front().size() == placement_.source_nbyte()) {
    marks_[slot] = parts.mark;
    usual_nparts_ = parts.count;
    if (++nwhole_[row_of(number)] == placement_.nsource() && number == unready_) settle(number);
  }
  return Outcome::placed;
}

bool Window::was_missed(Index number, Index source) const {
  if (number >= head_) return number >= cleared_ || marks_[slot_of(number, source)] == 0;
  return !missed_.empty() && number >= std::max(first_, head_ - missed_nset_) &&
         missed_[number % missed_nset_ * placement_.nsource() + source];
}

void Window::note_gap(Index source, const Box& box) {
  Index& latest = latest_gaps_[source];
  if (latest < std::ssize(gaps_) &&
      gaps_[latest].with(0, gaps_[latest].end(0), box.extent[0]) == box) {
    gaps_[latest].extent[0] += box.extent[0];
  } else {
    latest = std::ssize(gaps_);
    gaps_.push_back(box);
  }
}

void Window::note_missing(Index number) {
  const Index set = number - first_;
  const Index nsource = placement_.nsource();
  const Index source_nbyte = placement_.source_nbyte();
  const auto npacket_in = [&](Index nbyte) {
    if (nbyte == source_nbyte && usual_nparts_ > 0) return usual_nparts_;
    return largest_part_nbyte_ == 0 ? 1 : divide_up(nbyte, largest_part_nbyte_);
  };
  const auto is_empty = [&](Index source) {
    const Index slot = slot_of(number, source);
    return marks_[slot] == 0 && (parts_.empty() || parts_[slot].count == 0);
  };

  if (missed_.empty()) {
    missed_nset_ = std::max<Index>(1, remembered_nslot / nsource);
    missed_.resize(missed_nset_ * nsource);
  }
  const auto missed = missed_row(number);
  for (Index source = 0; source < nsource; ++source)
    missed[source] = marks_[slot_of(number, source)] == 0;

  Index nempty = 0;
  for (Index source = 0; source < nsource; ++source) nempty += is_empty(source) ? 1 : 0;
  stats_.packets_missing += nempty * npacket_in(source_nbyte);
  // An outage of all is not the silence of any one.
  if (nempty == nsource) {
    ++nempty_;
    return note_gap(nsource, placement_.whole_box(set));
  }

  has_silences_ = true;
  for (Index source = 0; source < nsource; ++source) {
    silences_[source] = is_empty(source) ? silences_[source] + 1 : 0;
    if (marks_[slot_of(number, source)] != 0) continue;
    if (is_empty(source)) {
      note_gap(source, placement_.box(set, source));
      continue;
    }
    std::vector<Range> present = parts_[slot_of(number, source)].ranges;
    present.push_back({source_nbyte, source_nbyte});
    Index begin = 0;
    for (const Range& range : present) {
      if (begin < range.begin) {
        placement_.append_boxes(set, source, {begin, range.begin}, gaps_);
        stats_.packets_missing += npacket_in(range.begin - begin);
      }
      begin = range.end;
    }
  }
}

Index Window::pass_on(FunctionRef<void(const Box&)> flag, Index most) {
  finish_streaming();
  const Index count = std::min(nready(), most);
  clear_up_to(head_ + count);
  if (layout_.recode != nullptr) layout_.recode({base_, set_at(head_ + count)});
  gaps_.clear();
  const bool has_news = has_silences_ || !missed_.empty() || forced_until_ > head_;
  for (Index number = head_; has_news && number < head_ + count; ++number) {
    if (!is_whole(number)) {
      note_missing(number);
      continue;
    }
    if (!missed_.empty()) std::fill_n(missed_row(number), placement_.nsource(), false);
    if (std::exchange(has_silences_, false)) std::ranges::fill(silences_, 0);
  }
  for (const Box& box : gaps_) flag(box);
  head_ += count;
  return count * placement_.nframe();
}

}  // namespace bifrost::detail::net
