#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/sky.hpp>

namespace bifrost::test {
namespace {

struct Level {
  double mean = 0;
  double rms = 0;
};

Level level_of(const Tensor& data, const Box& box) {
  Level level;
  const auto count = static_cast<double>(box.extent.product());
  for (Index time = box.begin[0]; time < box.end(0); ++time) {
    for (Index channel = box.begin[1]; channel < box.end(1); ++channel) {
      level.mean += data[{time, channel}].real() / count;
      level.rms += std::norm(data[{time, channel}]) / count;
    }
  }
  return {level.mean, std::sqrt(level.rms)};
}

class Clean : public testing::Test {
 protected:
  static Sequence cleaned(const Sequence& input, const CleanOptions& options) {
    return run_chain(input, [&](BlockChainer& chain) { chain.blocks.clean(options); });
  }
  static std::vector<Index> masked_channels(const Sequence& result) {
    std::vector<Index> channels;
    for (Index channel = 0; channel < result.data.shape[1]; ++channel) {
      const Box column = Box::whole(result.data.shape).with(1, channel, 1);
      if (missing_share(result.gaps, column) == 0) continue;
      EXPECT_EQ(missing_share(result.gaps, column), 1) << channel;
      EXPECT_EQ(level_of(result.data, column).rms, 0) << channel;
      channels.push_back(channel);
    }
    return channels;
  }
  double noise() { return normal(random); }

