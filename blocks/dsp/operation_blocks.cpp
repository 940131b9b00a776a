#include <bifrost/blocks/dsp/array_parameters.hpp>
#include <bifrost/blocks/dsp/operation_blocks.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/ops/operations.hpp>

namespace bifrost::detail {

std::unique_ptr<Block> copy_block(std::optional<Space> space) {
  return make_operation("copy", [](Plan&) {}, space);
}

namespace {

template <class Options>
BlockType declare(const std::string& name, const std::string& summary,
                  void (*add_parameters)(Declare<Options>&)) {
  Declare<Options> type(name, BlockKind::transform, summary);
  add_parameters(type);
  return type.made_by([name](const Options& options) { return operation_block(name, options); });
}

struct CopyOptions {
  std::optional<Space> space;
};

const Registration copy =
    Declare<CopyOptions>("copy", BlockKind::transform,
                         "Copies a stream, to another space if asked.")
        .optional("space", &CopyOptions::space, "system, cuda or cuda_host; by default the input's")
        .made_by([](const CopyOptions& options) { return copy_block(options.space); });

const Registration unpack =
    declare<UnpackOptions>("unpack", "Widens integers without scaling them.", [](auto& type) {
      type.optional("dtype", &UnpackOptions::dtype, "The output type; by default 8 bits")
          .optional("align_msb", &UnpackOptions::align_msb,
                    "Put each value in the top bits of its byte")
          .optional("low_bits_first", &UnpackOptions::low_bits_first,
                    "The first value is in the lowest bits of a byte");
    });

const Registration transpose = declare<TransposeOptions>(
    "transpose", "Reorders axes. Those put before the frame axis become ringlets.", [](auto& type) {
      type.required("axes", &TransposeOptions::axes, "Every axis, in the new order");
    });

const Registration reverse =
    declare<ReverseOptions>("reverse", "Reverses the entries along some axes.", [](auto& type) {
      type.required("axes", &ReverseOptions::axes, "The axes; not the frame axis");
    });

const Registration slice = declare<SliceOptions>(
    "slice", "Keeps part of an axis, which may be the frame axis.", [](auto& type) {
      type.required("axis", &SliceOptions::axis, "The axis")
          .optional("begin", &SliceOptions::begin,
                    "The first entry kept; negative counts from the end")
          .optional("end", &SliceOptions::end, "The entry after the last; by default the end")
          .optional("step", &SliceOptions::step, "The distance between the entries kept");
    });

const Registration fft = declare<FftOptions>(
    "fft", "A Fourier transform, not normalised. Integers are first scaled to +-1.",
    [](auto& type) {
      type.required("axes", &FftOptions::axes,
                    "One to three axes; for real data the last is halved")
          .optional("inverse", &FftOptions::inverse, "Use the positive exponent")
          .optional("real_output", &FftOptions::real_output, "An inverse transform to real data")
          .optional("axis_labels", &FftOptions::axis_labels, "New labels for the axes")
          .optional("apply_fftshift", &FftOptions::apply_fftshift,
                    "Zero frequency is in the middle of the output, or of an inverse's input")
          .optional("double_precision", &FftOptions::double_precision,
                    "Work in 64 bits even if the input does not need it")
          .optional("real_length", &FftOptions::real_length,
                    "The length of the real output, if it is odd; by default 2(n - 1)");
    });

const Registration fftshift = declare<FftShiftOptions>(
    "fftshift", "Moves zero frequency to the middle of some axes.", [](auto& type) {
      type.required("axes", &FftShiftOptions::axes, "The axes; not the frame axis")
          .optional("inverse", &FftShiftOptions::inverse, "Move it back to the start");
    });

const Registration detect =
    declare<DetectOptions>("detect", "Turns voltages into powers.", [](auto& type) {
      type.required("mode", &DetectOptions::mode, "scalar, stokes_i, stokes, coherence or jones")
          .optional("axis", &DetectOptions::axis, "The polarisation axis; by default pol");
    });

const Registration reduce = declare<ReduceOptions>(
    "reduce", "Combines neighbours along an axis, in floating point.", [](auto& type) {
      type.required("axis", &ReduceOptions::axis, "The axis")
          .optional("factor", &ReduceOptions::factor,
                    "How many make one result; by default all, but the frame axis needs it")
          .optional("op", &ReduceOptions::op,
                    "sum, mean, min, max or stderr (the sum over the root of the factor); pwr in "
                    "front squares first");
    });

const Registration accumulate = declare<AccumulateOptions>(
    "accumulate", "Sums frames. An incomplete last sum is dropped.", [](auto& type) {
      type.required("nframe", &AccumulateOptions::nframe, "How many make one sum", "frames")
          .optional("dtype", &AccumulateOptions::dtype,
                    "The output type; by default integers widen so that no sum overflows");
    });

const Registration scrunch = declare<ScrunchOptions>(
    "scrunch", "Averages frames, and keeps the type. An incomplete last group is dropped.",
    [](auto& type) {
      type.required("factor", &ScrunchOptions::factor, "How many make one average", "frames");
    });

const Registration fir = declare<FirOptions>(
    "fir", "Filters along time, starting from zeros. Integers are not rescaled.", [](auto& type) {
      type.required("coeffs", &FirOptions::coeffs,
                    "Real, [ntap] or [ntap, ...] as a frame is; the last takes the newest sample")
          .optional("decim", &FirOptions::decim, "Keep one result in so many");
    });

const Registration polyphase = declare<PolyphaseOptions>(
    "polyphase", "The front of a polyphase filter bank, to go between split_axis and fft.",
    [](auto& type) {
      type.optional("ntap", &PolyphaseOptions::ntap, "The frames behind each transform")
          .optional("axis", &PolyphaseOptions::axis, "The samples of one transform")
          .optional("window", &PolyphaseOptions::window,
                    "What tapers the sinc: hamming, hann, blackman or rectangular")
          .optional("coeffs", &PolyphaseOptions::coeffs,
                    "In place of those, a weight for each sample, the oldest first");
    });

const Registration band_energy = declare<BandEnergyOptions>(
    "band_energy",
    "The sum of the squares of real samples, within each of some bands of frequency.",
    [](auto& type) {
      type.optional("axis", &BandEnergyOptions::axis,
                    "The samples of one transform; it becomes band")
          .optional("low", &BandEnergyOptions::low, "Each band's lower edge", "Hz")
          .optional(
              "high", &BandEnergyOptions::high,
              "Each upper edge, which is left out unless it is Nyquist; a negative one means that",
              "Hz")
          .optional("rms", &BandEnergyOptions::rms, "Give the samples' RMS in each band")
          .optional("sample_rate", &BandEnergyOptions::sample_rate, "In place of the axis's scale",
                    "Hz");
    });

const Registration fk_filter = declare<FkFilterOptions>(
    "fk_filter", "Keeps waves by their direction and speed along a line of sensors.",
    [](auto& type) {
      type.optional("space_axis", &FkFilterOptions::space_axis, "The sensors")
          .optional("time_axis", &FkFilterOptions::time_axis, "The samples within a frame")
          .optional("direction", &FkFilterOptions::direction,
                    "both, up (towards lower indices) or down")
          .optional("min_speed", &FkFilterOptions::min_speed, "In the space axis's unit a second")
          .optional("max_speed", &FkFilterOptions::max_speed,
                    "The same; any limit removes what all sensors share")
          .optional("taper", &FkFilterOptions::taper,
                    "The share of each limit over which the weight falls to 0 beyond it");
    });

const Registration convert_visibilities = declare<ConvertVisibilitiesOptions>(
    "convert_visibilities",
    "Fills a matrix of visibilities, or lists it by baseline, or the reverse.", [](auto& type) {
      type.required("fmt", &ConvertVisibilitiesOptions::fmt,
                    "matrix, or storage for [time, baseline, freq, stokes]");
    });

}  // namespace
}  // namespace bifrost::detail
