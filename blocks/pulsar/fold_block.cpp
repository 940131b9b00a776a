#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/pulsar/phase_clock.hpp>
#include <bifrost/blocks/pulsar/profile_files.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/ops/fold/fold.hpp>
#include <bit>
#include <list>

namespace bifrost {
namespace detail {
namespace {

class FoldBlock final : public StatefulTransform {
 public:
  explicit FoldBlock(FoldOptions options) : options_(std::move(options)) {
    if (options_.period_s.has_value() == !options_.polyco.empty())
      fail("fold needs either a period or polycos");
    if (!options_.period_s && (options_.pdot != 0 || !options_.epoch.empty()))
      fail("pdot and the epoch go with a period, not with polycos");
    require_within("the period", options_.period_s.value_or(1), 1e-9, 1e9);
    require_within("pdot", options_.pdot, -1, 1);
    require_within("dm", options_.dm.value_or(0), -1e12, 1e12);
    require_within("nbin", static_cast<double>(options_.nbin.value_or(2)), 2, 1 << 16);
    require_within("subint_s", options_.subint_s, 1e-9, 1e9);
    if (!options_.epoch.empty()) parse_epoch(options_.epoch);
    if (!options_.polyco.empty()) polycos_ = read_polycos(options_.polyco);
  }

  std::string type() const override { return "fold"; }
  void on_added() override {
    if (!options_.polyco.empty()) protect_input(options_.polyco);
  }

  Header on_sequence(const Header& input) override {
    spectra_ = Spectra(input);
    spectra_.require_powers();
    clock_.emplace(input, options_, polycos_);
    const double period = clock_->start_period_s() / spectra_.step_s();
    if (!(period >= 2 && period < 1e15)) {
      fail("the period is {:g} s, but must be at least two samples, which last {:g} s each",
           clock_->start_period_s(), spectra_.step_s());
    }
    nbin_ = options_.nbin.value_or(
        static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::min(period, 1024.0)))));
    const auto samples_in = [&](double seconds) {
      return std::llround(std::clamp(seconds / spectra_.step_s(), 1.0, 1e17));
    };
    subint_nsample_ = samples_in(options_.subint_s);
    // Over so short a time, even a tight orbit leaves the phase straight to 1e-5 of a turn.
    piece_nsample_ = samples_in(0.25);
    gulp_ =
        std::max(input.gulp_nframe, std::min<Index>(piece_nsample_, (1 << 20) / spectra_.nchan()));

    const Shape shape{spectra_.nplane(), 2, spectra_.nchan(), nbin_};
    memory_.reset();
    memory_ = claim_memory(4 * nbyte_of("f64", shape), "the sums of a fold");
    totals_ = Array("f64", shape, working_space(input_space()));
    harvest_ = Array("f64", shape);
    subint_.assign(shape.product(), 0);
    stack_.emplace(spectra_.nchan(), nbin_, static_cast<Index>(std::ceil(period)));
    nsummed_plane_ =
        spectra_.nplane() == 2 && input.has_axis("pol") && input.axis("pol").length == 2 ? 2 : 1;
    const Value& source = find(input.keys, "source_name");
    source_ = source.is_text() ? source.as_text() : "";
    is_normalised_ = find(input.keys, "normalised") == Value(true);
    open_files();

    Header output = input;
    output.dtype = "f32";
    output.axes[spectra_.time_axis()].scale->step *= subint_nsample_;
    output.axes.push_back({"phase", nbin_, Scale{0, Rational(1, nbin_)}});
    output.keys.erase("normalised");
    output.keys.insert_or_assign("period", clock_->start_period_s());
    output.keys.insert_or_assign("refdm", clock_->dm());
    output.keys.insert_or_assign("refdm_units", "pc cm^-3");
    output.keys.insert_or_assign("ref_freq_mhz", clock_->ref_freq_mhz());
    return output;
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return gulp_; }
  // One frame more tells which gulp is the last, and so when to give a short sub-integration.
  Index overlap_nframe() const override { return 1; }
  bool takes_short_overlap() const override { return true; }
  Index output_nframe(int /*output*/, Index nframe) const override {
    return nframe / subint_nsample_ + 2;
  }

