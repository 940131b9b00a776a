#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/bands/band_energy.hpp>
#include <bifrost/core/ops/bands/band_sums.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost {

namespace {

detail::gpu::Band band_between(double low, double high, Index length, double rate, bool is_rms) {
  detail::check_band(low, high, rate);
  const auto count = static_cast<double>(length);
  // An edge that is a bin's own frequency stays so, however it was rounded.
  const auto first_bin_from = [&](double edge) {
    return static_cast<Index>(std::ceil(edge / rate * count - 1e-6));
  };
  const Index first = first_bin_from(low);
  const Index last = high < 0 || high == rate / 2 ? length / 2 : first_bin_from(high) - 1;
  // The others stand for a negative frequency too.
  const auto weight = [&](Index bin) { return bin == 0 || 2 * bin == length ? 1.0 : 2.0; };
  return {first,
          last,
          weight(first),
          last == first ? 0 : weight(last),
          1 / (is_rms ? count * count : count),
          is_rms};
}

}  // namespace

void extend(Plan& plan, const BandEnergyOptions& options) {
  using detail::fail;
  const int position = detail::fixed_axes(plan.header(), {options.axis})[0];
  const Axis axis = plan.header().axes[position];
  if (plan.header().dtype.is_complex())
    fail("the samples must be real, but are {}", plan.header().dtype.name());
  if (options.low.empty() || options.low.size() != options.high.size())
    fail("there are {} lower edges and {} upper ones", options.low.size(), options.high.size());
  const double rate = detail::rate_along(axis, options.sample_rate);
  std::vector<detail::gpu::Band> bands;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < options.low.size(); ++i) {
    const double high = options.high[i];
    const auto& band =
        bands.emplace_back(band_between(options.low[i], high, axis.length, rate, options.rms));
    names.push_back(fmt::format("{}-{}", options.low[i], high < 0 ? rate / 2 : high));
    if (band.last < band.first) {
      fail("the band {} has no bins, which are {} apart", names.back(),
           rate / static_cast<double>(axis.length));
    }
  }
  detail::add_band_sums_of_samples(plan, position, std::move(bands));
  plan.header().axes[position].names = std::move(names);
}

}  // namespace bifrost
