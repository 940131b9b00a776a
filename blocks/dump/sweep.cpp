#include <bifrost/blocks/dump/sweep.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/header/dispersion.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cmath>

namespace bifrost::detail::dump {
namespace {

struct Band {
  double lowest_centre;
  double highest_centre;
  double channel_width;
};

Band band_of(const Header& header) {
  std::optional<Band> band;
  if (const auto keyed = band_from_keys(header))
    band = {keyed->offset.to_double(), keyed->offset.to_double(), keyed->step.abs().to_double()};
  // Fine channels within coarse ones are offsets from them, and so narrow nothing.
  for (const Axis& axis : header.axes) {
    if ((axis.label != "freq" && axis.label != "tuning") || !axis.scale ||
        axis.length == streamed || !is_frequency_unit(axis.unit))
      continue;
    const Scale scale = axis.scale_in("MHz");
    const auto [low, high] =
        std::minmax({scale.at(0).to_double(), scale.at(axis.length - 1).to_double()});
    const Value& width = find(header.keys, "bw");
    return {low, high,
            axis.label == "tuning" && width.is_number() ? std::abs(width.as_number())
                                                        : scale.step.abs().to_double()};
  }
  if (!band) fail("a DM needs the stream's frequencies, but {} has none", header.summary());
  return *band;
}

}  // namespace

std::pair<double, double> sweep_of(const Header& header, double dm,
                                   std::optional<double> ref_freq_mhz) {
  const Band band = band_of(header);
  const double bottom = band.lowest_centre - band.channel_width / 2;
  const double reference = ref_freq_mhz.value_or(band.highest_centre);
  if (bottom <= 0) fail("a DM needs a band above 0 MHz, but the stream's starts at {} MHz", bottom);
  const Value& own = find(header.keys, "dispersion_constant");
  const auto delay = [&](double mhz) {
    return (own.is_number() ? own.as_number() : dispersion_constant) * dm *
           (1 / (mhz * mhz) - 1 / (reference * reference));
  };
  return std::minmax({delay(band.highest_centre + band.channel_width / 2), delay(bottom)});
}

}  // namespace bifrost::detail::dump
