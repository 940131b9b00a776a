#pragma once

#include <bifrost/tests/support/streams.hpp>

// Spectra for the tests of dedispersion, search and folding.
namespace bifrost::test {

struct TestBand {
  Index nchan = 16;
  double first_mhz = 1500;
  double step_mhz = -16;
  Rational step_s{1, 1000};

  static constexpr Index start = 1'700'000'000;

  double mhz(Index channel) const { return first_mhz + step_mhz * static_cast<double>(channel); }
  double top_mhz() const { return std::max(mhz(0), mhz(nchan - 1)); }
  /// In samples, behind the highest channel.
  double delay(double dm, Index channel) const {
    return 4148.808 * dm * (std::pow(mhz(channel), -2) - std::pow(top_mhz(), -2)) /
           step_s.to_double();
  }
  double sweep(double dm) const { return delay(dm, 0) + delay(dm, nchan - 1); }

  Axis time_axis() const { return {"time", streamed, Scale{start, step_s}, "s"}; }
  Axis freq_axis() const { return {"freq", nchan, Scale{first_mhz, step_mhz}, "MHz"}; }

  /// f32 [time, freq].
  Sequence spectra(Index nframe,
                   const std::function<double(Index time, Index channel)>& value) const {
    return {{.axes = {time_axis(), freq_axis()}, .gulp_nframe = 1000},
            {{nframe, nchan},
             [&](const Shape& at) { return static_cast<float>(value(at[0], at[1])); }}};
  }
};

}  // namespace bifrost::test
