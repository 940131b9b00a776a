#include <bifrost/blocks/files/framed/frame_scanner.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::framed {

FrameScanner::FrameScanner(InputFile file, Framing framing) : framing_(std::move(framing)) {
  constexpr Index largest_frame_nbyte = 16 << 20;
  if (framing_.frame_nbyte > largest_frame_nbyte) {
    fail("its frames are of {}, but may be of {}", format_bytes(framing_.frame_nbyte),
         format_bytes(largest_frame_nbyte));
  }
  files_.append(std::move(file));
}

bool FrameScanner::is_header(Bytes bytes, Index place, Mark& mark) const {
  return place + framing_.header_nbyte <= std::ssize(bytes) &&
         framing_.read_mark(bytes.subspan(place, framing_.header_nbyte), mark);
}

// Samples may look like a header, so it takes another behind it, or the end of the file.
Index FrameScanner::find_frame(Bytes bytes, Range places) const {
  Mark mark;
  for (Index place = places.begin; place < places.end; ++place) {
    const Index next = place + framing_.frame_nbyte;
    if (is_header(bytes, place, mark) &&
        (next + framing_.header_nbyte > std::ssize(bytes) || is_header(bytes, next, mark)))
      return place;
  }
  return places.end;
}

void FrameScanner::load(Index position, Index nbyte, Slab& slab) {
  slab.memory.resize(nbyte + alignment_slack);
  std::byte* start = aligned_like(position, slab.memory.data());
  files_.open_only({position, position + nbyte});
  files_.read(position, nbyte, start);
  slab.bytes = {start, start + nbyte};
  slab.frames.clear();
}

// This needs only a header beyond the frames, where a search needs three more of them.
bool FrameScanner::scan_undamaged(Index position, Index nframe, Slab& slab) {
  const Index nbyte = nframe * framing_.frame_nbyte;
  if (position + nbyte + framing_.header_nbyte > size()) return false;
  load(position, nbyte + framing_.header_nbyte, slab);
  slab.frames.resize(nframe);
  Index place = 0;
  for (Slab::Frame& frame : slab.frames) {
    if (!is_header(slab.bytes, place, frame)) return false;
    frame.payload = slab.bytes.data() + place + framing_.header_nbyte;
    place += framing_.frame_nbyte;
  }
  Mark following;
  slab.end = position + nbyte;
  slab.ends_in_step = true;
  return is_header(slab.bytes, nbyte, following);
}

void FrameScanner::scan(Index position, bool is_in_step, Index nbyte, Slab& slab) {
  const Index frame_nbyte = framing_.frame_nbyte;
  const Index limit = std::min(std::max(nbyte, 2 * frame_nbyte), size() - position);
  if (is_in_step && scan_undamaged(position, divide_up(limit, frame_nbyte), slab)) return;
  const Index count = std::min(limit + 3 * frame_nbyte + framing_.header_nbyte, size() - position);
  load(position, count, slab);

  const Bytes bytes = slab.bytes;
  Mark mark;
  Mark following;
  Index place = 0;
  bool has_mark = (is_in_step || position == 0) && is_header(bytes, place, mark);
  while (place < limit) {
    if (!has_mark) {
      place = find_frame(bytes, {place, limit});
      if (place == limit) break;
      is_header(bytes, place, mark);
    }
    const Index next = place + frame_nbyte;
    has_mark = is_header(bytes, next, following);
    // With no header behind it, it is whole only if no frame starts out of step with it.
    const Index other = has_mark ? 0 : find_frame(bytes, {place + 1, next + frame_nbyte});
    if (next > count) {
      place = count;
    } else if (has_mark || other == next + frame_nbyte) {
      slab.frames.push_back({mark, bytes.data() + place + framing_.header_nbyte});
      place = next;
    } else {
      place = other;
    }
    mark = following;
  }
  slab.end = position + place;
  slab.ends_in_step = has_mark;
}

std::vector<Mark> FrameScanner::survey(Range bytes) {
  constexpr Index step_nbyte = 256 << 10;
  std::vector<Mark> marks;
  for (Slab slab{.end = std::max<Index>(0, bytes.begin)}; slab.end < std::min(bytes.end, size());) {
    scan(slab.end, slab.ends_in_step, std::min(step_nbyte, bytes.end - slab.end), slab);
    marks.insert(marks.end(), slab.frames.begin(), slab.frames.end());
  }
  return marks;
}

Index FrameScanner::position_before(Index ticks) {
  const Index sample_nbyte = 8 * framing_.frame_nbyte;
  Range bytes{0, size()};
  while (bytes.size() > sample_nbyte) {
    const Index middle = bytes.begin + bytes.size() / 2;
    std::vector<Mark> marks;
    // Past any stretch that has no valid frames.
    for (Index from = middle; marks.size() < 3 && from < bytes.end; from += sample_nbyte) {
      for (const Mark& mark : survey({from, from + sample_nbyte})) {
        if (!mark.is_invalid) marks.push_back(mark);
      }
    }
    const auto nearlier =
        std::ranges::count_if(marks, [&](const Mark& mark) { return mark.ticks < ticks; });
    (2 * nearlier > std::ssize(marks) ? bytes.begin : bytes.end) = middle;
  }
  return bytes.begin;
}

}  // namespace bifrost::detail::framed
