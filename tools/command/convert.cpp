#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>

namespace bifrost::command {
namespace {

using detail::fail;

// Either end may be left out.
SliceOptions parse_channels(const std::string& text) {
  const auto colon = text.find(':');
  const auto bound = [&](const std::string& digits) -> std::optional<Index> {
    const auto value = detail::parse_integer(digits);
    if (colon == std::string::npos || (!digits.empty() && value.value_or(-1) < 0)) {
      throw UsageError(
          fmt::format("--channels is '{}', but must be FIRST:END, such as 0:256", text));
    }
    return value;
  };
  SliceOptions channels{.begin = bound(text.substr(0, colon)).value_or(0),
                        .end = bound(text.substr(colon + 1))};
  if (channels.end && *channels.end <= channels.begin) {
    throw UsageError(fmt::format("--channels {} keeps nothing: END is left out", text));
  }
  return channels;
}

AxisRef channel_axis(const Input& input, const SliceOptions& channels) {
  if (input.samples.axes.size() == 1) fail("{}: it has no channels to choose from", input.name);
  AxisRef axis = input.samples.has_axis("freq") ? AxisRef("freq") : AxisRef(1);
  const Index nchan = input.samples.axis(axis).length;
  if (channels.begin >= nchan || channels.end.value_or(0) > nchan) {
    fail("{}: --channels goes past its {} channels", input.name, nchan);
  }
  return axis;
}

SliceOptions kept_samples(const ConvertArguments& arguments, const Input& input) {
  const Index start = arguments.start_sample;
  if (start > 0 && start >= input.nsample) {
    fail("{}: --start-sample is {}, but it has {} samples", input.name, start, input.nsample);
  }
  const Index available = input.nsample - start;
  if (arguments.nsample > available) {
    detail::warn("{}: only {} of the {} samples asked for are there", input.name, available,
                 *arguments.nsample);
  }
  return {"time", start, start + std::min(available, arguments.nsample.value_or(available))};
}

WriteOptions write_options(const ConvertArguments& arguments, const Input& input) {
  WriteOptions options{.filename = arguments.output, .nbits = arguments.nbits};
  if (detail::format_for_extension(arguments.output).name != input.recording->format() ||
      input.recording->format() == "dada")
    return options;
  const int stored_nbit = input.recording->stored_nbit();
  if (!options.nbits && stored_nbit != input.samples.dtype.component_nbit())
    options.nbits = stored_nbit;
  constexpr Index least_block_nsample = 1024;
  if (input.block_nsample >= least_block_nsample) options.block_nsample = input.block_nsample;
  return options;
}

}  // namespace

void convert(const ConvertArguments& arguments) {
  extension_of(arguments.output);
  std::optional<SliceOptions> channels;
  if (!arguments.channels.empty()) channels = parse_channels(arguments.channels);
  Input input(arguments.input);
  const WriteOptions options = write_options(arguments, input);

  Job job(arguments.run);
  BlockChainer chain(job.pipeline());
  chain.blocks.read_recording(std::move(input.recording));
  input.add_sample_view(chain);
  chain.blocks.slice(kept_samples(arguments, input));
  if (channels) {
    channels->axis = channel_axis(input, *channels);
    chain.blocks.slice(*channels);
  }
  job.write(chain, options, input.samples.frame_nbit() / 8);
  job.run();
}

}  // namespace bifrost::command
