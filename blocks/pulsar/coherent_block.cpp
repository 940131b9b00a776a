#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/pulsar/pulsar.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/filter/overlap_save.hpp>
#include <bit>
#include <numbers>

namespace bifrost {
namespace detail {
namespace {

class CoherentBlock final : public StatefulTransform {
 public:
  explicit CoherentBlock(const CoherentDedisperseOptions& options) : dm_(options.dm) {
    require_within("dm", dm_, -1e12, 1e12);
  }

  std::string type() const override { return "coherent_dedisperse"; }

  Header on_sequence(const Header& input) override {
    if (!input.dtype.is_complex() || input.dtype.is_unsigned())
      fail("it needs complex voltages with a sign, but the stream is {}", input.summary());
    const Spectra spectra(input);
    const Value& removed = find(input.keys, "coherent_dm");
    filter_.reset();
    memory_.reset();
    plan_filter(spectra, dm_ - (removed.is_number() ? removed.as_number() : 0), input.sideband);
    order_ = natural_order(static_cast<int>(input.axes.size()));
    if (spectra.freq_axis() >= 0) order_ = with_slowest(order_, spectra.freq_axis());
    order_ = with_fastest(order_, spectra.time_axis());
    nframe_ = 0;

    Header output = input;
    output.dtype = "cf32";
    Scale& times = *output.axes[spectra.time_axis()].scale;
    times.offset = times.at(margin_);
    output.keys["coherent_dm"] = dm_;
    output.keys.emplace("untrimmed_start_utc", format_utc(spectra.times().offset));
    output.keys["dispersion_constant"] = spectra.band().constant;
    output.keys["voltage_tick_s"] = spectra.step_s();
    return output;
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return gulp_; }
  Index overlap_nframe() const override { return 2 * margin_; }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    filter_->apply(in.data().transposed(order_), out.data().transposed(order_), workers());
    nframe_ += out.nframe();
    out.ignore_input_gaps();
    std::vector<Gap> gaps;
    for (const Gap& gap : in.gaps()) spread_gap(gap, in.header().frame_axis(), 2 * margin_, gaps);
    flag_within(gaps, out);
  }

  void on_sequence_end() override {
    if (nframe_ > 0) return;
    warn("{}: dispersion spoils {} samples at each end, so nothing is left of the sequence", name(),
         margin_);
  }

 private:
  void plan_filter(const Spectra& spectra, double dm, int sideband) {
    constexpr double longest_smear = 1 << 24;
    const SkyBand band = spectra.band();
    const double rate_mhz = 1e-6 / spectra.step_s();
    const double bottom = band.lowest_mhz() - rate_mhz / 2;
    if (bottom <= 0)
      fail("a DM needs a band above 0 MHz, but the stream's starts at {} MHz", bottom);
    const double smear = band.delay_s(std::abs(dm), bottom, band.lowest_mhz()) / spectra.step_s();
    if (smear > longest_smear) {
      fail(
          "DM {} smears a pulse over {:.3g} samples of one channel, but the limit is {}: use more "
          "channels",
          dm, 2 * smear, 2 * longest_smear);
    }
    // The response stops dead at the edges of a channel, and so rings beyond the smear.
    margin_ = round_up(std::llround(1.05 * smear) + 64, 8);
    const auto length =
        static_cast<Index>(std::bit_ceil(std::max<std::uint64_t>(2048, 8 * margin_)));
    const Index segment = length - 2 * margin_;
    const Index nseries = band.nchan * spectra.nplane();
    const Index most = std::min<Index>((on_gpu(input_space()) ? 1 << 23 : 1 << 19) / nseries,
                                       std::llround(std::min(1e9, 0.25 / spectra.step_s())));
    gulp_ = segment * std::max<Index>(1, most / segment);
    memory_ = claim_memory(
        nbyte_of("cf32", {band.nchan, length}) + nbyte_of("cf32", {2 * nseries, gulp_ + margin_}),
        fmt::format("transforms of {} samples", length));

    const Array responses("cf32", {band.nchan, length});
    workers().run(band.nchan, [&](Index channel) {
      const double centre = band.centre_mhz(channel);
      const auto chirp = responses.values<std::complex<float>>().subspan(channel * length, length);
      for (Index bin = 0; bin < length; ++bin) {
        const double offset = sideband * rate_mhz *
                              static_cast<double>(bin < length / 2 ? bin : bin - length) /
                              static_cast<double>(length);
        // The phase of cold plasma, less the delay that it has at the centre.
        const double turns =
            1e6 * band.constant * dm * offset * offset / (centre * centre * (centre + offset));
        chirp[bin] = std::polar(1 / static_cast<double>(length),
                                -2 * std::numbers::pi * sideband * (turns - std::floor(turns)));
      }
    });
    filter_.emplace(responses, margin_, 2 * margin_, input_space());
  }

  double dm_;
  std::shared_ptr<void> memory_;
  std::optional<OverlapSave> filter_;
  Shape order_;
  Index margin_ = 0;
  Index gulp_ = 1;
  Index nframe_ = 0;
};

const Registration coherent_type =
    Declare<CoherentDedisperseOptions>(
        "coherent_dedisperse", BlockKind::transform,
        "Undoes dispersion within each channel of complex voltages, about its centre.")
        .required("dm", &CoherentDedisperseOptions::dm, "The dispersion measure", "pc cm^-3")
        .made_by(coherent_dedisperse_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> coherent_dedisperse_block(const CoherentDedisperseOptions& options) {
  return std::make_unique<detail::CoherentBlock>(options);
}

}  // namespace bifrost
