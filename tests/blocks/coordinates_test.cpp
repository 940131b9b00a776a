#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <numbers>

// After any chain, the header alone must give each sample's time and frequency.
namespace bifrost::test {
namespace {

using testing::ElementsAre;

const Rational odd_epoch = 1'700'000'000 + Rational(1, 196'000'000);

Header voltages(int sideband = 1) {
  return {.dtype = "cf32",
          .axes = {{"time", streamed, Scale{odd_epoch, Rational(1, 1'000'000)}, "s"},
                   {"freq", 4, Scale{100, sideband}, "MHz"},
                   {"pol", 2, std::nullopt, "", {"X", "Y"}}},
          .gulp_nframe = 10,
          .sideband = sideband};
}

template <class... Options>
Header after(const Header& input, const Options&... operations) {
  Plan plan(input);
  (extend(plan, operations), ...);
  return plan.header();
}

TEST(Coordinates, AToneIsFoundAtItsSkyFrequencyInEitherSideband) {
  for (const int sideband : {1, -1}) {
    for (const Index nfft : {15, 64}) {
      const Rational offset_mhz(4, nfft);
      const Tensor data({10 * nfft, 4, 2}, [&](const Shape& at) {
        const double turns = sideband * offset_mhz.to_double() * static_cast<double>(at[0]);
        return at[1] == 2 ? std::polar(1.0, 2 * std::numbers::pi * turns) : 0;
      });
      const Sequence result = run_chain({voltages(sideband), data}, [&](BlockChainer& chain) {
        chain.blocks.slice({"time", 3});
        chain.views.split_axis("time", nfft, "fine");
        chain.blocks.fft({.axes = {"fine"}});
        chain.blocks.fftshift({{"fine"}});
        chain.blocks.detect("stokes_i");
        chain.blocks.accumulate(4);
        chain.blocks.transpose({"time", "pol", "freq", "fine"});
        chain.views.merge_axes("freq", "fine");
        chain.blocks.reverse({"freq"});
        chain.blocks.slice({"freq", 2});
      });
      const Tensor first = reference::slice(result.data, 0, 0, 1);
      const Index peak =
          std::ranges::max_element(first.values, {}, [](Number x) { return x.real(); }) -
          first.values.begin();
      EXPECT_EQ(result.header.axis("freq").scale_in("MHz").at(peak),
                100 + 2 * sideband + offset_mhz);
      EXPECT_EQ(result.header.axis("time").scale,
                (Scale{odd_epoch + Rational(3, 1'000'000), Rational(4 * nfft, 1'000'000)}));
    }
  }
}

TEST(Coordinates, SumsCentreFrequenciesAndKeepTheStartOfTimes) {
  const Header header = after(voltages(), ReduceOptions{"freq", 2}, ScrunchOptions{5});
  EXPECT_EQ(header.axis("freq").scale, (Scale{100.5, 2}));
  EXPECT_EQ(header.axis("time").scale, (Scale{odd_epoch, Rational(5, 1'000'000)}));
  EXPECT_EQ(header.gulp_nframe, 2);
}

TEST(Coordinates, AnInverseTransformRestoresPositiveTimeSteps) {
  const Header split = views::split_axis("time", 8, "fine")(voltages(-1));
  const FftOptions forward{.axes = {"fine"}, .apply_fftshift = true};
  EXPECT_EQ(after(split, forward).axis("fine").scale_in("kHz"), (Scale{500, -125}));
  EXPECT_EQ(
      after(split, forward, FftOptions{.axes = {"fine"}, .inverse = true, .apply_fftshift = true}),
      split);
  EXPECT_EQ(after(split, SliceOptions{"fine", 2}, forward).axis("time").scale->offset,
            odd_epoch + Rational(2, 1'000'000));
}

TEST(Coordinates, NamesFollowTheirEntries) {
  EXPECT_THAT(after(voltages(), ReverseOptions{{"pol"}}).axis("pol").names, ElementsAre("Y", "X"));
  EXPECT_THAT(after(voltages(), SliceOptions{"pol", 1}).axis("pol").names, ElementsAre("Y"));
  EXPECT_TRUE(after(voltages(), DetectOptions{"stokes"}).axis("pol").names.empty());
}

TEST(Views, ChangeOnlyWhatTheySay) {
  const Header header = voltages();
  EXPECT_EQ(views::rename_axis("freq", "chan")(header).summary(), "cf32 [time, chan=4, pol=2]");
  EXPECT_EQ(views::reinterpret_axis(1, std::nullopt, Scale{1, 2}, "GHz")(header).axes[1],
            (Axis{"freq", 4, Scale{1, 2}, "GHz"}));
  EXPECT_EQ(views::reverse_scale(1)(header).axes[1].scale, (Scale{100, -1}));
  EXPECT_EQ(views::add_axis("freq", "beam")(header).summary(),
            "cf32 [time, freq=4, beam=1, pol=2]");
  EXPECT_EQ(views::delete_axis(-1)(views::add_axis(-1)(header)), header);
  EXPECT_EQ(views::astype("i16")(header).summary(), "i16 [time, freq=4, pol=8]");
  EXPECT_EQ(views::split_axis("time", 4)(header).gulp_nframe, 3);
  EXPECT_EQ(views::merge_axes("freq", "freq_split")(views::split_axis("freq", 2)(header)), header);
  const Header no_band = views::delete_axis("freq")(after(header, ReduceOptions{"freq"}));
  EXPECT_EQ(find(no_band.keys, "cfreq"), Value(101.5));
  EXPECT_EQ(find(no_band.keys, "bw"), Value(4.0));
}

TEST(Views, RefuseWhatWouldMislabel) {
  const Header header = voltages();
  EXPECT_ERROR(views::split_axis("freq", 3)(header), "split_axis: 3 does not divide the length 4");
  EXPECT_ERROR(views::merge_axes("time", "pol")(header), "not neighbours");
  EXPECT_ERROR(views::merge_axes("time", "freq")(header), "'MHz' cannot be converted to 's'");
  EXPECT_ERROR(
      views::merge_axes(1, 2)(views::reverse_scale(2)(views::split_axis("freq", 2)(header))),
      "span -2");
  EXPECT_ERROR(views::delete_axis("pol")(header), "does not have length 1");
  EXPECT_ERROR(views::astype("cf64")(after(header, SliceOptions{"pol", 1})),
               "whole number of cf64");
  EXPECT_ERROR(Plan(header).add_view(after(header, TransposeOptions{})),
               "before the frame axis must keep their size");
}

TEST(Views, ReinterpretTheSameBytesWhetherOrNotTheyAreFused) {
  Random random(1);
  const Tensor data = random_tensor(random, "i16", {12, 3, 4});
  const Array bytes = to_array(data, "i16");
  const std::vector<std::pair<DType, Shape>> layouts{{"u8", {12, 3, 8}},  {"ci16", {12, 3, 2}},
                                                     {"u16", {12, 3, 4}}, {"i32", {72}},
                                                     {"i4", {8, 2, 36}},  {"i16", {1, 9, 16}}};
  for (const auto& [dtype, shape] : layouts) {
    Header header{.dtype = dtype};
    for (const Index length : shape) header.axes.push_back({.length = length});
    header.axes[shape[0] == 1 ? 1 : 0].length = streamed;
    for (const bool fuse : {true, false}) {
      const Sequence result = run_chain(
          {{.dtype = "i16", .axes = {{"time"}, {"a", 3}, {"b", 4}}, .gulp_nframe = 5}, data},
          [&](BlockChainer& chain) {
            chain.blocks.copy();
            chain.views.custom([&](const Header&) { return header; });
            chain.blocks.copy({}, {.fuse = fuse});
          });
      EXPECT_EQ(difference(result.data, Tensor(bytes.reinterpreted(dtype, shape))), "")
          << header.summary();
    }
  }
}

}  // namespace
}  // namespace bifrost::test
