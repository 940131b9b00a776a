#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/command/channelise.hpp>
#include <bifrost/tools/command/job.hpp>
#include <bit>

namespace bifrost::command {
namespace {

using detail::fail;

Index count_inputs(const Header& header) {
  return length_of(header, "station") * length_of(header, "pol");
}

void check(const Input& input, const Spectrum& spectrum) {
  const Header& header = input.samples();
  const Index nchan = length_of(header, "freq");
  if (!input.holds_voltages() && nchan > 1)
    fail("{}: it holds powers in {} channels, but the spectrometer needs voltages or sound",
         input.name, nchan);
  if (header.shape(1).product() != nchan * count_inputs(header))
    fail(
        "{}: {} is not samples by channel and polarisation: keep one entry of the other axes "
        "(--select)",
        input.name, header.summary());
  if (!header.axis("time").scale)
    fail("{}: it does not state its sample rate: give --sample-rate", input.name);
  if (spectrum.pol != "I" && count_inputs(header) != 2) {
    fail("{}: --pol {} needs 2 polarisations, but it has {}{}", input.name, spectrum.pol,
         count_inputs(header),
         length_of(header, "station") > 1 ? " inputs: keep one station (--select station=0)" : "");
  }
  if (!header.dtype.is_complex() && nchan > 1 && spectrum.nfft % 2 != 0)
    fail("{}: its {} channels are real, so --nfft must be even", input.name, nchan);
  if (!input.is_growing && spectrum.nspectrum_in(input.nsample) == 0) {
    fail("{}: it has {} samples a channel, too few for one spectrum of --nfft {} and --nint {}{}",
         input.name, input.nsample, spectrum.nfft, spectrum.nint,
         spectrum.ntap > 1 ? fmt::format(" with --taps {}", spectrum.ntap) : "");
  }
}

// In MHz: how wide a channel is, by its sample rate.
Rational sampled_width(const Header& header) {
  return 1 / (header.axis("time").scale_in("s").step *
              (header.dtype.is_complex() ? 1'000'000 : 2'000'000));
}

// Fine channels divide the stated width of a coarse one, even if the sample time suggests another.
Scale fine_channels(const Header& coarse, Index nfft, const std::string& name) {
  const Rational rate = sampled_width(coarse);
  Rational width = coarse.axis("freq").scale_in("MHz").step;
  if (width == 0) width = rate;
  if ((width.abs() - rate).abs() > rate / 1'000'000'000) {
    detail::warn(
        "{}: its channels are {} MHz wide but sampled at {} MHz; fine channels follow the width",
        name, width.abs().to_double(), rate.to_double());
  }
  if (!coarse.dtype.is_complex()) return {-width / 2, 2 * width / nfft};
  const Rational step = width.abs() * coarse.sideband / nfft;
  return {-step * (nfft / 2), step};
}

std::vector<std::string> product_names(const std::string& pol) {
  if (pol == "IQUV") return {"I", "Q", "U", "V"};
  if (pol == "coherence") return {"AA", "BB", "CR", "CI"};
  return {};
}

}  // namespace

void arrange_voltages(Route& route) {
  Shape order = detail::natural_order(route.header().shape().rank());
  for (const char* label : {"freq", "station", "pol"}) {
    if (route.header().has_axis(label))
      order = detail::with_fastest(order, route.header().index_of(label));
  }
  route.transpose(order);
  route.edit([](Header& header) {
    const bool is_complex = header.dtype.is_complex();
    const Rational width = sampled_width(header);
    Axis band{"freq", length_of(header, "freq"),
              Scale{is_complex ? 0 : width / 2, width * header.sideband}, "MHz"};
    if (is_complex || detail::holds_real_voltages(header)) {
      if (header.has_axis("freq") && header.axis("freq").scale)
        band = header.axis("freq");
      else if (const auto keys = detail::band_from_keys(header))
        band.scale = Scale{keys->offset, width * header.sideband};
    }
    header.axes = {header.axis("time"), band, {"pol", count_inputs(header)}};
  });
}

Route channelise(const Input& input, const Spectrum& spectrum, bool on_gpu) {
  check(input, spectrum);
  Route route = input.route;
  arrange_voltages(route);
  const Header coarse = route.header();
  const Shape shape = coarse.shape(spectrum.nfft);
  route.view(views::split_axis("time", spectrum.nfft, "fine_time"));
  // Unfused, a whole GUPPI block at a time would be far too much for the cache.
  const Scope few_frames{.gulp_nframe = gulp_for(2 * shape.product(), on_gpu)};
  if (spectrum.ntap > 1) route.apply("polyphase", PolyphaseOptions{spectrum.ntap}, few_frames);
  route.apply("fft",
              FftOptions{.axes = {"fine_time"},
                         .axis_labels = {"fine_freq"},
                         .apply_fftshift = coarse.dtype.is_complex()},
              few_frames);
  if (shape[2] > 2)
    route.apply("reduce", ReduceOptions{.axis = "pol", .op = "pwrsum"});
  else
    route.apply("detect", DetectOptions{spectrum.pol == "I"      ? "stokes_i"
                                        : spectrum.pol == "IQUV" ? "stokes"
                                                                 : "coherence"});
  route.apply("accumulate", AccumulateOptions{spectrum.nint, "f32"});
  route.apply("transpose", TransposeOptions{{"time", "pol", "freq", "fine_freq"}});
  // The last bin of a real channel lies on the first of the next.
  if (!coarse.dtype.is_complex() && shape[1] > 1)
    route.apply("slice", SliceOptions{"fine_freq", 0, spectrum.nfft / 2});
  route.edit([fine = fine_channels(coarse, spectrum.nfft, input.name),
              names = product_names(spectrum.pol)](Header& header) {
    header.axis("fine_freq").scale = fine;
    header.axis("fine_freq").unit = "MHz";
    header.axis("pol").names = names;
    header.keys.erase(detail::real_voltages_key);
  });
  route.view(views::merge_axes("freq", "fine_freq"));
  return route;
}

Spectrum choose_spectrum(const Input& input, const Resolution& asked, double sample_s) {
  constexpr Index usual_nchan = 1024;
  const Header& header = input.samples();
  const Index least = header.dtype.is_complex() ? 1 : 2;
  const double step_s = input.duration_s() / static_cast<double>(input.nsample);
  const auto nsample = static_cast<Index>(std::clamp(sample_s / step_s, 1.0, 1e9));
  const Index wanted =
      std::clamp(least * usual_nchan / length_of(header, "freq"), least, std::max(least, nsample));
  const Index nfft = asked.nfft.value_or(std::bit_floor(static_cast<std::uint64_t>(wanted)));
  const Spectrum spectrum{nfft, asked.nint.value_or(std::max<Index>(1, nsample / nfft))};
  if (!asked.nfft || !asked.nint)
    log(Severity::notice, fmt::format("{}: its voltages become spectra as with --nfft {} --nint {}",
                                      input.name, spectrum.nfft, spectrum.nint));
  return spectrum;
}

}  // namespace bifrost::command
