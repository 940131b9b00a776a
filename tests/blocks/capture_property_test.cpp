#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/packets.hpp>
#include <map>
#include <set>

namespace bifrost::test {
namespace {

constexpr Index chips_rate = 25'000;

struct Sent {
  Index course = 0;
  Index number = 0;
  Index source = 0;
  double order = 0;
};

std::string chips(Index number, Index source, Index chan0, Index course = 0) {
  return big(1, source + 1) + big(5, 0x0001010000) + big(2, chan0) + big(8, number + 1) +
         pattern(32, number, source + 16 * course);
}

void put_in_order(std::vector<Sent>& sent) {
  std::ranges::sort(sent, {}, [](const Sent& each) {
    return std::tie(each.order, each.course, each.number, each.source);
  });
}

double unit(Random& random) { return static_cast<double>(pick(random, 0, 999)) / 1000; }

/// Checks that each place holds its own packet, or flagged zeros if that is not in `kept`.
std::string fault_in(const RawSequence& sequence, Index first, Index course,
                     const std::set<std::pair<Index, Index>>& kept, CaptureStats& counted) {
  if (sequence.header.axes[0].scale->offset != Rational(first, chips_rate))
    return fmt::format("it starts at {}, not {}",
                       (sequence.header.axes[0].scale->offset * chips_rate).to_double(), first);
  const Index nsource = sequence.header.axis("station").length / 16;
  for (Index place = 0; place < sequence.nframe() * nsource; ++place) {
    const Index frame = place / nsource;
    const Index source = place % nsource;
    const bool is_flagged = sequence.is_flagged({frame, 0, 16 * source, 0});
    ++(is_flagged ? counted.packets_missing : counted.packets_good);
    if (is_flagged && kept.contains({first + frame, source}))
      return fmt::format("packet {} of source {} was lost", first + frame, source);
    if (sequence.bytes.substr(32 * place, 32) !=
        (is_flagged ? std::string(32, 0) : pattern(32, first + frame, source + 16 * course)))
      return fmt::format("frame {} of source {} is wrong", frame, source);
  }
  return "";
}

std::string fault_in(const CaptureStats& stats, const CaptureStats& counted, Index nsent) {
  const Index nreceived =
      stats.packets_good + stats.packets_late + stats.packets_duplicate + stats.packets_invalid;
  if (nreceived == nsent && stats.packets_good == counted.packets_good &&
      stats.packets_missing == counted.packets_missing)
    return "";
  return fmt::format("{} sent, {} in place and {} flagged, but {}", nsent, counted.packets_good,
                     counted.packets_missing, Value(stats.to_map()).to_json());
}

// One packet that no sender of the stream would have sent.
std::string junk(Random& random, Index number, Index nsource, Index& nstray) {
  const std::string usual = chips(number, 0, 7);
  switch (pick(random, 0, 5)) {
    case 0: return usual.substr(0, pick(random, 0, 47));
    case 1: return usual + "more";
    case 2: return chips(number, nsource, 7);
    case 3: return chips(number, 0, 8 + ++nstray);
    case 4: return chips(number - 100'000 * ++nstray, 0, 7);
    default: return chips(number + 100'000 * ++nstray, 0, 7);
  }
}

TEST(CaptureProperties, EveryPacketThatComesInTimeIsKeptInItsPlace) {
  for_random_cases([](Random& random) -> std::string {
    const Index nsource = pick(random, 1, 5);
    const Index window = pick_one<Index>(random, {1, 2, 5, 16, 256});
    const Index first = 1'000'000'000 + pick(random, 0, 1000);
    const Index end = first + pick(random, 30, 700);
    const auto loss = pick_one<double>(random, {0, 0.02, 0.3, 0.8});
    const auto spread = static_cast<double>(pick(random, 0, window));
    const Index outage = pick(random, first + 4, end);
    const Index outage_end = outage + pick_one<Index>(random, {0, 0, 3, 300});

    std::vector<Sent> sent;
    for (Index number = first; number < end; ++number) {
      for (Index source = 0; source < nsource; ++source) {
        const bool is_at_an_end = number < first + 3 || number >= end - 3;
        if (!is_at_an_end && (unit(random) < loss || (number >= outage && number < outage_end)))
          continue;
        const auto order = static_cast<double>(number);
        const bool is_late = !is_at_an_end && pick(random, 0, 99) == 0;
        sent.push_back(
            {0, number, source,
             order + unit(random) * (is_late ? 3.0 * static_cast<double>(window) + 5 : spread)});
        if (pick(random, 0, 49) == 0) sent.push_back({0, number, source, order + 4 * unit(random)});
      }
    }
    put_in_order(sent);

    std::vector<std::string> datagrams;
    std::set<std::pair<Index, Index>> in_time;
    const Index junk_share = pick_one<Index>(random, {0, 0, 3, 20});
    Index newest = 0;
    Index nstray = 0;
    for (const Sent& each : sent) {
      if (pick(random, 0, 99) < junk_share)
        datagrams.push_back(junk(random, each.number, nsource, nstray));
      datagrams.push_back(chips(each.number, each.source, 7));
      newest = std::max(newest, each.number);
      if (each.number >= newest - window) in_time.insert({each.number, each.source});
    }

    const Captured got =
        run_capture({.format = "chips", .nsrc = nsource, .window = window}, datagrams);
    const std::string setup =
        fmt::format("window {}, {} sources, loss {}, junk {}: ", window, nsource, loss, junk_share);
    if (got.sequences.size() != 1) return setup + fmt::format("{} sequences", got.sequences.size());
    if (got.sequences[0].nframe() != end - first)
      return setup + fmt::format("{} frames, not {}", got.sequences[0].nframe(), end - first);
    CaptureStats counted;
    std::string fault = fault_in(got.sequences[0], first, 0, in_time, counted);
    if (fault.empty()) fault = fault_in(got.stats, counted, std::ssize(datagrams));
    return fault.empty() ? "" : setup + fault;
  });
}

TEST(CaptureProperties, RetunesJumpsAndRestartsBeginSequencesAtTheRightFrame) {
  for_random_cases([](Random& random) -> std::string {
    const Index nsource = pick(random, 1, 4);
    const Index window = pick_one<Index>(random, {1, 2, 8, 256});
    const auto spread = static_cast<double>(pick(random, 0, std::min<Index>(window, 8)));
    struct Course {
      Index first, end, chan0;
    };
    std::vector<Course> courses;
    std::vector<Sent> sent;
    std::string story = fmt::format("window {}, {} sources, spread {}", window, nsource, spread);
    double clock = 0;
    for (Index course = 0, ncourse = pick(random, 2, 5); course < ncourse; ++course) {
      Course next{1'000'000, 0, 7};
      if (course > 0) {
        const Course& last = courses.back();
        const Index change = pick(random, 0, 2);
        next.first = change == 0   ? last.end
                     : change == 1 ? last.end + 50'000
                                   : last.first - pick_one<Index>(random, {0, 5000});
        next.chan0 = change == 0 ? 15 - last.chan0 : last.chan0;
        // Packets overtake each other across a retune, but a sender pauses to restart.
        if (change != 0) clock += spread;
      }
      next.end = next.first + pick(random, 20, 400);
      story += fmt::format(", {}-{} on {}", next.first, next.end, next.chan0);
      for (Index number = next.first; number < next.end; ++number, ++clock) {
        for (Index source = 0; source < nsource; ++source)
          sent.push_back({course, number, source, clock + unit(random) * spread});
      }
      courses.push_back(next);
    }
    put_in_order(sent);
    std::vector<std::string> datagrams;
    datagrams.reserve(sent.size());
    for (const Sent& each : sent)
      datagrams.push_back(chips(each.number, each.source, courses[each.course].chan0, each.course));

    const Captured got =
        run_capture({.format = "chips", .nsrc = nsource, .window = window}, datagrams);
    if (got.sequences.size() != courses.size())
      return story + fmt::format(": {} sequences", got.sequences.size());
    CaptureStats counted;
    for (Index i = 0; i < std::ssize(courses); ++i) {
      const RawSequence& sequence = got.sequences[i];
      std::string fault = fault_in(sequence, courses[i].first, i, {}, counted);
      if (fault.empty() &&
          (sequence.nframe() != courses[i].end - courses[i].first || !sequence.gaps.empty()))
        fault = "it lacks packets";
      if (sequence.header.axis("freq").scale->offset != Rational(courses[i].chan0, 40))
        fault = "it has the wrong band";
      if (!fault.empty()) return story + fmt::format(": sequence {}: {}", i, fault);
    }
    const std::string fault = fault_in(got.stats, counted, std::ssize(datagrams));
    return fault.empty() ? "" : story + ": " + fault;
  });
}

TEST(CaptureProperties, EitherTuningOfDrxSplitsTheStreamWhereItChanges) {
  for_random_cases([](Random& random) -> std::string {
    const Index window = pick_one<Index>(random, {2, 6, 256});
    const auto spread = static_cast<double>(pick(random, 0, std::min<Index>(window, 4)));
    const Index nset = pick(random, 16, 30);
    const std::array changes{pick(random, 3, nset - 3), pick(random, 3, nset - 3)};
    const auto word = [&](Index number, Index band) {
      return (Index{1} << 28) * (1 + 2 * band + (number >= changes.at(band) ? 1 : 0));
    };
    std::vector<Sent> sent;
    for (Index i = 0; i < 4 * nset; ++i) {
      const Index number = i / 4;
      sent.push_back({0, number, i % 4, static_cast<double>(number) + unit(random) * spread});
    }
    put_in_order(sent);
    std::vector<std::string> datagrams;
    datagrams.reserve(sent.size());
    for (const Sent& each : sent) {
      datagrams.push_back(big(4, 0xDEC0DE5C) +
                          big(1, 1 + 8 * (1 + each.source / 2) + 128 * (each.source % 2)) +
                          big(7, 0) + big(2, 10) + big(2, 0) + big(8, 40'960 * each.number) +
                          big(4, word(each.number, each.source / 2)) + big(4, 0) +
                          pattern(4096, each.number, each.source));
    }

    const Captured got = run_capture({.format = "drx", .nsrc = 4, .window = window}, datagrams);
    const std::string story =
        fmt::format("window {}, spread {}, changes at {} and {} of {}: ", window, spread,
                    changes[0], changes[1], nset);
    if (got.sequences.size() != (changes[0] == changes[1] ? 2 : 3))
      return story + fmt::format("{} sequences", got.sequences.size());
    Index number = 0;
    for (const RawSequence& sequence : got.sequences) {
      if (sequence.header.time_tag != 40'960 * number || !sequence.gaps.empty())
        return story + fmt::format("frames are missing from {} on", number);
      for (Index set = 0; set < sequence.nframe() / 4096; ++set, ++number) {
        for (Index source = 0; source < 4; ++source) {
          if (sequence.header.axis("tuning").scale->at(source / 2) !=
              Rational(196 * word(number, source / 2), Index{1} << 32))
            return story + fmt::format("set {} has the wrong frequency", number);
          const std::string expected = pattern(4096, number, source);
          for (Index i = 0; i < 4096; i += 65) {
            if (sequence.bytes[4 * (4096 * set + i) + source] != expected[i])
              return story + fmt::format("set {} is wrong", number);
          }
        }
      }
    }
    return number == nset && got.stats.packets_good == 4 * nset ? "" : story + "sets are missing";
  });
}

}  // namespace
}  // namespace bifrost::test
