#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/antennas/inputs.hpp>
#include <bifrost/blocks/antennas/observatory.hpp>
#include <bifrost/blocks/antennas/parameters.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/grid/imager.hpp>
#include <bifrost/core/ops/visibilities/matrix_header.hpp>

namespace bifrost {
namespace detail {
namespace {

class ImageBlock final : public StatefulTransform {
 public:
  explicit ImageBlock(ImageOptions options)
      : options_(std::move(options)), nstokes_(std::ssize(options_.stokes)) {
    if (const std::string stokes = lower_case(options_.stokes); stokes != "i" && stokes != "iquv")
      fail("stokes is '{}', but must be I or IQUV", options_.stokes);
    require_within("npix", static_cast<double>(options_.npix.value_or(16)), 16, 16384);
    if (options_.npix.value_or(0) % 2 != 0)
      fail("npix is {}, but must be even", options_.npix.value_or(0));
    require_within("fov_deg", options_.fov_deg, 1e-4, 180);
    require_within("min_baseline_m", options_.min_baseline_m, 0, 1e7);
  }

  std::string type() const override { return "image"; }

  Header on_sequence(const Header& input) override {
    const auto [nstation, npol] = matrix_size(input);
    if (nstokes_ > npol * npol)
      fail("IQUV needs two polarisations, but the stream is {}", input.summary());
    if (nstokes_ > 1 && !has_linear_feeds(input.axes[3]))
      fail("IQUV needs the feeds X and Y, in that order, but they are {}",
           join(input.axes[3].names));
    npol_ = npol;
    const Observatory observatory(options_, input, nstation);
    channels_ = ChannelCentres(input, "an image");
    if (std::min(channels_.first_hz,
                 channels_.sideband * channels_.signed_hz(channels_.count - 1)) < 0 ||
        channels_.highest_hz() == 0)
      fail("an image needs a band above 0 MHz: give first_mhz to the stream's source");
    nchan_ = options_.nchan.value_or(channels_.count);
    if (nchan_ < 1 || channels_.count % nchan_ != 0)
      fail("nchan is {}, which does not divide the {} channels", nchan_, channels_.count);
    nsample_ = samples_per_integration(input);

    const Rational width = 2 * std::sin(options_.fov_deg * degree / 2);
    const double nfringe = width.to_double() * observatory.longest_baseline_m() *
                           channels_.highest_hz() / speed_of_light;
    const Index usual = std::max<Index>(64, round_up(std::llround(std::min(3 * nfringe, 1e9)), 32));
    const Index npix = options_.npix.value_or(usual);
    if (!options_.npix && npix > 4096)
      fail("the longest baseline asks for {} pixels across: give npix, or a smaller fov_deg", npix);
    prepare({observatory.positions(), npol, channels_.sideband * channels_.highest_hz(), npix,
             (width / npix).to_double(), options_.min_baseline_m},
            usual);

    Header output = input;
    output.dtype = "f32";
    Axis stokes{.label = "pol", .length = nstokes_, .names = {"I", "Q", "U", "V"}};
    stokes.names.resize(nstokes_);
    const Scale band = band_of(input).value_or(Scale{});
    output.axes = {
        input.axes[0],
        stokes,
        {"freq", channels_.count / nchan_,
         Scale{band.offset + band.step * Rational(nchan_ - 1, 2), band.step * nchan_}, "MHz"},
        {"m", npix, Scale{-width / 2, width / npix}},
        {"l", npix, Scale{width / 2, -width / npix}}};
    output.keys.erase("matrix_fill_mode");
    observatory.describe(output.keys);
    return output;
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return 1; }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    out.ignore_input_gaps();
    const Shape& shape = in.data().shape();
    for (Index first = 0; first < channels_.count; first += nchan_) {
      Scratch scratch(in.data().space());
      const ArrayView matrices =
          converted(in.data().slice(1, first, first + nchan_), "cf32", natural_order(6), scratch)
              .reinterpreted("cf32", {nchan_, shape[2], shape[3], shape[4], shape[5]});
      for (Index stokes = 0; stokes < nstokes_; ++stokes) {
        const std::array valid = valid_in(in.gaps(), first, stokes);
        const auto nwhole = static_cast<double>(
            std::ranges::count_if(valid, [](double share) { return share > 0; }));
        // I can do with one polarisation, if the source is taken to have as much in the other.
        const double missing =
            stokes > 0 && nwhole < 2 ? 1 : 1 - (valid[0] + valid[1]) / static_cast<double>(npol_);
        const Box plane = out.box().with(1, stokes, 1).with(2, first / nchan_, 1);
        if (missing > 0) out.flag({plane, missing});
        if (missing == 1) continue;
        const double scale = (stokes == 3 ? channels_.sideband : 1) * static_cast<double>(npol_) /
                             (nwhole * nterm() * nsample_);
        const auto scale_for = [&](double share) { return share > 0 ? scale / share : 0; };
        imager_->make({matrices,
                       std::abs(channels_.signed_hz(first)),
                       channels_.step_hz,
                       stokes,
                       {scale_for(valid[0]), scale_for(valid[1])}},
                      out.data().window(plane.with(0, 0, 1)), workers());
      }
    }
  }

