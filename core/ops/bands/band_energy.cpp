#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/bands/band_energy.hpp>
#include <bifrost/core/ops/bands/band_sums.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost {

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
    auto& band = bands.emplace_back(detail::band_between(options.low[i], high, axis.length, rate));
    names.push_back(fmt::format("{}-{}", options.low[i], high < 0 ? rate / 2 : high));
    if (band.last < band.first) {
      fail("the band {} has no bins, which are {} apart", names.back(),
           rate / static_cast<double>(axis.length));
    }
    if (options.rms) band.root_scale = 1 / static_cast<double>(axis.length);
  }
  detail::add_band_sums_of_samples(plan, position, std::move(bands));
  plan.header().axes[position].names = std::move(names);
}

}  // namespace bifrost
