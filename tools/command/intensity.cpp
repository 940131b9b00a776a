#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/tools/command/channelise.hpp>
#include <bifrost/tools/command/intensity.hpp>
#include <numeric>

namespace bifrost::command {
namespace {

// Of the first three products, over some frames from `first`.
std::array<double, 3> sums_of_products(FileRecording& recording, Index first) {
  const Header& header = recording.header();
  const int pol = header.index_of("pol");
  const Index nframe = std::min<Index>(recording.nframe() - first, 64);
  Scratch scratch;
  const ArrayView start =
      scratch.array(header.dtype, header.shape(nframe), recording.storage_order());
  recording.will_read({first, first + nframe});
  recording.read(Box::whole(start.shape()).with(header.frame_axis(), first, nframe), start);
  std::array<double, 3> sums{};
  for (Index i = 0; i < std::ssize(sums); ++i) {
    const ArrayView product = detail::converted(start.slice(pol, i, i + 1), "f64",
                                                detail::natural_order(start.rank()), scratch);
    for (const double value : product.values<const double>())
      sums[i] += std::isfinite(value) ? value : 0;
  }
  return sums;
}

}  // namespace

// Files seldom say whether four products are IQUV or XX, YY and their cross terms. Only in the
// second is the next product about as strong as the first, with little in the one after.
bool starts_with_two_powers(const Input& input) {
  constexpr Index nplace = 16;
  const Axis& products = input.samples().axis("pol");
  if (!products.names.empty()) return products.names.front() != "I";
  if (products.length == 2) return true;
  std::array<double, 3> sums{};
  for (Index place = 0; place < nplace; ++place) {
    std::ranges::transform(
        sums, sums_of_products(*input.recording, place * input.recording->nframe() / nplace),
        sums.begin(), std::plus());
  }
  const bool has_two = sums[1] > 0.3 * sums[0] && std::abs(sums[2]) < 0.3 * sums[1];
  log(Severity::notice,
      fmt::format("{}: of its {} polarisation products, the intensity is taken to be {}",
                  input.name, products.length, has_two ? "the sum of the first two" : "the first"));
  return has_two;
}

void keep_intensity(Input& input) {
  if (input.nsample == 0) detail::fail("{}: it holds no samples", input.name);
  input.prepare_for_processing();
  if (input.holds_voltages() || length_of(input.samples(), "pol") == 1) return;
  const bool sums_two = starts_with_two_powers(input);
  input.route.apply("slice", SliceOptions{.axis = "pol", .end = sums_two ? 2 : 1});
  if (sums_two) input.route.apply("reduce", ReduceOptions{.axis = "pol"});
}

void detect_spectra(Input& input, const Resolution& asked, double sample_s, bool on_gpu) {
  const Spectrum spectrum = choose_spectrum(input, asked, sample_s);
  input.route = channelise(input, spectrum, on_gpu);
  input.nsample = input.nsample / spectrum.nfft / spectrum.nint;
}

void refuse_resolution(const Input& input, const Resolution& asked) {
  if (asked.nfft || asked.nint)
    detail::fail("{}: --nfft and --nint are for voltages, but it holds powers", input.name);
}

void require_band(const Input& input) {
  if (!detail::band_of(input.samples()))
    detail::fail(
        "{}: a DM needs its frequencies, which it does not state: give --first-mhz and --step-mhz",
        input.name);
}

}  // namespace bifrost::command
