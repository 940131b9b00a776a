#include <bifrost/blocks/antennas/beam_weights.hpp>
#include <bifrost/blocks/antennas/inputs.hpp>
#include <bifrost/blocks/antennas/parameters.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/matmul/product.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost {
namespace detail {
namespace {

class BeamformBlock final : public StatefulTransform {
 public:
  explicit BeamformBlock(BeamformOptions options) : options_(std::move(options)) {
    declare_live("weights", options_.weights);
    declare_live("azel", options_.azel);
    declare_live("radec", options_.radec);
  }

  std::string type() const override { return "beamform"; }

  Header on_sequence(const Header& input) override {
    require_voltages(input, input_space());
    layout_ = inputs_of(input);
    memory_.reset();
    adopt(BeamWeights(options_, layout_.header()));
    Header output = layout_.header();
    output.dtype = "cf32";
    output.axes[2] = {"beam", weights_->nbeam()};
    weights_->observatory().describe(output.keys);
    // Where the antennas point is not where the beams do.
    if (weights_->is_steered()) {
      for (const char* key : {"raj", "dej", "raj_units", "dej_units", "az_start", "za_start"})
        output.keys.erase(key);
    }
    describe_beams(output);
    gulp_ = std::max(input.gulp_nframe,
                     std::min(product_nframe(input, 512), product_nframe(output, 512)));
    return output;
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return gulp_; }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    const ArrayView voltages = layout_.arrange(in.data());
    const Index length = weights_->period_nframe();
    for (Index first = 0; first < in.nframe();) {
      const Index frame = in.first_frame() + first;
      const Index end = first + std::min(in.nframe() - first, length - frame % length);
      if (std::exchange(period_, frame / length) != frame / length) {
        table_ = weights_->in_period(period_, workers());
        if (on_gpu(input_space())) table_ = uploaded(table_);
      }
      const Shape& shape = voltages.shape();
      multiply({voltages.slice(0, first, end).transposed({1, 3, 2, 0}),
                *broadcast_to(table_, {shape[1], shape[3], shape[2], weights_->nbeam()}),
                out.data().slice(0, first, end).transposed({1, 3, 0, 2})},
               workers());
      first = end;
    }
    out.ignore_input_gaps();
    std::vector<Gap> gaps;
    for (const Gap& gap : in.gaps())
      weights_->map_gap({layout_.arrange(gap.box), gap.missing}, gaps);
    flag_within(gaps, out);
  }

 private:
  void on_change(Index /*frame*/) override {
    BeamWeights changed(options_, layout_.header());
    if (changed.nbeam() != weights_->nbeam())
      fail("that makes {} beams, but the stream has {}", changed.nbeam(), weights_->nbeam());
    adopt(std::move(changed));
    if (names_.empty() || names() == names_) return;
    names_.clear();
    warn("{}: the header keeps the places on the sky that the beams began with", name());
  }

  static SkyPosition position_of(const RaDec& place) {
    return {std::fmod(place.ra_deg + 360, 360) / 15, place.dec_deg};
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all(options_.radec.empty() ? 0 : options_.azel.size(), "fixed");
    for (const RaDec& place : options_.radec) all.push_back(beam_name(position_of(place)));
    return all;
  }

  void describe_beams(Header& output) {
    output.axes[2].names = names_ = names();
    if (names_.empty()) return;
    if (names_.size() == 1) {
      const auto [hours, degrees] = position_of(options_.radec[0]);
      output.keys.insert(
          {{"raj", hours}, {"raj_units", "h"}, {"dej", degrees}, {"dej_units", "deg"}});
    }
    const std::vector<Vector3> towards = weights_->directions(0);
    const auto nhidden = std::count_if(towards.begin() + std::ssize(options_.azel), towards.end(),
                                       [](const Vector3& each) { return each[2] < 0; });
    if (nhidden > 0) warn("{}: {} of the places in radec start below the horizon", name(), nhidden);
  }

  void adopt(BeamWeights weights) {
    if (!memory_ || weights.shape() != weights_->shape())
      memory_ = claim_memory(nbyte_of("cf32", weights.shape()), "the beams' weights");
    weights_ = std::move(weights);
    period_ = -1;
  }

  BeamformOptions options_;
  /// As the header has them, while they are true.
  std::vector<std::string> names_;
  Arrangement layout_;
  Index gulp_ = 1;
  std::optional<BeamWeights> weights_;
  std::shared_ptr<void> memory_;
  /// The weights of one period.
  Array table_;
  Index period_ = -1;
};

const Registration beamform_type =
    with_site(
        Declare<BeamformOptions>("beamform", BlockKind::transform,
                                 "Sums the stations into beams: cf32 [time, freq, beam, pol].")
            .optional("weights", &BeamformOptions::weights,
                      "[beam, station], [beam, station, pol] or [beam, freq, station, pol]; with "
                      "directions, a taper")
            .live()
            .optional("antennas", &BeamformOptions::antennas, antennas_meaning)
            .optional("azel", &BeamformOptions::azel,
                      "Beams that stand still; azimuth runs from north through east", "deg")
            .live()
            .optional("radec", &BeamformOptions::radec,
                      "Beams after those, which follow the sky; ICRS", "deg")
            .live())
        .made_by(beamform_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> beamform_block(const BeamformOptions& options) {
  return std::make_unique<detail::BeamformBlock>(options);
}

}  // namespace bifrost
