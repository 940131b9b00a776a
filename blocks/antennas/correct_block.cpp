#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/antennas/inputs.hpp>
#include <bifrost/blocks/antennas/observatory.hpp>
#include <bifrost/blocks/antennas/parameters.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/correct/correct.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost {
namespace detail {
namespace {

/// A parameter, for every channel, station and polarisation.
class PerInput {
 public:
  PerInput(std::string_view name, const Array& given, double otherwise, const Header& inputs,
           int most_rank) {
    numbers_ = concerning(name, [&] {
      return finite_numbers(is_given(given) ? ArrayView(given) : ArrayView(&otherwise, "f64", {}));
    });
    Shape frame = inputs.shape();
    frame.erase(0);
    const Shape& shape = numbers_.shape();
    const auto spread =
        broadcast_to(shape.rank() == 1 ? numbers_.reinterpreted(numbers_.dtype(), {shape[0], 1})
                                       : ArrayView(numbers_),
                     frame);
    if (!spread || shape.rank() > most_rank) {
      fail("{} is {}, but {} needs one number, [{}] or [{}, {}]{}", name, shape.to_string(),
           inputs.summary(), frame[1], frame[1], frame[2],
           most_rank == 3 ? " or " + frame.to_string() : "");
    }
    strides_ = spread->strides();
    if (is_complex() && name != "gains") fail("{} must be real", name);
  }

  bool is_complex() const { return numbers_.dtype().is_complex(); }
  double largest() const {
    return std::abs(
        std::ranges::max(numbers_.values<double>(), {}, [](double x) { return std::abs(x); }));
  }
  std::complex<double> at(const Shape& position) const {
    const Index offset = offset_of(position, strides_);
    return is_complex() ? pointer_to<std::complex<double>>(numbers_)[offset]
                        : pointer_to<double>(numbers_)[offset];
  }

 private:
  Array numbers_;
  Shape strides_;
};

class CorrectBlock final : public StatefulTransform {
 public:
  explicit CorrectBlock(CorrectOptions options) : options_(std::move(options)) {
    require_within("max_delay_s", options_.max_delay_s.value_or(0), 0, 1e6);
    declare_live("delays_s", options_.delays_s);
    declare_live("phases_rad", options_.phases_rad);
    declare_live("gains", options_.gains);
  }

  std::string type() const override { return "correct"; }

  Header on_sequence(const Header& input) override {
    layout_ = inputs_of(input);
    const double longest = std::max(options_.max_delay_s.value_or(0), delays().largest());
    reach_ = longest > 0 ? nsample_in(longest) : 0;
    constexpr Index most_nbyte = Index{4} << 30;
    if (const Index nbyte = nbyte_of(input.dtype, input.shape(2 * reach_)); nbyte > most_nbyte)
      fail("a delay of {} s needs {} of samples at hand, but the limit is {}: is it in seconds?",
           longest, format_bytes(nbyte), format_bytes(most_nbyte));
    has_output_ = false;
    prepare();
    Header output = input;
    output.dtype = DType("f32").with_complex(input.dtype.is_complex());
    if (auto& times = output.axes[input.frame_axis()].scale) times->offset = times->at(reach_);
    return output;
  }

  Index input_nframe(int /*input*/, Index gulp_nframe) const override {
    return std::max(gulp_nframe, reach_);
  }
  Index overlap_nframe() const override { return 2 * reach_; }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    correction_->apply(layout_.arrange(in.data()), layout_.arrange(out.data()), workers());
    has_output_ = has_output_ || out.nframe() > 0;
    out.ignore_input_gaps();
    std::vector<Gap> gaps;
    for (const Gap& gap : in.gaps()) shift_gap(gap, in.header(), gaps);
    flag_within(gaps, out);
  }

  void on_sequence_end() override {
    if (!has_output_ && reach_ > 0 && mode() == RunMode::run)
      warn("{}: the delays take {} samples from each end, so nothing is left of the sequence",
           name(), reach_);
  }

 private:
  void on_change(Index /*frame*/) override { prepare(); }

  PerInput delays() const { return {"delays_s", options_.delays_s, 0, layout_.header(), 2}; }