  void on_data(const ReadGulp& in, WriteGulp& out) override {
    out.ignore_input_gaps();
    const Index stop = in.first_frame() + std::min(gulp_, in.nframe());
    Index ngiven = 0;
    for (Index first = in.first_frame(), end = 0; first < stop; first = end) {
      const auto next_multiple = [&](Index length) { return (first / length + 1) * length; };
      end = std::min({stop, next_multiple(piece_nsample_), next_multiple(subint_nsample_),
                      stack_->next_end()});
      fold_piece(in, {first, end});
      const bool is_last = end == in.first_frame() + in.nframe();
      const bool ends_stretch = is_last || end == stack_->next_end();
      const bool ends_subint = is_last || end % subint_nsample_ == 0;
      if (ends_stretch || ends_subint) harvest();
      if (ends_stretch) stack_->close_stretch(end);
      if (ends_subint) give_subint(out, ngiven++);
    }
    out.commit(ngiven);
  }

  void on_sequence_end() override {
    const double duration_s = static_cast<double>(stack_->end()) * spectra_.step_s();
    if (stack_->nvalid() > 0 && duration_s >= clock_->start_period_s()) {
      report(duration_s);
    } else {
      warn("{}: there is no profile, because {}", name(),
           duration_s < clock_->start_period_s()
               ? fmt::format("the data last {:g} s, less than a period", duration_s)
               : "all samples are constant, lost or not numbers");
    }
    files_.clear();
  }
  void on_abort() noexcept override { files_.clear(); }

 private:
  // At the start, so that a wrong path does not show only after all the work.
  void open_files() {
    if (mode() != RunMode::run) {
      for (const std::filesystem::path output : options_.outputs)
        require_usable_folder(output.parent_path());
      return;
    }
    for (const auto& file : profile_files(options_.outputs, nsequence_++)) {
      claim_output(file);
      files_.emplace_back(file);
    }
  }

  void fold_piece(const ReadGulp& in, Range samples) {
    clock_->lines_for(samples, nbin_, phases_);
    for (Index plane = 0; plane < spectra_.nplane(); ++plane) {
      const ArrayView totals = totals_.slice(0, plane, plane + 1);
      std::vector<Gap> gaps = spectra_.gaps_in(in.gaps(), plane, samples);
      // Cleaned samples that stand for lost ones are at the mean, and so do no harm.
      if (is_normalised_) std::erase_if(gaps, [](const Gap& gap) { return gap.missing < 1; });
      fold_into(spectra_.plane(in.data(), plane)
                    .slice(0, samples.begin - in.first_frame(), samples.end - in.first_frame()),
                gaps, phases_, *totals.merged(0), workers());
    }
  }

  void harvest() {
    strided_copy(totals_, harvest_);
    fill_zero(totals_);
    const std::span<const double> totals = harvest_.values<const double>();
    std::ranges::transform(subint_, totals, subint_.begin(), std::plus());
    const Index size = std::ssize(totals) / spectra_.nplane();
    for (Index plane = 0; plane < nsummed_plane_; ++plane)
      stack_->add(totals.subspan(plane * size, size));
  }

  void give_subint(WriteGulp& out, Index frame) {
    const Index size = spectra_.nchan() * nbin_;
    Scratch scratch;
    const ArrayView means = scratch.array("f32", {spectra_.nchan(), nbin_});
    for (Index plane = 0; plane < spectra_.nplane(); ++plane) {
      const double* sums = &subint_[2 * plane * size];
      const double* counts = sums + size;
      std::transform(
          sums, counts, counts, means.values<float>().begin(),
          [](double sum, double count) { return static_cast<float>(sum / std::max(1.0, count)); });
      const ArrayView channels = spectra_.plane(out.data(), plane).slice(0, frame, frame + 1);
      strided_copy(means, channels.restrided(means.shape(), {channels.strides()[1], 1}));
      for (Index first = 0, end = 0; first < size; first = std::max(end, first + 1)) {
        for (end = first; end < (first / nbin_ + 1) * nbin_ && counts[end] == 0;) ++end;
        if (end == first) continue;
        Gap gap = spectra_.placed({{{frame, first / nbin_}, {1, 1}}}, plane, out.first_frame());
        gap.box.begin.push_back(first % nbin_);
        gap.box.extent.push_back(end - first);
        out.flag(gap);
      }
    }
    std::ranges::fill(subint_, 0.0);
  }

