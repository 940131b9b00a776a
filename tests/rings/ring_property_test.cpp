#include <fmt/format.h>

#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <deque>
#include <future>

namespace bifrost::test {
namespace {

struct Script {
  struct Sequence {
    Index nringlet;
    Index frame_nbyte;
    Index nframe;
  };
  std::vector<Sequence> sequences;
  /// The writer cancels the ring after this many spans.
  Index cancel_after;

  explicit Script(Random& random)
      : cancel_after(pick(random, 0, 4) == 0 ? pick(random, 0, 60) : -1) {
    for (Index i = pick(random, 0, 4); i > 0; --i) {
      sequences.push_back({pick_one<Index>(random, {1, 1, 1, 3}),
                           pick_one<Index>(random, {1, 7, 64, 100}),
                           pick(random, 0, 5) == 0 ? 0 : pick(random, 1, 900)});
    }
  }
};

std::byte expected_byte(Index sequence, Index ringlet, Index offset) {
  return static_cast<std::byte>((sequence * 31 + ringlet * 101 + offset) % 251);
}

bool is_flagged(Index frame) { return frame % 37 == 5; }

void commit(WriteSpan& span, Index frame_nbyte, Index nbyte) {
  std::vector<Gap> gaps;
  for (Index frame = span.offset() / frame_nbyte;
       frame < (span.offset() + span.size()) / frame_nbyte; ++frame) {
    if (is_flagged(frame)) gaps.push_back({{{frame}, {1}}});
  }
  span.commit(nbyte, gaps);
}

// On a GPU, the bytes come from this table by a copy that is only queued.
Array pattern_table() {
  const Array table("u8", {10'000});
  for (Index i = 0; i < table.size(); ++i) table.data()[i] = expected_byte(0, 0, i);
  return copy(table, Space::cuda);
}

void write_all(const Ring& ring, const Script& script, Random random) {
  const Array table = pattern_table();
  RingWriter writer(ring);
  Index nspan = 0;
  for (Index number = 0; number < std::ssize(script.sequences); ++number) {
    const auto [nringlet, frame_nbyte, nframe] = script.sequences[number];
    writer.begin_sequence(
        {.name = std::to_string(number), .nringlet = nringlet, .frame_nbyte = frame_nbyte},
        {.buffer_nbyte = pick(random, 0, 5000)});
    std::deque<WriteSpan> open;
    for (Index written = 0; written < nframe || !open.empty();) {
      if (nspan++ == script.cancel_after) ring.cancel();
      if (pick(random, 0, 60) == 0) ring.resize(pick(random, 1, 20'000));
      if (written < nframe && open.size() < 3 && (open.empty() || pick(random, 0, 1) == 0)) {
        const Index count = std::min(nframe - written, pick(random, 1, 40));
        const WriteSpan& span = open.emplace_back(writer.reserve(count * frame_nbyte));
        for (Index ringlet = 0; ringlet < nringlet; ++ringlet) {
          const auto first = std::to_integer<Index>(expected_byte(number, ringlet, span.offset()));
          detail::queue_copy(table.slice(0, first, first + span.size()),
                             {span.data(ringlet), "u8", {span.size()}, ring.options().space});
        }
        written += count;
        continue;
      }
      const Index count = open.front().size() / frame_nbyte;
      const Index held_back =
          open.size() == 1 && pick(random, 0, 3) == 0 ? pick(random, 0, count) : 0;
      commit(open.front(), frame_nbyte, (count - held_back) * frame_nbyte);
      written -= held_back;
      open.pop_front();
    }
  }
}

// Whatever a reader is given must be right; only one that is late or overrunnable may lose any.
std::string check_span(const ReadSpan& span, Index number, const Script::Sequence& sequence,
                       bool may_lose) {
  std::vector<Gap> gaps;
  span.collect_gaps(gaps);
  std::vector<std::byte> copy(sequence.nringlet * span.size());
  const Index spoiled = span.copy_to(copy.data(), span.size());
  if (!may_lose && spoiled + span.skipped_nbyte() > 0) return "a guaranteed reader lost data";
  if (spoiled % sequence.frame_nbyte + span.offset() % sequence.frame_nbyte > 0)
    return "part of a frame was lost";
  for (Index i = spoiled; i < span.size(); ++i) {
    for (Index ringlet = 0; ringlet < sequence.nringlet; ++ringlet) {
      if (copy[ringlet * span.size() + i] != expected_byte(number, ringlet, span.offset() + i)) {
        return fmt::format("byte {} of sequence {} is wrong", span.offset() + i, number);
      }
    }
    const Index frame = (span.offset() + i) / sequence.frame_nbyte;
    if (i % sequence.frame_nbyte == 0 &&
        missing_share(gaps, {{frame}, {1}}) != (is_flagged(frame) ? 1 : 0)) {
      return fmt::format("frame {} of sequence {} is wrongly flagged", frame, number);
    }
  }
  return "";
}

std::string read_all(RingReader reader, const Script& script, bool late, bool guaranteed,
                     Random random) {
  const Index leave_after = pick(random, 0, 5) == 0 ? pick(random, 0, 30) : -1;
  Index nspan = 0;
  Index nsequence = 0;
  for (; reader.open_next(); ++nsequence) {
    const Index number = std::stoll(reader.sequence().name);
    if (!late && number != nsequence) return "a sequence was skipped";
    const Script::Sequence& sequence = script.sequences[number];
    const bool may_lose = !guaranteed || (late && nsequence == 0);
    const Index overlap = pick(random, 0, 10);
    ReadSpan previous;
    for (Index frame = 0; pick(random, 0, 150) > 0;) {
      if (nspan++ == leave_after) return "";
      const Index gulp = pick(random, 0, 30) == 0 ? pick(random, 100, 400) : pick(random, 1, 50);
      ReadSpan span =
          reader.acquire(frame * sequence.frame_nbyte, (gulp + overlap) * sequence.frame_nbyte);
      const Index nframe = std::clamp<Index>(sequence.nframe - frame, 0, gulp + overlap);
      if (span.skipped_nbyte() + span.size() != nframe * sequence.frame_nbyte)
        return "a span has the wrong length";
      if (span.at_end()) break;
      std::string complaint = check_span(span, number, sequence, may_lose);
      if (previous.size() > 0) complaint += check_span(previous, number, sequence, may_lose);
      if (!complaint.empty()) return complaint;
      previous = pick(random, 0, 3) == 0 ? std::move(span) : ReadSpan();
      frame += gulp + (pick(random, 0, 20) == 0 ? pick(random, 0, 300) : 0);
    }
  }
  return late || nsequence == std::ssize(script.sequences) ? "" : "the last sequence never came";
}

TEST(RingProperties, EveryReaderGetsTheRightBytesOrIsToldWhatItLost) {
  for_random_cases([](Random& random) {
    const Script script(random);
    const Ring ring(
        {.space = pick_one<Space>(random, {Space::system, Space::cuda, Space::cuda_host}),
         .storage = pick_one<RingStorage>(random, {RingStorage::automatic, RingStorage::ghost})});
    std::vector<std::future<std::string>> threads;
    const auto add_readers = [&](bool late) {
      for (Index i = pick(random, 0, 2); i > 0; --i) {
        const bool guaranteed = pick(random, 0, 2) > 0;
        threads.push_back(std::async(std::launch::async, read_all,
                                     RingReader(ring, Guarantee{guaranteed}), std::cref(script),
                                     late, guaranteed, Random(random())));
      }
    };
    add_readers(false);
    threads.push_back(std::async(std::launch::async, [&, seed = random()] {
      write_all(ring, script, Random(seed));
      return std::string();
    }));
    std::this_thread::yield();
    add_readers(true);
    std::string complaints;
    for (auto& thread : threads) {
      try {
        complaints += thread.get();
      } catch (const Cancelled&) {
        if (script.cancel_after < 0) complaints += "cancelled for no reason";
      }
    }
    return complaints;
  });
}

}  // namespace
}  // namespace bifrost::test
