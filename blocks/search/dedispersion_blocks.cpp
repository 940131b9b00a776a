#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/search/search.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/delay/delay_sums.hpp>
#include <cmath>

namespace bifrost {
namespace detail {
namespace {

/// Runs a graph of delayed sums over each plane, and drops the outputs that lack some of their
/// samples, which are the first.
class DelayBlock : public StatefulTransform {
 public:
  Header on_sequence(const Header& input) final {
    spectra_ = Spectra(input);
    spectra_.require_powers();
    planes_.clear();
    memory_.reset();
    // Small gulps are slow, but a live stream should not wait long for a large one.
    gulp_ = std::max<Index>(input.gulp_nframe,
                            std::llround(std::min(0.25 / spectra_.step_s(), 8192.0)));
    Design design = make_design(input, spectra_);
    const auto plan =
        std::make_shared<const DelayPlan>(design.graph, input_space(), DelayPlan::chunk_for(gulp_));
    memory_ = claim_memory(plan->state_nbyte() * spectra_.nplane(),
                           fmt::format("a sweep of {} samples", design.latency));
    for (Index plane = 0; plane < spectra_.nplane(); ++plane) planes_.emplace_back(plan);
    latency_ = design.latency;
    channel_lags_ = std::move(design.lags);

    nframe_ = 0;
    gaps_.clear();
    design.output.dtype = "f32";
    design.output.keys.erase("normalised");
    return std::move(design.output);
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const final { return gulp_; }

  void on_data(const ReadGulp& in, WriteGulp& out) final {
    nframe_ += in.nframe();
    out.commit(std::clamp<Index>(nframe_ - latency_, 0, in.nframe()));
    for (Index plane = 0; plane < spectra_.nplane(); ++plane) {
      planes_[plane].push(
          spectra_.plane(in.data(), plane).transposed({1, 0}),
          spectra_.plane(out.data(), plane).slice(0, 0, out.ncommit()).transposed({1, 0}),
          workers());
    }
    out.ignore_input_gaps();
    for (const Gap& gap : in.gaps()) pass_on(gap, out);
    flag_within(gaps_, out);
    std::erase_if(gaps_, [&](const Gap& gap) {
      return gap.box.end(spectra_.time_axis()) <= out.first_frame() + out.ncommit();
    });
  }

  void on_sequence_end() final {
    if (nframe_ > latency_) return;
    warn("{}: the sweep takes {} samples and the sequence has only {}, so nothing comes out",
         name(), latency_, nframe_);
  }

 protected:
  static constexpr double longest_sweep = 1 << 24;

  struct Design {
    Header output;
    SumGraph graph;
    Index latency = 0;
    /// Only if each channel has an output of its own.
    std::vector<int> lags{};
  };
  virtual Design make_design(const Header& input, const Spectra& spectra) const = 0;

  static void describe_band(const SkyBand& band, Value::Map& keys) {
    keys["cfreq"] = (band.lowest_mhz() + band.highest_mhz()) / 2;
    keys["bw"] = band.step_mhz * static_cast<double>(band.nchan);
    keys["cfreq_units"] = keys["bw_units"] = "MHz";
    keys["ref_freq_mhz"] = band.highest_mhz();
    keys["dispersion_constant"] = band.constant;
  }

 private:
  void pass_on(const Gap& gap, const WriteGulp& out) {
    const int time = spectra_.time_axis();
    const int freq = spectra_.freq_axis();
    if (freq < 0) return gaps_.push_back(gap);
    if (channel_lags_.empty()) {
      const double share =
          static_cast<double>(gap.box.extent[freq]) / static_cast<double>(spectra_.nchan());
      return spread_gap({gap.box.with(freq, 0, out.data().shape()[freq]), gap.missing * share},
                        time, latency_, gaps_);
    }
    for (Index channel = gap.box.begin[freq]; channel < gap.box.end(freq); ++channel) {
      Box box = gap.box.with(freq, channel, 1);
      box.begin[time] += channel_lags_[channel] - latency_;
      gaps_.push_back({box, gap.missing});
    }
  }

  Spectra spectra_;
  std::shared_ptr<void> memory_;
  std::vector<DelaySums> planes_;
  Index latency_ = 0;
  std::vector<int> channel_lags_;
  Index gulp_ = 1;
  Index nframe_ = 0;
  /// In the output's frames, for those that have not all been given.
  std::vector<Gap> gaps_;
};

class FdmtBlock final : public DelayBlock {
 public:
  explicit FdmtBlock(const FdmtOptions& options) : options_(options) {
    const int nlimit =
        (options.max_dm ? 1 : 0) + (options.max_delay ? 1 : 0) + (options.max_diagonal ? 1 : 0);
    if (nlimit != 1)
      fail("fdmt needs exactly one of max_dm, max_delay and max_diagonal, but has {}", nlimit);
    require_within("max_dm", options.max_dm.value_or(0), 0, 1e12);
    require_within("max_delay", static_cast<double>(options.max_delay.value_or(1)), 1, most_trials);
    require_within("max_diagonal", options.max_diagonal.value_or(1), 1e-9, most_trials);
    require_within("the size of the exponent", std::abs(options.exponent), 0.01, 10);
  }