  void report(double duration_s) {
    constexpr double least_refined_snr = 6;
    double drift = options_.refine && polycos_.empty() ? find_drift(*stack_) : 0;
    if (drift != 0 && find_peak({*stack_, drift}).snr < least_refined_snr) drift = 0;
    const AlignedStack aligned(*stack_, drift);
    const ProfilePeak peak = find_peak(aligned);
    const double given = clock_->start_period_s();
    FoldResult result{.period_s = given / (1 - given * drift / duration_s),
                      .refined = drift != 0,
                      .dm = clock_->dm(),
                      .snr = peak.snr,
                      .width_s = peak.width * given,
                      .peak_phase = peak.phase,
                      .start = spectra_.times().offset,
                      .start_phase = clock_->start_phase(),
                      .ref_freq_mhz = clock_->ref_freq_mhz(),
                      .duration_s = duration_s};
    for (Index bin = 0; bin < nbin_; ++bin)
      result.profile.push_back(stack_->mean() +
                               aligned.total.sums[bin] / std::max(1.0, aligned.total.counts[bin]));

    const bool has_band = spectra_.nchan() > 1 && spectra_.has_band() && clock_->ref_freq_mhz() > 0;
    const Index drawn_nsample = std::ssize(aligned.stretches) * stack_->stretches().front().nsample;
    const FoldReport full{result,
                          aligned,
                          source_,
                          has_band ? std::optional(spectra_.band()) : std::nullopt,
                          stack_->subband_nbin(),
                          static_cast<double>(drawn_nsample) * spectra_.step_s()};
    for (OutputFile& file : files_) write_profile(file, full);
    if (options_.on_result) options_.on_result(result);
  }

  FoldOptions options_;
  std::vector<PhasePolynomial> polycos_;
  Index nsequence_ = 0;
  Spectra spectra_;
  std::string source_;
  bool is_normalised_ = false;
  std::optional<PhaseClock> clock_;
  Index nbin_ = 0;
  Index gulp_ = 1;
  Index piece_nsample_ = 1;
  Index subint_nsample_ = 1;
  Index nsummed_plane_ = 1;
  std::vector<gpu::FoldPhase> phases_;
  std::shared_ptr<void> memory_;
  /// Each is [plane, sum or count, channel, bin].
  Array totals_;
  Array harvest_;
  std::vector<double> subint_;
  std::optional<ProfileStack> stack_;
  std::list<OutputFile> files_;
};

const Registration fold_type =
    Declare<FoldOptions>("fold", BlockKind::transform,
                         "Averages powers by pulse phase, which becomes the last axis. Each frame "
                         "is a sub-integration.")
        .optional("period_s", &FoldOptions::period_s, "The period, unless there are polycos", "s")
        .optional("pdot", &FoldOptions::pdot, "Its rate of change", "s/s")
        .optional("epoch", &FoldOptions::epoch,
                  "When it holds and the phase is 0, as UTC or an MJD; by default the first sample")
        .optional("polyco", &FoldOptions::polyco, "A file of TEMPO's polycos")
        .optional("dm", &FoldOptions::dm,
                  "By default that of the polycos, or what has been removed", "pc cm^-3")
        .optional("nbin", &FoldOptions::nbin,
                  "Bins in a turn; by default up to 1024, each at least a sample wide")
        .optional("subint_s", &FoldOptions::subint_s, "The length of a sub-integration", "s")
        .optional("refine", &FoldOptions::refine,
                  "Correct a period that is slightly off, in the outputs")
        .optional("outputs", &FoldOptions::outputs,
                  "For the whole profile: .png, .json or .csv files, or a folder")
        .made_by(fold_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> fold_block(const FoldOptions& options) {
  return std::make_unique<detail::FoldBlock>(options);
}

}  // namespace bifrost
