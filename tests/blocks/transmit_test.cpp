#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/packets.hpp>
#include <cstdlib>
#include <cstring>

namespace bifrost::test {
namespace {

constexpr Index lwa_hz = 196'000'000;
constexpr Index lwa_tag = 333'200'000'000'000'000;

Axis time_axis(const Rational& start, const Rational& step) {
  return {"time", streamed, Scale{start, step}, "s"};
}
Axis ticks(Index start, Index step) { return time_axis({start, lwa_hz}, {step, lwa_hz}); }
Axis channel_axis(Index first, Index count, const Rational& width = {1, 40}) {
  return {"freq", count, Scale{first * width, width}, "MHz"};
}
Rational tuned_mhz(Index word) { return {196 * word, Index{1} << 32}; }

// The payload formulas of packets.json.
std::string formula(bool floats, Index nbyte, Index t, Index s) {
  std::string bytes(nbyte, 0);
  for (Index k = 0; k < nbyte; k += floats ? 4 : 1) {
    const float number = static_cast<float>(16'000 * t + 1600 * s + k + 16) / 16;
    if (floats)
      std::memcpy(&bytes[k], &number, 4);
    else
      bytes[k] = static_cast<char>(31 * t + 17 * s + 7 * k + (k >> 8) + 1);
  }
  return bytes;
}

struct Case {
  std::string format;
  Header header;
  Index ntime, nsource, payload_nbyte;
  /// The bytes that one source has side by side in the stream; 0 for all.
  Index unit = 0;

  RawSequence stream() const {
    RawSequence sequence{header};
    const Index step = unit > 0 ? unit : payload_nbyte;
    for (Index t = 0; t < ntime; ++t) {
      std::string set(nsource * payload_nbyte, 0);
      for (Index s = 0; s < nsource; ++s) {
        const std::string payload = formula(header.dtype.is_floating(), payload_nbyte, t, s);
        for (Index k = 0; k < payload_nbyte; k += step)
          payload.copy(&set[k * nsource + s * step], step, k);
      }
      sequence.bytes += set;
    }
    return sequence;
  }
};

std::vector<Case> cases_of_the_original() {
  const Axis pol{"pol", 2};
  const Axis spectra = time_axis({1, 25}, {1, 25'000});
  const Axis tunings{"tuning", 2,
                     Scale{tuned_mhz(832'697'741), tuned_mhz(1'621'569'285 - 832'697'741)}, "MHz"};
  const Value::Map link{{"link", 1}};
  const Value::Map band{{"gain", 20},
                        {"cfreq", tuned_mhz(1'621'569'285).to_double()},
                        {"cfreq_units", "MHz"},
                        {"bw", 0.1},
                        {"bw_units", "MHz"}};
  std::vector<Case> cases{
      {"generic_64", {"u8", {{"time"}}}, 4, 2, 64},
      {"simple", {.dtype = "ci16", .axes = {{"time"}}, .time_tag = 1000}, 8, 1, 8192},
      {"chips_8",
       {.dtype = "ci4",
        .axes = {spectra, channel_axis(1234, 8), {"station", 64}, pol},
        .keys = link},
       16,
       4,
       256,
       32},
      {"pbeam1_8",
       {.dtype = "f32",
        .axes = {time_axis({24, 25}, {24, 25'000}), channel_axis(600, 24), {"pol", 4}},
        .keys = link},
       16,
       3,
       128},
      {"cor_4",
       {.dtype = "cf32",
        .axes = {ticks(lwa_tag, 5 * lwa_hz),
                 {"baseline", 6},
                 channel_axis(600, 4),
                 {"pol_i", 2},
                 {"pol_j", 2}},
        .keys = {{"gain", 3}}},
       8,
       6,
       128},
      {"tbn",
       {.dtype = "ci8",
        .axes = {ticks(lwa_tag + 3'010'560, 1960), {"station", 2}, pol},
        .keys = band},
       13,
       4,
       1024,
       2},
      {"drx", {"ci4", {ticks(lwa_tag + 163'840, 10), tunings, pol}}, 5, 4, 4096, 1},
      {"drx8", {"ci8", {ticks(lwa_tag + 163'840, 10), tunings, pol}}, 2, 4, 8192, 2},
      {"tbf",
       {"ci4", {ticks(lwa_tag, 7840), channel_axis(1200, 36), {"station", 256}, pol}},
       4,
       3,
       6144},
      {"vbeam_8", {"cf32", {spectra, {"freq", 8}, pol}}, 8, 1, 128}};

  for (Index nbeam = 1; nbeam <= 4; ++nbeam) {
    cases.push_back({fmt::format("ibeam{}_8", nbeam),
                     {.dtype = "cf32",
                      .axes = {spectra, channel_axis(600, 24), {"beam", nbeam}, pol},
                      .keys = link},
                     16,
                     3,
                     128 * nbeam});
  }
  return cases;
}

TEST(Transmit, WritesTheFilesOfTheOriginalBifrostByteForByte) {
  const char* data = std::getenv("BIFROST_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "BIFROST_TEST_DATA does not name the folder of sample files";
  for (const Case& each : cases_of_the_original()) {
    const std::string stem =
        each.format.starts_with("pbeam") ? "pbeam" : each.format.substr(0, each.format.find('_'));
    const std::string file = fmt::format("{}/packets/{}.bin", data, stem);
    EXPECT_TRUE(transmitted(each.stream(), {.format = each.format}) == file_contents(file)) << file;

    const Captured read =
        run_capture({.format = each.format, .files = {file}, .nsrc = each.nsource});
    EXPECT_TRUE(transmitted(read.sequences.at(0), {.format = each.format}, 5000) ==
                file_contents(file))
        << file << ", relayed";
  }
}

// The header of the last packet, as the format's description has it.
void expect_last_packet(const Case& each, const std::string& header, TransmitOptions options = {}) {
  options.format = each.format;
  const std::string all = transmitted(each.stream(), options);
  const std::string last = header + formula(each.header.dtype.is_floating(), each.payload_nbyte,
                                            each.ntime - 1, each.nsource - 1);
  ASSERT_EQ(all.size(), last.size() * each.ntime * each.nsource) << each.format;
  EXPECT_EQ(all.substr(all.size() - last.size(), header.size()), header) << each.format;
  EXPECT_TRUE(all.ends_with(last)) << each.format;
}

TEST(Transmit, WritesTheFormatsThatTheOriginalCannot) {
  const Axis pol{"pol", 2};
  const Rational narrow(196, 8192);
  const Axis spectra = ticks(lwa_tag, 8192);
  expect_last_packet({"snap2",
                      {"ci4", {spectra, channel_axis(400, 4, narrow), {"station", 64}, pol}},
                      3,
                      2,
                      256,
                      64},
                     big(8, 2) + big(4, 1'700'000'000) + big(2, 64) + big(2, 128) + big(2, 4) +
                         big(2, 4) + big(4, 0) + big(4, 400) + big(4, 64));
  expect_last_packet({"zcu102_4",
                      {"ci4", {spectra, channel_axis(400, 8, narrow), {"station", 16}, pol}},
                      3,
                      2,
                      128},
                     big(8, 2) + big(4, 1'700'000'000) + big(2, 32) + big(2, 32) + big(2, 4) +
                         big(2, 8) + big(4, 1) + big(4, 404) + big(4, 0));
  expect_last_packet({"tbx64_16",
                      {"ci4", {spectra, channel_axis(400, 32, narrow), {"station", 64}, pol}},
                      3,
                      2,
                      2048},
                     big(4, 0xDEC0DE5C) + big(1, 8) + big(3, 2) + big(4, 0) + big(4, 416) +
                         big(2, 64) + big(2, 16) + big(8, lwa_tag + 16'384));
  expect_last_packet(
      {"ibeam-wide", {"cf32", {time_axis(1, {1, 25'000}), channel_axis(40, 600), pol}}, 3, 2, 4800},
      big(2, 2) + big(2, 0) + big(2, 300) + big(2, 1) + big(2, 2) + big(2, 340) + big(8, 25'003),
      {.nsrc = 2});
  expect_last_packet({"cor-ticks",
                      {"cf32",
                       {ticks(lwa_tag, 2'000'000),
                        {"baseline", 3},
                        channel_axis(600, 2),
                        {"pol_i", 2},
                        {"pol_j", 2}}},
                      3,
                      3,
                      64},
                     big(4, 0xDEC0DE5C) + big(4, 0x02010101) + big(4, 0) + big(2, 600) + big(2, 0) +
                         big(8, lwa_tag + 4'000'000) + big(4, 2'000'000) + big(4, 0x00020002));
  // 2016-12-31T23:59:58.5 lies in half-year 33.
  expect_last_packet({"vdif_1032",
                      {"u8", {time_axis({2'966'457'597, 2}, {1, 4000}), {"thread", 2}}},
                      3,
                      2,
                      1000,
                      1},
                     little(4, 184 * 86'400 - 1) + little(4, 33 << 24) + little(4, 1 << 29 | 129) +
                         little(4, 7 << 26 | 1 << 16) + little(4, 1 << 24 | 2) +
                         little(4, 0xACABFEED) + little(8, 0));
}

TEST(Transmit, WhatItSendsIsCapturedWithTheSameCoordinates) {
  const TemporaryFolder folder;
  for (const Case& each : cases_of_the_original()) {
    for (const std::string& format :
         {each.format, std::string("spead"), std::string("spead_100")}) {
      const bool is_own = format == each.format;
      const std::string file = folder.path() + "/packets";
      Pipeline pipeline;
      BlockChainer chain(pipeline);
      RawSequence stream = each.stream();
      // Enough for whole heaps.
      while (!is_own && stream.nframe() % (stream.header.frame_nbit() < 2048 ? 8192 : 64) != 0)
        stream.bytes += stream.bytes;
      add_raw_source(chain, stream, 100);
      chain.blocks.transmit({.format = format,
                             .file = file,
                             .reorder = format.starts_with("generic") || !is_own ? 0 : 3});
      pipeline.run();
      const Captured got =
          run_capture({.format = format, .files = {file}, .nsrc = is_own ? each.nsource : 1});
      ASSERT_EQ(got.sequences.size(), 1) << each.format << " as " << format;
      EXPECT_TRUE(got.sequences[0].bytes == stream.bytes) << each.format << " as " << format;
      for (const Axis& axis : each.header.axes) {
        if (axis.scale) {
          EXPECT_EQ(got.sequences[0].header.axis(axis.label).scale, axis.scale)
              << each.format << " as " << format;
        }
      }
    }
  }
}

TEST(Transmit, LostSamplesAreNotSentAsZeros) {
  RawSequence stream = cases_of_the_original()[2].stream();
  stream.gaps = {{Box{{5, 2, 17, 0}, {2, 1, 1, 1}}}};
  const std::string sent = transmitted(stream, {.format = "chips"});
  std::vector<std::string> datagrams;
  for (std::size_t start = 0; start < sent.size(); start += 272)
    datagrams.push_back(sent.substr(start, 272));
  const Captured got = run_capture({.format = "chips", .nsrc = 4}, datagrams);
  EXPECT_EQ(got.stats.packets_missing, 2);
  EXPECT_TRUE(got.sequences.at(0).is_flagged({6, 7, 31, 1}));
}

TEST(Transmit, RefusesAStreamThatAReceiverWouldMislabel) {
  const RawSequence good = cases_of_the_original()[2].stream();
  const auto changed = [&](const std::function<void(Header&)>& change) {
    RawSequence stream = good;
    change(stream.header);
    transmitted(stream, {.format = "chips"});
  };
  EXPECT_ERROR(changed([](Header& h) { h.axes[0].scale->step *= 2; }), "give sample_rate");
  EXPECT_ERROR(changed([](Header& h) { h.axes[0].scale->offset += Rational(1, 50'000); }),
               "give epoch_utc");
  EXPECT_ERROR(changed([](Header& h) { h.axes[1].scale->offset += Rational(1, 80); }),
               "give first_mhz");
  EXPECT_ERROR(changed([](Header& h) { h.axes[1].scale->step *= -1; }), "reverse the axis");
  EXPECT_ERROR(changed([](Header& h) { h.axes[1].scale->offset = 2000; }),
               "first channel would be 80000");
  EXPECT_ERROR(changed([](Header& h) { h.dtype = "u8"; }), "chips carries ci4");
  EXPECT_ERROR(transmitted(good, {.format = "chips", .nsrc = 2}), "makes 4 sources");
  EXPECT_ERROR(transmitted(good, {.format = "chip"}), "did you mean 'chips'");
  EXPECT_ERROR(transmitted(good, {.format = "chips", .loss = 2}), "loss is 2");
}

TEST(Transmit, PacingNeverRunsAhead) {
  const auto start = std::chrono::steady_clock::now();
  transmitted(cases_of_the_original()[2].stream(), {.format = "chips", .speed = 0.01});
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(60));
}

}  // namespace
}  // namespace bifrost::test