  std::string type() const override { return "fdmt"; }

 private:
  static constexpr double most_trials = 1 << 17;

  Design make_design(const Header& input, const Spectra& spectra) const override {
    if (spectra.nchan() < 2)
      fail("it needs a band of channels, but {} is a time series", input.summary());
    const SkyBand band = spectra.band();
    const double exponent = options_.exponent;
    const double step =
        spectra.step_s() / band.constant /
        std::abs(std::pow(band.lowest_mhz(), exponent) - std::pow(band.highest_mhz(), exponent));
    const double wanted = options_.max_dm ? std::ceil(*options_.max_dm / step - 1e-9) + 1
                          : options_.max_diagonal
                              ? std::ceil(static_cast<double>(band.nchan) * *options_.max_diagonal)
                              : static_cast<double>(*options_.max_delay);
    if (wanted > most_trials) {
      fail(
          "that takes {:.0f} trials, but the limit is {}: lower the time resolution, as search "
          "does",
          wanted, most_trials);
    }
    const auto ntrial = static_cast<Index>(wanted);
    const double signed_step = options_.negative_delays ? -step : step;

    Header output = input;
    output.axes[spectra.freq_axis()] = {"dispersion", ntrial,
                                        Scale{spectra.removed_dm(), signed_step}, "pc cm^-3"};
    if (options_.negative_delays) {
      Scale& times = *output.axes[spectra.time_axis()].scale;
      times.offset = times.at(ntrial);
    }
    describe_band(band, output.keys);
    output.keys["max_dm"] = signed_step * static_cast<double>(ntrial - 1);
    output.keys["max_dm_units"] = "pc cm^-3";
    return {std::move(output),
            fdmt_graph({band.nchan,
                        band.first_mhz,
                        band.step_mhz,
                        {0, ntrial},
                        exponent,
                        options_.negative_delays,
                        ntrial}),
            ntrial};
  }

  FdmtOptions options_;
};

class DedisperseBlock final : public DelayBlock {
 public:
  explicit DedisperseBlock(const DedisperseOptions& options) : options_(options) {
    require_within("dm", options.dm, -1e12, 1e12);
  }

  std::string type() const override { return "dedisperse"; }

 private:
  Design make_design(const Header& input, const Spectra& spectra) const override {
    const SkyBand band = spectra.band();
    const auto delay = [&](double mhz) {
      return std::round(band.delay_s(options_.dm - spectra.removed_dm(), mhz, band.highest_mhz()) /
                        spectra.step_s());
    };
    const double sweep = delay(band.lowest_mhz());
    if (std::abs(sweep) > longest_sweep)
      fail("DM {} sweeps over {:.0f} samples, but the limit is {}", options_.dm, sweep,
           longest_sweep);
    std::vector<int> lags(band.nchan);
    for (Index channel = 0; channel < band.nchan; ++channel)
      lags[channel] = static_cast<int>(std::max(0.0, sweep) - delay(band.centre_mhz(channel)));

    Header output = input;
    Scale& times = *output.axes[spectra.time_axis()].scale;
    times.offset = times.at(std::llround(std::max(0.0, -sweep)));
    describe_band(band, output.keys);
    output.keys["refdm"] = options_.dm;
    output.keys["refdm_units"] = "pc cm^-3";
    if (!options_.keep_channels && band.nchan > 1) {
      // As in SIGPROC's files, a series has the frequency at which its times hold.
      output.axes[spectra.freq_axis()] = {"freq", 1, Scale{band.highest_mhz(), 0}, "MHz"};
    }
    SumGraph graph = lag_graph(lags, !options_.keep_channels);
    if (!options_.keep_channels) lags.clear();
    return {std::move(output), std::move(graph), std::llround(std::abs(sweep)), std::move(lags)};
  }

  DedisperseOptions options_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<Block> fdmt_block(const FdmtOptions& options) {
  return std::make_unique<detail::FdmtBlock>(options);
}

std::unique_ptr<Block> dedisperse_block(const DedisperseOptions& options) {
  return std::make_unique<detail::DedisperseBlock>(options);
}

}  // namespace bifrost
