#include <sys/mman.h>
#include <unistd.h>

#include <bifrost/tests/support/checks.hpp>
#include <future>

namespace bifrost::test {
namespace {

constexpr Index page = 4096;

std::byte pattern_at(Index sequence, Index ringlet, Index offset) {
  return static_cast<std::byte>((offset + 7 * ringlet + 31 * sequence) % 251);
}

void write_pattern(RingWriter& writer, Index nbyte, Index sequence = 0, Index nringlet = 1,
                   std::span<const Gap> gaps = {}) {
  WriteSpan span = writer.reserve(nbyte);
  for (Index ringlet = 0; ringlet < nringlet; ++ringlet) {
    for (Index i = 0; i < nbyte; ++i)
      span.data(ringlet)[i] = pattern_at(sequence, ringlet, span.offset() + i);
  }
  span.commit(nbyte, gaps);
}

bool has_pattern(const ReadSpan& span, Index sequence = 0, Index nringlet = 1) {
  for (Index ringlet = 0; ringlet < nringlet; ++ringlet) {
    for (Index i = 0; i < span.size(); ++i) {
      if (span.data(ringlet)[i] != pattern_at(sequence, ringlet, span.offset() + i)) return false;
    }
  }
  return span.size() > 0;
}

const std::string shared_name = "test-" + std::to_string(getpid());

class SharedRings : public testing::Test {
 protected:
  Ring ring{{.storage = RingStorage::mirrored}};
  std::optional<SharedRing> shared{std::in_place, ring, SharedRingOptions{shared_name}};
  std::optional<RingWriter> writer{ring};

