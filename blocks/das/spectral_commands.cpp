#include <bifrost/blocks/das/built_in.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/bands/band_sums.hpp>
#include <bifrost/core/ops/butterworth/design.hpp>
#include <bifrost/core/ops/copy/assign.hpp>
#include <bifrost/core/ops/fft/fft.hpp>
#include <bifrost/core/ops/fk/weighting.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <numbers>

namespace bifrost::das {
namespace {

using detail::fail;

Field as_complex(const Call& call) {
  return call.inputs[0].with(call.inputs[0].dtype.as_floating().as_complex());
}

double rate_of(const Dimension& dimension) {
  if (!(dimension.rate > 0)) fail("its input has no sample rate along that axis");
  return dimension.rate;
}

Step plan_transform(const Call& call, bool inverse) {
  Field y = as_complex(call);
  y.along(call.axis()).is_spectrum = !inverse;
  return {.result = y, .extend = [axis = call.axis(), inverse](Plan& plan) {
            detail::add_full_fft(plan, {1 + axis}, inverse);
          }};
}

// A user's own transform leaves no mark, so what is complex and has none may well be a spectrum.
void warn_unless_spectrum(const Call& call, int axis) {
  const Field& x = call.inputs[0];
  if (!x.along(axis).is_spectrum && (!x.dtype.is_complex() || x.along(1 - axis).is_spectrum))
    detail::warn("{}: it takes a spectrum, but its input has had no fft along axis {}", call.title,
                 axis);
}

// Both edges are rounded down to a bin, Nyquist's is left out, and the bins at the ends count once.
detail::gpu::Band distpys_band(double low, double high, Index length, double rate, bool is_level) {
  detail::check_band(low, high, rate);
  const auto count = static_cast<double>(length);
  const double duration = count / rate;
  const Index end =
      high < 0 ? length / 2 : std::min(length / 2, static_cast<Index>(high * duration));
  return {static_cast<Index>(low * duration), end - 1, 1, 1,
          is_level ? 1 / (count * count) : 1, is_level};
}

Step plan_bands(const std::string& command, const Call& call) {
  warn_unless_spectrum(call, 1);
  const std::vector<detail::gpu::Band> bands = bands_of(command, call, true);
  Field y = call.inputs[0].with("f64");
  y.columns = {std::ssize(bands)};
  return {.result = y, .extend = [=, spectrum = as_complex(call).dtype](Plan& plan) {
            if (plan.header().dtype != spectrum)
              detail::add_map(plan, "out = in", {.dtype = spectrum});
            detail::add_band_sums(plan, 2, bands);
            add_compat_level(plan, command, call);
          }};
}

Step plan_narrow_band(const Call& call) {
  constexpr double pi = std::numbers::pi;
  const Field y = as_complex(call);
  const int axis = call.axis();
  warn_unless_spectrum(call, axis);
  const Index length = y.along(axis).length;
  const double rate = rate_of(y.along(axis));
  const double frequency = call.number("freq");
  detail::check_frequency("freq", std::abs(frequency), rate, false);
  const Index ntap = call.integer("window_length", 2, length);
  const double half = static_cast<double>(ntap) / 2;
  const Array taps("cf64", {length});
  for (Index j = 0; j < ntap; ++j) {
    const auto place = static_cast<double>(j);
    const double hann = 0.5 - 0.5 * std::cos(2 * pi * place / static_cast<double>(ntap - 1));
    taps.values<std::complex<double>>()[(j - std::lrint(half) + length) % length] =
        std::polar(hann, 2 * pi * frequency * (place - half) / rate);
  }
  const Array response(y.dtype, axis == 0 ? Shape{length, 1} : Shape{1, length});
  assign(response, fft(taps, {.axes = {0}}).reinterpreted("cf64", response.shape()));
  return mapped(y, "y = y_type(x) * response", {{"response", response}});
}

Step plan_wave(const Call& call, bool goes_up) {
  Field y = as_complex(call);
  for (const int axis : {0, 1}) {
    warn_unless_spectrum(call, axis);
    y.along(axis).is_spectrum = false;
  }
  const std::string weight =
      fmt::format("(row >= {}) {} (column >= {}) ? 1e-6 * (1 - 1e-6) : 1.0", y.rows.length / 2,
                  goes_up ? "!=" : "==", y.columns.length / 2);
  return {.result = y, .extend = [weight](Plan& plan) {
            detail::add_weighted_inverse(plan, 1, 2, weight, false);
          }};
}

// It rises from 0 to 1/2 over the first half, and falls back over the second.
std::string ramp(const char* index, Index length) {
  const Index half = length / 2;
  if (half < 2) return "0.0";
  return fmt::format("(min({0}, {1} - {0}) < {2} ? min({0}, {1} - {0}) * {3:a} : 0.0)", index,
                     length - 1, half, 0.5 / static_cast<double>(half - 1));
}

Step plan_destripe(const Call& call) {
  const Field y = call.inputs[0].with(call.inputs[0].dtype.as_floating().as_real());
  std::array ramps{ramp("row", y.rows.length), ramp("column", y.columns.length)};
  if (call.integer("axis") != 0) std::swap(ramps[0], ramps[1]);
  const std::string weight =
      fmt::format("max({0} * {0} / ({0} * {0} + {1} * {1} + 1e-6), 1e-6)", ramps[0], ramps[1]);
  return {.result = y, .extend = [weight](Plan& plan) {
            detail::add_full_fft(plan, {1, 2}, false);
            detail::add_weighted_inverse(plan, 1, 2, weight, true);
          }};
}

Step plan_butter(const Call& call) {
  const Field y = call.inputs[0].with(call.inputs[0].dtype.as_floating());
  const int axis = call.axis();
  ButterworthOptions options{call.numbers("freq"),
                             call.text("type"),
                             static_cast<int>(call.integer("order", 1, 16)),
                             1 + axis,
                             call.has("padtype") ? call.text("padtype") : "none",
                             rate_of(y.along(axis))};
  // SciPy's short names.
  if (options.type == "low" || options.type == "high" || options.type == "band")
    options.type += "pass";
  if (options.type == "stop") options.type = "bandstop";
  const Axis samples{.length = y.along(axis).length};
  detail::sections_for(options, samples);
  detail::padding_for(options, samples);
  return {.result = y, .extend = [options](Plan& plan) { extend(plan, options); }};
}

}  // namespace

bool is_band_level(std::string_view command, const Value::Map& arguments) {
  return command == "rms_from_fft" ||
         (command == "multiple_calcs" && find(arguments, "func") == Value("rms_from_fft"));
}

std::vector<detail::gpu::Band> bands_of(std::string_view command, const Call& call, bool warns) {
  const bool is_level = is_band_level(command, call.arguments);
  if (!is_level && find(call.arguments, "func") != Value("te_from_fft"))
    fail("func is {}, but must be te_from_fft or rms_from_fft",
         find(call.arguments, "func").to_json());
  const std::vector<double> lows = call.numbers("low_freq");
  const std::vector<double> highs = call.numbers("high_freq");
  if (lows.empty() || lows.size() != highs.size() || (command == "rms_from_fft" && lows.size() > 1))
    fail("low_freq has {} entries and high_freq {}", lows.size(), highs.size());
  const Dimension& bins = call.inputs[0].columns;
  const double rate = rate_of(bins);
  std::vector<detail::gpu::Band> bands;
  for (std::size_t i = 0; i < lows.size(); ++i) {
    const double high = highs[i] == 0 && command == "rms_from_fft" ? -1 : highs[i];
    detail::gpu::Band& band =
        bands.emplace_back(distpys_band(lows[i], high, bins.length, rate, is_level));
    const bool may_widen = high < 0 || high == lows[i] || (high > lows[i] && !call.is_remnant);
    if (band.last + 1 == band.first && may_widen) {
      band.last = bins.length / 2 - 1;
      if (warns && high > 0 && band.last >= band.first) {
        detail::warn(
            "{}: the band from {} to {} Hz is narrower than a bin, so as in distpy it goes up to "
            "Nyquist",
            call.title, lows[i], high);
      }
    }
    if (band.last < band.first) fail("the band from {} to {} Hz has no bins", lows[i], highs[i]);
  }
  return bands;
}

void add_compat_level(Plan& plan, std::string_view command, const Call& call) {
  if (!call.compat_box || !is_band_level(command, call.arguments)) return;
  const Field& x = call.inputs[0];
  detail::add_map(plan,
                  fmt::format("const long long nlocus = min({0}LL, {1}LL - _[0] / {0}LL * {0}LL);"
                              "out = in * {2}.0 / (2 * (nlocus - 1))",
                              *call.compat_box, x.rows.length, x.columns.length),
                  {});
}

std::vector<Command> spectral_commands() {
  const Value zeros = Value::List{0};
  return {
      built_in("fft", "The two-sided transform, unscaled", {{"axis", 1}},
               [](const Call& call) { return plan_transform(call, false); }),
      built_in("ifft", "Its inverse", {{"axis", 1}},
               [](const Call& call) { return plan_transform(call, true); }),
      built_in("rms_from_fft", "The RMS of the samples in a band of their spectrum; -1 is Nyquist",
               {{"low_freq", 0}, {"high_freq", -1}},
               [](const Call& call) { return plan_bands("rms_from_fft", call); }),
      built_in(
          "multiple_calcs",
          "A column for each band: its energy for `te_from_fft`, or its RMS for `rms_from_fft`",
          {{"func"}, {"low_freq", zeros}, {"high_freq", zeros}},
          [](const Call& call) { return plan_bands("multiple_calcs", call); }),
      built_in("analytic_signal", "Multiplies a spectrum by that of a Hann window tuned to `freq`",
               {{"freq", 200}, {"window_length", 64}, {"axis", 1}}, plan_narrow_band),
      built_in("up_wave",
               "From a 2-D spectrum, the waves that go towards lower loci, in depth and time", {},
               [](const Call& call) { return plan_wave(call, true); }),
      built_in("down_wave", "Those that go the other way", {},
               [](const Call& call) { return plan_wave(call, call.compat_box.has_value()); }),
      built_in("destripe", "Removes what all loci share, or for another axis what all times do",
               {{"axis", 0}}, plan_destripe),
      built_in("butter",
               "A zero-phase Butterworth filter. `freq` is a pair for `bandpass` and `bandstop`, "
               "and along loci "
               "in cycles a metre",
               {{"order", 5}, {"type", "lowpass"}, {"freq", 200}, {"padtype", "even"}, {"axis", 1}},
               plan_butter),
  };
}

}  // namespace bifrost::das
