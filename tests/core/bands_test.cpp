#include <bifrost/tests/support/checks.hpp>
#include <numbers>

namespace bifrost::test {
namespace {

constexpr double turn = 2 * std::numbers::pi;
constexpr double tone_rate_hz = 1000;

// Line i is a cosine of 25 (i + 1) Hz, which is even about both ends.
Tensor tones(Index nsample) {
  return Tensor({5, nsample}, [](const Shape& at) {
    return Number(std::cos(turn * 25 * static_cast<double>((at[0] + 1) * at[1]) / tone_rate_hz));
  });
}

TEST(Butterworth, ScalesEachToneByItsResponseAndShiftsNone) {
  const Tensor values = tones(1001);
  const Tensor expected({5, 401}, [&](const Shape& at) {
    const auto warped = [](double hz) { return std::tan(turn / 2 * hz / tone_rate_hz); };
    const double ratio = warped(25 * static_cast<double>(at[0] + 1)) / warped(75);
    return values[{at[0], at[1] + 300}] / (1 + std::pow(ratio, 6));
  });
  for (const char* dtype : {"f32", "f64"}) {
    const Array out =
        butterworth(to_array(values, dtype, Space::cuda),
                    {.freq = {75}, .order = 3, .axis = 1, .sample_rate = tone_rate_hz});
    EXPECT_EQ(difference(Tensor(out.slice(1, 300, 701)), expected, 1e-6), "") << dtype;
  }
}

TEST(BandEnergy, ATonesEnergyLiesInOneOfTwoBandsThatAdjoin) {
  const Tensor expected(
      {5, 2}, [](const Shape& at) { return Number((at[0] < 2) == (at[1] == 0) ? 500 : 0); });
  for (const char* dtype : {"f32", "f64"}) {
    const Array out = band_energy(to_array(tones(1000), dtype, Space::cuda),
                                  {.low = {0, 75}, .high = {75, -1}, .sample_rate = tone_rate_hz});
    EXPECT_EQ(difference(Tensor(out), expected, 1e-6), "") << dtype;
  }
}

}  // namespace
}  // namespace bifrost::test