  Index nsample_in(double seconds) const {
    constexpr double most = 1 << 24;
    if (seconds == 0) return 0;
    const double nsample = seconds / times_of(layout_.header(), "a delay").step.to_double();
    if (std::abs(nsample) > most)
      fail("a delay of {} s is {:.3g} samples, but the limit is {}", seconds, nsample, most);
    return std::llround(nsample);
  }

  void prepare() {
    const Header& inputs = layout_.header();
    const PerInput lateness = delays();
    const PerInput phases("phases_rad", options_.phases_rad, 0, inputs, 3);
    const PerInput gains("gains", options_.gains, 1, inputs, 3);
    const bool is_complex = inputs.dtype.is_complex();
    if (!is_complex && (gains.is_complex() || phases.largest() > 0))
      fail("a phase needs complex voltages, but the stream is {}", inputs.summary());
    if (nsample_in(lateness.largest()) > reach_) {
      fail(
          "a delay of {} s is {} samples, but there is room for {}: start with a larger "
          "max_delay_s",
          lateness.largest(), nsample_in(lateness.largest()), reach_);
    }
    const ChannelCentres channels =
        is_complex && lateness.largest() > 0 ? ChannelCentres(inputs, "a delay") : ChannelCentres();
    Shape frame = inputs.shape();
    frame.erase(0);
    const Array factors(is_complex ? "cf32" : "f32", frame);
    float* next = pointer_to<float>(factors);
    std::vector<std::int64_t> shifts;
    Shape position{0, 0, 0};
    do {
      const double delay = lateness.at(position).real();
      if (position[0] == 0) shifts.push_back(reach_ + nsample_in(delay));
      const double turns = channels.signed_hz(position[0]) * delay;
      const auto factor = gains.at(position) *
                          std::polar(1.0, phases.at(position).real() +
                                              2 * std::numbers::pi * (turns - std::floor(turns)));
      *next++ = static_cast<float>(factor.real());
      if (is_complex) *next++ = static_cast<float>(factor.imag());
    } while (advance(position, frame));
    correction_ = Correction(factors, shifts, input_space());
    shifts_ = std::move(shifts);
  }

  // In runs of stations that move by the same number of frames.
  void shift_gap(const Gap& gap, const Header& stream, std::vector<Gap>& gaps) const {
    const Box lost = layout_.arrange(gap.box);
    const Index npol = layout_.header().axes[3].length;
    for (Index pol = lost.begin[3]; pol < lost.end(3); ++pol) {
      for (Index first = lost.begin[2], end = first; first < lost.end(2); first = end) {
        const Index shift = shifts_[first * npol + pol];
        while (end < lost.end(2) && shifts_[end * npol + pol] == shift) ++end;
        Box box = gap.box.with(stream.frame_axis(), lost.begin[0] - shift, lost.extent[0]);
        if (layout_.has("station")) box = box.with(stream.index_of("station"), first, end - first);
        if (layout_.has("pol")) box = box.with(stream.index_of("pol"), pol, 1);
        gaps.push_back({box, gap.missing});
      }
    }
  }

  CorrectOptions options_;
  Arrangement layout_;
  /// The most whole samples by which an input may move, either way.
  Index reach_ = 0;
  bool has_output_ = false;
  std::vector<std::int64_t> shifts_;
  std::optional<Correction> correction_;
};

const Registration correct_type =
    Declare<CorrectOptions>("correct", BlockKind::transform,
                            "Gives each input gain exp(i phase) x(t + delay), in floating point.")
        .optional("delays_s", &CorrectOptions::delays_s,
                  "How late each input is: one number, [station] or [station, pol]", "s")
        .live()
        .optional("phases_rad", &CorrectOptions::phases_rad, "The same, or [freq, station, pol]",
                  "rad")
        .live()
        .optional("gains", &CorrectOptions::gains, "Like the phases; real or complex")
        .live()
        .optional("max_delay_s", &CorrectOptions::max_delay_s,
                  "Room for later changes; by default the largest delay", "s")
        .made_by(correct_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> correct_block(const CorrectOptions& options) {
  return std::make_unique<detail::CorrectBlock>(options);
}

}  // namespace bifrost
