#include <atomic>
#include <bifrost/blocks/search/channel_mask.hpp>
#include <bifrost/blocks/search/context.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/clean/cleaner.hpp>
#include <cmath>

namespace bifrost {
namespace detail {
namespace {

class CleanBlock final : public StatefulTransform {
 public:
  explicit CleanBlock(const CleanOptions& options) : options_(options), mask_(options) {
    require_within("baseline_s", options.baseline_s, 1e-9, 1e9);
    require_within("mask_sigma", options.mask_sigma, 0, 1e9);
    declare_live("mask_channels", options_.mask_channels);
    declare_live("mask_mhz", options_.mask_mhz);
  }

  std::string type() const override { return "clean"; }

  Header on_sequence(const Header& input) override {
    constexpr Index fewest_for_zero_dm = 8;
    spectra_ = Spectra(input);
    spectra_.require_powers();
    cell_ = context_of(spectra_, options_).grid;
    const bool zero_dm = options_.zero_dm && spectra_.nchan() >= fewest_for_zero_dm;
    cleaners_.assign(spectra_.nplane(),
                     Cleaner({cell_, mask_.of(spectra_), options_.mask_sigma, zero_dm}));
    nframe_ = 0;
    invalid_nframe_ = 0;

    Header output = input;
    output.dtype = "f32";
    output.keys["normalised"] = true;
    output.keys["zero_dm"] = zero_dm || find(input.keys, "zero_dm") == Value(true);
    return output;
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return cell_; }
  Index overlap_nframe() const override { return Cleaner::lookahead * cell_; }
  bool takes_short_overlap() const override { return true; }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    out.ignore_input_gaps();
    const Index start = in.first_frame();
    for (Index plane = 0; plane < spectra_.nplane(); ++plane) {
      Cleaner& cleaner = cleaners_[plane];
      const ArrayView data = spectra_.plane(in.data(), plane);
      for (Index first = cleaner.nmeasured() * cell_ - start; first < in.nframe(); first += cell_) {
        const Index end = std::min(in.nframe(), first + cell_);
        cleaner.measure(data.slice(0, first, end),
                        spectra_.gaps_in(in.gaps(), plane, {start + first, start + end}),
                        workers());
      }
      for (const Gap& gap : cleaner.clean(data.slice(0, 0, out.nframe()),
                                          spectra_.plane(out.data(), plane), workers())) {
        out.flag(spectra_.placed(gap, plane, start));
      }
    }
    const double invalid = missing_share(out.gaps(), out.box()) * static_cast<double>(out.nframe());
    nframe_ += out.nframe();
    invalid_nframe_ += invalid;
    nsample_ += out.data().size();
    ninvalid_ += std::llround(invalid * static_cast<double>(spectra_.nplane() * spectra_.nchan()));
  }

  void on_sequence_end() override {
    if (nframe_ > 0 && invalid_nframe_ > (1 - 1e-9) * static_cast<double>(nframe_))
      warn("{}: no sample is valid: all are constant, masked, lost or not numbers", name());
  }

  Value::Map counters() const override {
    return {{"samples", nsample_.load()}, {"samples_invalid", ninvalid_.load()}};
  }

 private:
  void on_change(Index /*frame*/) override {
    ChannelMask mask(options_);
    const std::vector<bool> masked = mask.of(spectra_);
    for (Cleaner& cleaner : cleaners_) cleaner.set_mask(masked);
    mask_ = std::move(mask);
  }

  CleanOptions options_;
  ChannelMask mask_;
  Spectra spectra_;
  Index cell_ = 0;
  std::vector<Cleaner> cleaners_;
  Index nframe_ = 0;
  double invalid_nframe_ = 0;
  std::atomic<Index> nsample_{0};
  std::atomic<Index> ninvalid_{0};
};

}  // namespace

Context context_of(const Spectra& spectra, const CleanOptions& options) {
  // A ring holds several cells, so they must not grow without bound at short sample times.
  constexpr double most_nsample = 8 << 20;
  const double wanted = options.baseline_s / spectra.step_s() / (2 * Cleaner::radius + 1);
  const double most = most_nsample / static_cast<double>(spectra.nchan());
  const Index cell = Cleaner::cell_grain *
                     std::max<Index>(1, std::llround(std::min(wanted, most) / Cleaner::cell_grain));
  return {cell, (Cleaner::lookahead + 1) * cell, (Cleaner::lookahead + 1) * cell};
}

}  // namespace detail

std::unique_ptr<Block> clean_block(const CleanOptions& options) {
  return std::make_unique<detail::CleanBlock>(options);
}

}  // namespace bifrost
