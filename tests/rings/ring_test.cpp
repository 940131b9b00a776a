#include <bifrost/core/host/wakeup.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <cstring>
#include <future>

namespace bifrost::test {
namespace {

std::byte byte_at(Index offset) { return static_cast<std::byte>(offset % 251); }

void fill(const WriteSpan& span) {
  for (Index i = 0; i < span.size(); ++i) span.data()[i] = byte_at(span.offset() + i);
}

void write(RingWriter& writer, Index nbyte) {
  WriteSpan span = writer.reserve(nbyte);
  fill(span);
  span.commit();
}

bool is_intact(const ReadSpan& span) {
  for (Index i = 0; i < span.size(); ++i) {
    if (span.data()[i] != byte_at(span.offset() + i)) return false;
  }
  return span.size() > 0;
}

// Sizes are in units of 64 KiB, a whole number of pages on any host.
constexpr Index unit = 64 << 10;

class Rings : public testing::TestWithParam<RingStorage> {
 protected:
  Ring ring{{.name = "test", .storage = GetParam()}};
  RingWriter writer{ring};

  void begin(SequenceInfo info = {}) {
    writer.begin_sequence(std::move(info), {.buffer_nbyte = 4 * unit});
  }
};

INSTANTIATE_TEST_SUITE_P(Storage, Rings,
                         testing::Values(RingStorage::mirrored, RingStorage::ghost));

TEST_P(Rings, KeptMemoryOutlivesItsSpanAndGrowth) {
  RingReader reader(ring);
  begin();
  reader.open_next();
  write(writer, 3 * unit);
  reader.acquire(2 * unit, unit);
  WriteSpan written = writer.reserve(2 * unit);
  fill(written);
  const std::byte* last_written = written.data() + 2 * unit - 1;
  const std::shared_ptr<void> of_writer = written.memory();
  written.commit();
  ReadSpan read = reader.acquire(3 * unit, 2 * unit);
  const std::byte* last_read = read.data() + 2 * unit - 1;
  const std::shared_ptr<void> of_reader = read.memory();
  read.release();
  EXPECT_EQ(read.memory(), nullptr);

  write(writer, 64 * unit);
  EXPECT_TRUE(is_intact(reader.acquire(5 * unit, 64 * unit)));
  EXPECT_EQ(*last_written, byte_at(5 * unit - 1));
  EXPECT_EQ(*last_read, byte_at(5 * unit - 1));
}

TEST_P(Rings, AnInterruptedWaitCanBeTakenUpAgain) {
  RingReader reader(ring);
  begin();
  reader.open_next();
  {
    const auto refuse = [] { throw Error("interrupted"); };
    const detail::InterruptCheck check(refuse);
    EXPECT_ERROR(reader.acquire(0, unit), "interrupted");
  }
  write(writer, unit);
  EXPECT_TRUE(is_intact(reader.acquire(0, unit)));
}

TEST_P(Rings, AStreamCanBeEndedBehindAStuckWriter) {
  RingReader reader(ring);
  begin();
  write(writer, unit);
  const WriteSpan stuck = writer.reserve(unit);
  auto nbyte = std::async(std::launch::async, [&] {
    Index total = 0;
    while (reader.open_next()) total += reader.acquire(0, 2 * unit).size();
    return total;
  });
  ring.end_stream();
  EXPECT_EQ(nbyte.get(), unit);
}

TEST_P(Rings, SpansAcrossTheWrapAreContiguous) {
  RingReader reader(ring);
  begin();
  ASSERT_TRUE(reader.open_next());
  write(writer, 100);
  for (Index offset = 0; offset < 20 * unit; offset += unit - 7) {
    write(writer, unit - 7);
    EXPECT_TRUE(is_intact(reader.acquire(offset, unit + 93)));
  }
  EXPECT_EQ(ring.status().capacity_nbyte, 4 * unit);
}

TEST_P(Rings, AGuaranteedReaderHoldsTheWriterBackFromTheMomentItAttaches) {
  std::optional<RingReader> reader(std::in_place, ring);
  begin();
  for (int i = 0; i < 4; ++i) write(writer, unit);
  EXPECT_FALSE(writer.try_reserve(1));
  reader->open_next();
  EXPECT_TRUE(is_intact(reader->acquire(unit, unit)));
  EXPECT_TRUE(writer.try_reserve(unit));
  EXPECT_FALSE(writer.try_reserve(unit + 1));
  reader.reset();
  EXPECT_TRUE(writer.try_reserve(2 * unit));
}

TEST_P(Rings, AReaderIsProtectedBetweenSequences) {
  RingReader reader(ring);
  begin({.name = "first"});
  reader.open_next();
  reader.close_sequence();
  for (int i = 0; i < 9; ++i) write(writer, unit);
  begin({.name = "second"});
  for (int i = 0; i < 4; ++i) write(writer, unit);
  EXPECT_FALSE(writer.try_reserve(1));
  ASSERT_TRUE(reader.open_next());
  EXPECT_EQ(reader.sequence().name, "second");
  EXPECT_TRUE(is_intact(reader.acquire(0, 4 * unit)));
}

TEST_P(Rings, AnOverrunReaderLearnsWhichWholeFramesItLost) {
  constexpr Index frame = 1000;
  RingReader reader(ring, Guarantee::overrunnable);
  begin({.frame_nbyte = frame});
  reader.open_next();
  for (int i = 0; i < 3; ++i) write(writer, 100 * frame);
  // 300,000 bytes in a ring of 262,144: the first 37,856 are gone, which spoils 38 frames.
  const ReadSpan span = reader.acquire(0, 100 * frame);
  EXPECT_EQ(span.skipped_nbyte(), 38 * frame);
  EXPECT_EQ(span.offset(), 38 * frame);
  EXPECT_TRUE(is_intact(span));
  EXPECT_EQ(span.overwritten_nbyte(), 0);
  write(writer, 10 * frame);
  EXPECT_EQ(span.overwritten_nbyte(), 10 * frame);
  EXPECT_EQ(ring.status().readers.at(0).lost_nbyte, 48 * frame);
  const ReadSpan gone = reader.acquire(0, frame);
  EXPECT_EQ(gone.size(), 0);
  EXPECT_FALSE(gone.at_end());
}

TEST_P(Rings, ALateReaderGetsWhatSurvives) {
  begin({.frame_nbyte = 4});
  for (int i = 0; i < 7; ++i) write(writer, unit);
  RingReader reader(ring);
  ASSERT_TRUE(reader.open_latest());
  EXPECT_EQ(reader.available(), (Range{3 * unit, 7 * unit}));
  EXPECT_FALSE(writer.try_reserve(1));
  const ReadSpan span = reader.acquire(2 * unit, 2 * unit);
  EXPECT_EQ(span.skipped_nbyte(), unit);
  EXPECT_TRUE(is_intact(span));
}

TEST_P(Rings, SequencesOpenByNameTagAndTime) {
  const Rational tick(1, 196'000'000);
  const Rational epoch = 1'700'000'000;
  for (const Index i : {0, 1, 2}) {
    begin({.name = "scan" + std::to_string(i),
           .time_tag = 100 + 10 * i,
           .frame_nbyte = 8,
           .clock = Scale{epoch + i, tick}});
    write(writer, 800);
  }
  RingReader reader(ring);
  reader.open_by_name("scan1");
  EXPECT_EQ(reader.sequence().time_tag, 110U);
  reader.open_by_time_tag(109);
  EXPECT_EQ(reader.sequence().name, "scan0");
  EXPECT_EQ(reader.open_by_time(epoch + 1 + tick * Rational(85, 2)), 42 * 8);
  EXPECT_EQ(reader.sequence().name, "scan1");
  EXPECT_EQ(reader.open_by_time(epoch + 3), Index{196'000'000} * 8);
  ASSERT_TRUE(reader.open_earliest());
  EXPECT_TRUE(is_intact(reader.acquire(0, 800)));
  ASSERT_TRUE(reader.open_latest());
  EXPECT_EQ(reader.sequence().name, "scan2");
  EXPECT_ERROR(reader.open_by_name("scan3"), "no sequence named 'scan3'");
  EXPECT_ERROR(reader.open_by_time_tag(99), "time tag of 99");
  EXPECT_ERROR(reader.open_by_time(epoch + Rational(1, 2)), "no sequence at time");
}

TEST_P(Rings, SeveralWriteSpansCommitInOrderEvenAcrossGrowth) {
  RingReader reader(ring);
  begin();
  reader.open_next();
  write(writer, 100);
  WriteSpan first = writer.reserve(2 * unit);
  WriteSpan second = writer.reserve(5 * unit - 100);
  fill(second);
  fill(first);
  EXPECT_ERROR(second.commit(), "in the order");
  EXPECT_ERROR(first.commit(1), "only the newest");
  EXPECT_ERROR(writer.end_sequence(), "while a span is open");
  first.commit();
  second.commit(unit);
  writer.end_sequence();
  const ReadSpan all = reader.acquire(0, 9 * unit);
  EXPECT_EQ(all.size(), 3 * unit + 100);
  EXPECT_TRUE(is_intact(all));
  EXPECT_TRUE(reader.acquire(3 * unit + 100, 1).at_end());
}

TEST_P(Rings, WhatIsNotCommittedIsHandedOutAgain) {
  begin();
  write(writer, 3 * unit + 100);
  WriteSpan span = writer.reserve(unit);
  std::memset(span.data(), 7, unit);
  span.commit(0);
  ring.resize(8 * unit);
  span = writer.reserve(unit);
  EXPECT_EQ(std::count(span.data(), span.data() + unit, std::byte{7}), unit);
}

TEST_P(Rings, AReadLargerThanTheRingMakesItGrow) {
  RingReader reader(ring);
  begin();
  reader.open_next();
  write(writer, unit);
  const ReadSpan held = reader.acquire(0, unit);
  auto writing = std::async([&] {
    for (int i = 0; i < 20; ++i) write(writer, unit);
  });
  EXPECT_TRUE(is_intact(reader.acquire(unit, 20 * unit)));
  writing.get();
  EXPECT_TRUE(is_intact(held));
}

TEST_P(Rings, GapsTravelWithTheirFrames) {
  RingReader reader(ring);
  begin({.frame_nbyte = 4});
  reader.open_next();
  const std::array flagged{Gap{{{3, 1}, {20, 2}}, 0.5}};
  writer.reserve(80).commit(40, flagged);
  write(writer, 40);
  std::vector<Gap> gaps;
  reader.acquire(20, 60).collect_gaps(gaps);
  EXPECT_THAT(gaps, testing::ElementsAre(Gap{{{5, 1}, {5, 2}}, 0.5}));
}

TEST_P(Rings, CancellingWakesEveryWait) {
  RingReader holder(ring);
  RingReader hungry(ring);
  RingReader expectant(ring);
  begin();
  for (int i = 0; i < 4; ++i) write(writer, unit);
  hungry.open_next();
  expectant.open_next();
  auto reading = std::async([&] { hungry.acquire(5 * unit, 1); });
  auto opening = std::async([&] { expectant.open_next(); });
  auto writing = std::async([&] { writer.reserve(unit); });
  wait_until([&] {
    const std::vector<ReaderStatus> readers = ring.status().readers;
    return readers[0].holds_writer && readers[1].starved && readers[2].starved;
  });
  hungry.cancel();
  EXPECT_THROW(reading.get(), Cancelled);
  ring.cancel();
  EXPECT_THROW(opening.get(), Cancelled);
  EXPECT_THROW(writing.get(), Cancelled);
}

TEST(Ring, EndsWithoutASequence) {
  const Ring ring;
  RingReader reader(ring);
  auto opened = std::async([&] { return reader.open_next(); });
  {
    const RingWriter writer(ring);
  }
  EXPECT_FALSE(opened.get());
  EXPECT_ERROR(RingWriter{ring}, "already has a writer");
}

TEST(Ring, StaysWithinItsBudget) {
  const MemoryBudget budget(8 * unit);
  {
    RingWriter writer(Ring({.name = "small", .budget = budget}));
    writer.begin_sequence({}, {.buffer_nbyte = 2 * unit});
    write(writer, unit);
    EXPECT_EQ(budget.used(), 2 * unit);
    EXPECT_ERROR(writer.reserve(16 * unit),
                 "ring 'small' needs 1.0 MiB, but the memory limit is 512.0 KiB");
    write(writer, unit);
  }
  EXPECT_EQ(budget.used(), 0);
}

TEST(Ring, ForgetsEmptySequencesThatNoGuaranteedReaderNeeds) {
  const Ring ring;
  RingReader sleeper(ring, Guarantee::overrunnable);
  RingReader careful(ring);
  auto counted = std::async([&] {
    Index count = 0;
    while (careful.open_next()) ++count;
    return count;
  });
  {
    RingWriter writer(ring);
    for (int i = 0; i < 10'000; ++i) writer.begin_sequence({.name = std::to_string(i)});
  }
  EXPECT_EQ(counted.get(), 10'000);
  ASSERT_TRUE(sleeper.open_next());
  EXPECT_GT(ring.status().readers.at(0).lost_nsequence, 5000);
  EXPECT_EQ(sleeper.sequence().name, std::to_string(ring.status().readers.at(0).lost_nsequence));
}

}  // namespace
}  // namespace bifrost::test