 private:
  void prepare(const Imager::Geometry& geometry, Index usual_npix) {
    memory_.reset();
    imager_.emplace(geometry);
    if (imager_->nbaseline() == 0) {
      fail("no baseline is left for an image: {}",
           imager_->ntoo_long() > 0 ? fmt::format("all are too long for {} pixels", geometry.npix)
           : geometry.positions.size() == 1 ? "there is one station"
                                            : "all are below min_baseline_m");
    }
    if (imager_->ntoo_long() > 0) {
      warn("{}: {} of {} baselines are too long for {} pixels, and are left out: {} would hold all",
           name(), imager_->ntoo_long(), imager_->ntoo_long() + imager_->nbaseline(), geometry.npix,
           usual_npix);
    }
    memory_ =
        claim_memory(imager_->nbyte(), fmt::format("the grids of {} pixels across", geometry.npix));
    imager_->prepare(input_space());
  }

  double nterm() const { return static_cast<double>(imager_->nbaseline() * nchan_); }

  // Each product is a mean over its own valid samples, or a loss would look like polarisation.
  std::array<double, 2> valid_in(std::span<const Gap> gaps, Index first_channel,
                                 Index stokes) const {
    std::array<double, 2> shares{1, npol_ == 2 ? 1.0 : 0.0};
    for (Gap gap : gaps) {
      gap.box.extent[1] = std::min(gap.box.end(1), first_channel + nchan_) -
                          std::max(gap.box.begin[1], first_channel);
      if (gap.box.extent[1] <= 0) continue;
      const std::array counts = imager_->nmissing(gap, stokes);
      for (const int i : {0, 1}) shares[i] -= counts[i] / nterm();
    }
    for (double& share : shares) share = share < 1e-9 ? 0 : share;
    return shares;
  }

  ImageOptions options_;
  Index nstokes_;
  Index npol_ = 1;
  ChannelCentres channels_;
  Index nchan_ = 1;
  double nsample_ = 1;
  std::shared_ptr<void> memory_;
  std::optional<Imager> imager_;
};

const Registration image_type =
    with_site(
        Declare<ImageOptions>(
            "image", BlockKind::transform,
            "Turns visibilities into images about the zenith: f32 [time, pol, freq, m, l].")
            .required("antennas", &ImageOptions::antennas, antennas_meaning)
            .optional("npix", &ImageOptions::npix,
                      "Pixels across; by default three to the finest fringe")
            .optional("fov_deg", &ImageOptions::fov_deg, "The width of the field", "deg")
            .optional("stokes", &ImageOptions::stokes, "I or IQUV")
            .optional("nchan", &ImageOptions::nchan, "The channels in one image; by default all")
            .optional("min_baseline_m", &ImageOptions::min_baseline_m,
                      "Leave out shorter baselines", "m"))
        .made_by(image_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> image_block(const ImageOptions& options) {
  return std::make_unique<detail::ImageBlock>(options);
}

}  // namespace bifrost