  Random random{3};
  std::normal_distribution<double> normal;
};

TEST_F(Clean, ABandpassAndADriftAreTakenOut) {
  for (const Index nchan : {19, 32}) {
    const Sequence input = TestBand{nchan}.spectra(3001, [&](Index time, Index channel) {
      return static_cast<double>(1 + channel * channel) *
             (1e4 + 0.002 * static_cast<double>(time) + noise());
    });
    for_each_instruction_set([&] {
      const Sequence result = cleaned(input, {.mask_sigma = 0, .zero_dm = false});
      ASSERT_EQ(result.data.shape, input.data.shape);
      EXPECT_THAT(result.gaps, testing::IsEmpty());
      for (Index channel = 0; channel < nchan; ++channel)
        EXPECT_NEAR(level_of(result.data, {{0, channel}, {3001, 1}}).rms, 1, 0.06);
      for (Index time = 128; time < 2800; time += 64)
        EXPECT_NEAR(level_of(result.data, {{time, 0}, {64, nchan}}).mean, 0, 0.12) << time;
    });
  }
}

TEST_F(Clean, BadChannelsAreMaskedButABrightPulseIsNot) {
  double wander = 0;
  const Sequence input = TestBand{40, 1500, -1}.spectra(2500, [&](Index time, Index channel) {
    switch (channel) {
      case 3: return 77.0;
      case 7: return 400 + 10 * noise();
      case 11:
        return 100 + 9 * noise() + (time % 50 == 0 ? 35 : 0) * (time % 100 == 0 ? 1.5 : -1.5);
      case 15: return 100 + (wander = 0.7 * wander + 7.1 * noise());
      case 19: return double{NAN};
      default:
        return 100 + 10 * noise() + (channel >= 30 && channel < 34 && time / 8 == 100 ? 1e4 : 0);
    }
  });
  EXPECT_THAT(masked_channels(cleaned(input, {})), testing::ElementsAre(3, 7, 11, 15, 19));
  EXPECT_THAT(
      masked_channels(cleaned(
          input, {.mask_channels = "0:2, 39", .mask_mhz = "1475:1473.5,1469.9", .mask_sigma = 0})),
      testing::ElementsAre(0, 1, 3, 19, 25, 26, 30, 39));
}

TEST_F(Clean, ABurstIsMaskedOnlyIfItStaysInItsChannel) {
  const Sequence input = TestBand{20}.spectra(3000, [&](Index time, Index channel) {
    const bool is_swept = time >= 500 && (time - 500) / 60 == channel;
    const bool is_lone = time >= 2600 && time < 2620 && (channel == 5 || channel == 6);
    return 100 + noise() + (is_swept || is_lone ? 30 : 0);
  });
  EXPECT_THAT(cleaned(input, {}).gaps, testing::ElementsAre(Gap{{{2560, 5}, {128, 2}}}));
}

TEST_F(Clean, ZeroDmTakesTheMeanOfTheValidChannels) {
  for (const Index nchan : {12, 16}) {
    const Sequence input = TestBand{nchan}.spectra(
        700, [&](Index time, Index) { return 50 + noise() + (time == 300 ? 20 : 0); });
    const Tensor kept = cleaned(input, {.mask_channels = "2", .zero_dm = false}).data;
    const Tensor expected(kept.shape, [&](const Shape& at) {
      const double mean = level_of(kept, {{at[0], 0}, {1, nchan}}).mean *
                          static_cast<double>(nchan) / static_cast<double>(nchan - 1);
      return at[1] == 2 ? 0 : kept[at] - mean;
    });
    EXPECT_GT(kept[Shape({300, 0})].real(), 10);
    EXPECT_EQ(difference(cleaned(input, {.mask_channels = "2"}).data, expected, 1e-5), "");
  }
}

TEST_F(Clean, InvalidAndPaddedSamplesStayOutOfTheStatistics) {
  const auto is_spoilt = [](Index time, Index channel) {
    return (time >= 100 && time < 400 && channel < 8) || time >= 1300 ||
           (channel == 9 && time % 3 == 0) || (channel >= 12 && time >= 600 && time < 650);
  };
  Sequence input = TestBand().spectra(1500, [&](Index time, Index channel) {
    if (!is_spoilt(time, channel)) return 100 + noise();
    return time >= 1300    ? 3
           : channel == 9  ? (time % 2 == 0 ? NAN : HUGE_VAL)
           : channel >= 12 ? 0
                           : 50 + noise();
  });
  // Sums that lack half their samples.
  input.gaps = {{{{100, 0}, {300, 8}}, 0.5}};
  for_each_instruction_set([&] {
    const Sequence result = cleaned(input, {.mask_sigma = 0, .zero_dm = false});
    const Tensor zeros(input.data.shape, [&](const Shape& at) { return result.data[at] == 0.0; });
    const Tensor spoilt(input.data.shape, [&](const Shape& at) { return is_spoilt(at[0], at[1]); });
    EXPECT_EQ(difference(zeros, spoilt), "");
    for (Index channel = 0; channel < 16; ++channel) {
      const Box column{{0, channel}, {1500, 1}};
      const double lost = level_of(spoilt, column).mean;
      EXPECT_NEAR(missing_share(result.gaps, column), lost, 1e-9) << channel;
      EXPECT_NEAR(level_of(result.data, column).rms, std::sqrt(1 - lost), 0.07) << channel;
    }
  });
}

TEST_F(Clean, ZeroIsALevelLikeAnyOtherInDataOfFewBits) {
  for (const Index nlevel : {2, 4}) {
    Sequence input =
        TestBand().spectra(600, [&](Index, Index) { return pick(random, 0, nlevel - 1); });
    input.header.dtype = "u8";
    const Sequence result = cleaned(input, {.zero_dm = false});
    EXPECT_THAT(result.gaps, testing::IsEmpty());
    EXPECT_NEAR(level_of(result.data, Box::whole({600, 16})).rms, 1, 0.02);
  }
}

TEST_F(Clean, TheLayoutAndTheGulpChangeNothing) {
  Sequence input = TestBand().spectra(1900, [&](Index, Index) { return 9 + noise(); });
  const Tensor expected = cleaned(input, {}).data;
  input.header.gulp_nframe = 37;
  const Sequence result = run_chain(input, [](BlockChainer& chain) {
    chain.blocks.transpose({"freq", "time"});
    chain.blocks.clean({}, {.gulp_nframe = 5});
    chain.blocks.transpose({"time", "freq"});
  });
  EXPECT_EQ(difference(result.data, expected), "");
}

TEST_F(Clean, ItSaysWhatIsWrong) {
  const Sequence zeros = TestBand().spectra(300, [](Index, Index) { return 0; });
  EXPECT_ERROR(cleaned(zeros, {.mask_channels = "3-7"}),
               "mask_channels has '3-7', but takes channel numbers and ranges");
  EXPECT_ERROR(cleaned(zeros, {.mask_channels = "4:4"}), "which is empty");
  EXPECT_ERROR(cleaned(zeros, {.mask_channels = "10:17"}),
               "has channel 16, but they run from 0 to 15");
  const CapturedLog log;
  EXPECT_EQ(masked_channels(cleaned(zeros, {})).size(), 16);
  EXPECT_THAT(log.text(), testing::HasSubstr("no sample is valid"));
}

}  // namespace
}  // namespace bifrost::test
