#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/vdif/levels.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/intensity.hpp>

namespace bifrost::command {
namespace {

using detail::fail;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

void keep_channels(Input& input, SliceOptions channels) {
  const Header& header = input.samples();
  if (header.axes.size() == 1) fail("{}: it has no channels to choose from", input.name);
  channels.axis = header.has_axis("freq") ? AxisRef("freq") : AxisRef(1);
  const Index nchan = header.axis(channels.axis).length;
  if (channels.begin >= nchan || channels.end.value_or(0) > nchan)
    fail("{}: --channels goes past its {} channels", input.name, nchan);
  input.route.apply("slice", channels);
}

/// Returns how many are kept, if that is known.
std::optional<Index> keep_samples(Input& input, Index start, std::optional<Index> count) {
  if (!input.is_growing) {
    if (start > 0 && start >= input.nsample)
      fail("{}: --start-sample is {}, but it has {} samples", input.name, start, input.nsample);
    const Index available = input.nsample - start;
    if (count > available)
      detail::warn("{}: only {} of the {} samples asked for are there", input.name, available,
                   *count);
    count = std::min(available, count.value_or(available));
  }
  input.route.apply(
      "slice", SliceOptions{"time", start, count ? std::optional(start + *count) : std::nullopt});
  return count;
}

// Gives the stream the axes and values that such a file is taken to have.
void adapt(Input& input, std::string_view target) {
  if (target == "vdif" && input.samples().has_axis("tuning")) input.name_sky_axes();
  if (is_among(target, {"serialize", "npy", "binary", "vdif"})) return;
  if (input.recording->format() == "wav" && is_among(target, {"psrfits", "fbh5"}))
    fail("{}: it is sound, but that format holds spectra: use `bifrost spectrometer`", input.name);
  if (target != "dada") input.decode_levels();
  input.name_sky_axes();
  const Header& header = input.samples();
  if (target != "psrfits" || input.holds_voltages() || length_of(header, "pol") != 4 ||
      !header.axis("pol").names.empty() || input.nsample == 0)
    return;
  input.route.edit([has_powers = starts_with_two_powers(input)](Header& named) {
    named.axis("pol").names = has_powers ? std::vector<std::string>{"AA", "BB", "CR", "CI"}
                                         : std::vector<std::string>{"I", "Q", "U", "V"};
  });
}

// VDIF's levels are evenly spaced from 3 bits up, so a scale makes whole numbers of them.
void hold_levels_in_guppi(int nbit, WriteOptions& options) {
  options.nbits = nbit <= 2 ? 2 : nbit == 4 ? 4 : nbit == 8 ? 16 : 8;
  if (nbit <= 2) return;
  options.scale = detail::vdif::codes_per_level(nbit) * (nbit == 4 ? 1 : 2);
  log(Severity::notice,
      fmt::format("the levels are multiplied by {:g}, which makes them whole numbers in {} bits",
                  *options.scale, *options.nbits));
}

// Samples that were widened for the stream go back into as few bits, if the target has them.
void keep_stored_bits(const Input& input, std::string_view target, WriteOptions& options) {
  FileRecording& recording = *input.recording;
  const int nbit = recording.stored_nbit();
  const bool has_codes = recording.format() == "vdif" ||
                         find(recording.header().keys, "encoding") == Value("offset_binary");
  if (options.nbits || nbit == input.samples().dtype.component_nbit() || target == "dada") return;
  if (target == recording.format() && target != "psrfits") {
    options.nbits = nbit;
  } else if (options.scale) {
    return;
  } else if (target == "guppi" && has_codes && nbit <= 8) {
    hold_levels_in_guppi(nbit, options);
  } else if (target == "vdif" && recording.format() == "guppi" && nbit == 2) {
    options.nbits = 2;
  } else if (is_among(recording.format(), {"sigproc", "psrfits"}) &&
             is_among(target, {"sigproc", "psrfits", "fbh5"})) {
    const bool has_same_sign = recording.stored_type().starts_with('u') || target == "psrfits";
    if (has_same_sign && recording.gives_stored_values())
      options.nbits = target == "fbh5" ? std::max(8, nbit) : nbit;
  }
}

void check_options(const WriteOptions& options, std::string_view target) {
  if (options.compress && target != "fbh5") throw UsageError("--compress is for .h5 files");
  if (!options.order.empty() && target != "dada")
    throw UsageError("--out-order is for .dada files");
  if ((options.nbits || options.scale) && target == "waterfall")
    throw UsageError("--nbits and --scale do not apply to a picture");
}

}  // namespace

void convert(const ConvertArguments& arguments) {
  WriteOptions options = arguments.write;
  extension_of(options.filename);
  const std::string_view target = detail::format_for_extension(options.filename).name;
  check_options(options, target);
  std::optional<SliceOptions> channels;
  if (!arguments.channels.empty()) channels = parse_range("--channels", arguments.channels);

  Input input(arguments.input);
  adapt(input, target);
  options.expected_nsample = keep_samples(input, arguments.start_sample, arguments.nsample);
  if (channels) keep_channels(input, *channels);
  keep_stored_bits(input, target, options);
  // Frames of the same size keep each one's flag of validity.
  if (target == "vdif" && input.recording->format() == target && !arguments.write.nbits &&
      !channels &&
      length_of(input.samples(), "freq") == length_of(input.recording->header(), "freq") &&
      arguments.start_sample % *input.block_nsample == 0 &&
      arguments.nsample.value_or(0) % *input.block_nsample == 0)
    options.block_nsample = input.block_nsample;
  constexpr Index least_block_nsample = 1024;
  if (target == "guppi" && input.recording->format() == target &&
      input.block_nsample >= least_block_nsample)
    options.block_nsample = input.block_nsample;
  // It is the one order that baseband reads.
  const Header& header = input.samples();
  if (target == "dada" && options.order.empty() &&
      header.shape(1).product() == length_of(header, "freq") * length_of(header, "pol"))
    options.order = "TPF";

  Job job(arguments.run);
  BlockChainer chain = job.read(input);
  input.route.add_to(chain);
  job.write(chain, options, header.frame_nbit() / 8);
  job.run();
}

}  // namespace bifrost::command