  void begin(SequenceInfo info = {}) { writer->begin_sequence(std::move(info), {page, 8 * page}); }
  static RingReader opened(Guarantee guarantee = Guarantee::guaranteed) {
    RingReader guest = attach_ring({.name = shared_name, .guarantee = guarantee});
    guest.open_next();
    return guest;
  }
};

TEST_F(SharedRings, AGuestSeesTheWritersOwnMemoryAndCannotChangeIt) {
  begin();
  RingReader guest = opened();
  WriteSpan written = writer->reserve(page);
  std::byte* first = written.data();
  written.commit();
  const ReadSpan span = guest.acquire(0, page);
  *first = std::byte{42};
  EXPECT_NE(span.data(), first);
  EXPECT_EQ(*span.data(), std::byte{42});
  EXPECT_NE(mprotect(const_cast<std::byte*>(span.data()), page, PROT_READ | PROT_WRITE), 0);
}

TEST_F(SharedRings, SequencesKeepTheirDescriptionsAndCanBeLookedUp) {
  const SequenceInfo first{"caf\xe9",
                           ~std::uint64_t{0},
                           std::string("\0\xff{", 3) + std::string(1 << 20, 'h'),
                           1,
                           8,
                           0,
                           Scale{Rational(5, 3), Rational(1, 196'000'000)}};
  begin(first);
  write_pattern(*writer, page);
  begin({.name = "second"});
  RingReader guest = attach_ring({shared_name});
  guest.open_latest();
  EXPECT_EQ(guest.sequence().name, "second");
  EXPECT_EQ(guest.written_at_attach(), 0);
  EXPECT_ERROR(guest.open_by_name("third"), "holds no sequence named 'third'");
  EXPECT_EQ(guest.open_by_time(first.clock->at(5)), 40);
  const SequenceInfo& seen = guest.sequence();
  EXPECT_TRUE(std::tie(seen.name, seen.time_tag, seen.header, seen.clock) ==
              std::tie(first.name, first.time_tag, first.header, first.clock));
  EXPECT_EQ(guest.written_at_attach(), std::nullopt);
  EXPECT_TRUE(has_pattern(guest.acquire(0, 2 * page)));
}

TEST_F(SharedRings, AGuaranteedGuestHoldsTheWriterUntilItLeaves) {
  begin();
  std::optional<RingReader> guest = opened();
  for (int i = 0; i < 8; ++i) write_pattern(*writer, page);
  EXPECT_FALSE(writer->try_reserve(page));
  EXPECT_EQ(ring.status().readers.at(0).pid, getpid());
  guest->acquire(page, page);
  write_pattern(*writer, page);
  EXPECT_FALSE(writer->try_reserve(page));
  guest.reset();
  write_pattern(*writer, page);
  wait_until([&] { return shared->nreader() == 0; });
}

TEST_F(SharedRings, AnOverrunGuestLearnsWhatItLost) {
  begin({.frame_nbyte = 8});
  RingReader guest = opened(Guarantee::overrunnable);
  for (int i = 0; i < 10; ++i) write_pattern(*writer, page);
  const ReadSpan span = guest.acquire(0, 4 * page);
  EXPECT_EQ(span.skipped_nbyte(), 2 * page);
  EXPECT_TRUE(has_pattern(span));
  write_pattern(*writer, 100);
  EXPECT_EQ(span.overwritten_nbyte(), 104);
  EXPECT_EQ(ring.status().readers.at(0).lost_nbyte, 2 * page + 104);
}

TEST_F(SharedRings, AGuestThatStartsAtTheNewestLeavesTheWriterAllOfAFullRing) {
  begin();
  for (int i = 0; i < 20; ++i) write_pattern(*writer, page);
  RingReader guest = attach_ring({.name = shared_name, .from_newest = true});
  guest.open_next();
  EXPECT_EQ(guest.written_at_attach(), 20 * page);
  for (int i = 0; i < 8; ++i) {
    ASSERT_TRUE(writer->try_reserve(page));
    write_pattern(*writer, page);
  }
  EXPECT_FALSE(writer->try_reserve(page));
  EXPECT_TRUE(has_pattern(guest.acquire(20 * page, 7 * page)));
}

TEST_F(SharedRings, AGuestThatIsDismissedGetsNothingOverwritten) {
  begin();
  RingReader guest = opened();
  for (int i = 0; i < 8; ++i) write_pattern(*writer, page);
  const ReadSpan held = guest.acquire(0, page);
  shared.reset();
  for (int i = 0; i < 8; ++i) write_pattern(*writer, page);
  EXPECT_EQ(held.overwritten_nbyte(), page);
  EXPECT_ERROR(guest.acquire(page, page), "has gone without ending its stream");
}

TEST_F(SharedRings, AGuestCannotMakeTheRingGrow) {
  begin();
  RingReader guest = opened();
  write_pattern(*writer, page);
  guest.expect({1 << 30, 1 << 30});
  EXPECT_ERROR(guest.acquire(0, 8 * page), "has room for spans of 28.0 KiB, not 32.0 KiB");
  write_pattern(*writer, page);
  EXPECT_EQ(ring.status().capacity_nbyte, 8 * page);
  EXPECT_TRUE(has_pattern(guest.acquire(0, 2 * page)));
}

TEST_F(SharedRings, EachWayOfEndingHasItsOwnResult) {
  begin();
  RingReader cancelled = opened();
  auto waiting = std::async(std::launch::async, [&] { cancelled.acquire(0, page); });
  cancelled.cancel();
  EXPECT_THROW(waiting.get(), Cancelled);

  RingReader abandoned = opened();
  RingReader late = opened(Guarantee::overrunnable);
  RingReader promised = opened();
  RingReader told = opened();
  shared.reset();
  EXPECT_ERROR(abandoned.acquire(0, page), "has gone without ending its stream");
  writer.reset();
  EXPECT_THROW(late.open_next(), LeftBehind);
  EXPECT_ERROR(promised.open_next(), "has gone before all was read");
  ring.cancel();
  EXPECT_ERROR(told.acquire(0, page), "has failed or was cancelled");
}

TEST_F(SharedRings, WhatCannotWorkIsRefused) {
  EXPECT_ERROR(SharedRing(Ring(), {shared_name}), "already shares a ring called");
  EXPECT_ERROR(SharedRing(Ring(), {"a/b"}), "is no name for a shared ring");
  EXPECT_ERROR(SharedRing(Ring(), {"x", "everyone"}), "must be owner, group, group:NAME or all");
  EXPECT_ERROR(SharedRing(Ring(), {"x", "group:no such"}), "there is no group 'no such'");
  EXPECT_ERROR(SharedRing(Ring({.space = Space::cuda}), {"x"}), "only one in system");
  const Ring busy;
  const RingReader reader(busy);
  EXPECT_ERROR(SharedRing(busy, {"x"}), "before it has a writer or a reader");
  EXPECT_ERROR(attach_ring({shared_name + "x"}), "did you mean '" + shared_name + "'");

  const SharedRing guarded(Ring(), {.name = shared_name + "-live", .admits_guaranteed = false});
  EXPECT_THROW(attach_ring({shared_name + "-live"}), GuaranteeRefused);
}

struct PlannedSequence {
  Index nringlet;
  Index nbyte;
  Index span_nbyte;
};

bool is_planned_gap(Index offset) { return offset % 1000 < 3; }

void write_planned(const Ring& ring, const std::vector<PlannedSequence>& plan, Random random) {
  RingWriter writer(ring);
  for (Index number = 0; const PlannedSequence& each : plan) {
    writer.begin_sequence({.nringlet = each.nringlet}, {each.span_nbyte});
    for (Index offset = 0; offset < each.nbyte;) {
      const Index nbyte = std::min(each.nbyte - offset, pick(random, 1, each.span_nbyte));
      if (pick(random, 0, 30) == 0) ring.resize(ring.status().capacity_nbyte + page);
      std::vector<Gap> gaps;
      for (Index i = offset; i < offset + nbyte; ++i) {
        if (is_planned_gap(i)) gaps.push_back({{{i}, {1}}});
      }
      write_pattern(writer, nbyte, number, each.nringlet, gaps);
      offset += nbyte;
    }
    ++number;
  }
}

std::string read_planned(RingReader guest, const std::vector<PlannedSequence>& plan,
                         Random random) {
  for (Index number = 0; const PlannedSequence& each : plan) {
    if (!guest.open_next()) return "a sequence is missing";
    Index offset = 0;
    while (true) {
      const ReadSpan span = guest.acquire(offset, pick(random, 1, 4 * each.span_nbyte));
      if (span.at_end()) break;
      if (span.offset() != offset || !has_pattern(span, number, each.nringlet))
        return "wrong bytes";
      std::vector<Gap> gaps;
      span.collect_gaps(gaps);
      for (Index i = offset; i < offset + span.size(); ++i) {
        if (missing_share(gaps, {{i}, {1}}) != (is_planned_gap(i) ? 1 : 0)) return "wrong gaps";
      }
      offset += pick(random, (span.size() + 1) / 2, span.size());
    }
    if (offset != each.nbyte) return "a sequence has the wrong length";
    ++number;
  }
  return guest.open_next() ? "a sequence too many" : "";
}

TEST(SharedRingProperties, GuaranteedGuestsGetEveryByteAndGapThroughGrowthAndRinglets) {
  for_random_cases([](Random& random) {
    std::vector<PlannedSequence> plan(pick(random, 0, 4));
    for (PlannedSequence& each : plan)
      each = {pick_one<Index>(random, {1, 1, 3}), pick(random, 0, 20'000), pick(random, 200, 2000)};
    const Ring ring(
        {.storage = pick_one(random, std::vector{RingStorage::automatic, RingStorage::ghost})});
    const SharedRing shared(ring, {shared_name});
    std::vector<std::future<std::string>> guests(pick(random, 1, 2));
    for (auto& guest : guests) {
      guest = std::async(std::launch::async, read_planned, attach_ring({shared_name}),
                         std::cref(plan), Random(random()));
    }
    write_planned(ring, plan, random);
    std::string faults;
    for (auto& guest : guests) faults += guest.get();
    return faults;
  });
}

}  // namespace
}  // namespace bifrost::test
