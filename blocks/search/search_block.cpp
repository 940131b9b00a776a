#include <atomic>
#include <bifrost/blocks/search/candidate_files.hpp>
#include <bifrost/blocks/search/ladder.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace detail::search {
namespace {

class SearchBlock final : public SinkBlock {
 public:
  explicit SearchBlock(SearchOptions options)
      : options_(std::move(options)), limits_{options_.min_snr, options_.dump_min_snr} {
    declare_live("min_snr", limits_.min_snr);
    declare_live("dump_min_snr", limits_.dump_min_snr);
    require_within("max_dm", options_.max_dm, 0, 1e12);
    // Below that, noise alone gives events without end.
    require_within("min_snr", options_.min_snr, 4, 1e12);
    require_within("max_width_s", options_.max_width_s.value_or(1), 1e-12, 1e9);
    require_within("max_delay", static_cast<double>(options_.max_delay.value_or(16)), 16, 1 << 16);
    require_within("dump_margin_s", options_.dump_margin_s, 0, 1e9);
  }

  std::string type() const override { return "search"; }
  bool takes_device_memory() const override { return true; }

  void on_sequence(const Header& input) override {
    spectra_ = Spectra(input);
    check(input);

    limits_from_ = {{std::numeric_limits<Index>::min(), limits_}};
    ladder_.emplace(
        spectra_, find(input.keys, "zero_dm") == Value(true), options_, input_space(),
        [&](Index nbyte) { return claim_memory(nbyte, "the search's past spectra and sums"); });
    const Value& source = find(input.keys, "source_name");
    context_ = {.source = source.is_text() ? source.as_text() : "",
                .band = spectra_.has_band() ? spectra_.band() : SkyBand{},
                .step_s = spectra_.step_s(),
                .first_dm = spectra_.removed_dm(),
                .dm_step = ladder_->dm_step()};
    latency_s_ = ladder_->latency() * spectra_.step_s();
    // Sequences may cover the same times, as all do that have no start time.
    suffix_ = latest_end_ > spectra_.times().offset ? fmt::format("_{}", nsequence_) : "";
    ++nsequence_;
    nframe_ = 0;
    if (mode() == RunMode::run) open_files();
  }

  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override {
    return ladder_->chunk();
  }

  void on_data(const ReadGulp& in) override {
    ladder_->add(spectra_.plane(in.data(), 0),
                 spectra_.gaps_in(in.gaps(), 0, {nframe_, nframe_ + in.nframe()}), workers(),
                 [this](const Event& event) { report(event); });
    nframe_ += in.nframe();
    count();
  }
  void on_lost_data(const ReadGulp& in) override { on_data(in); }

  void on_sequence_end() override {
    if (nframe_ > 0) ladder_->finish(workers(), [this](const Event& event) { report(event); });
    count();
    if (nframe_ > 0 && ladder_->max_sweep() > static_cast<double>(nframe_)) {
      warn(
          "{}: the data last only as long as the sweep at DM {:.4g}, so a pulse beyond that is "
          "never whole",
          name(), context_.first_dm + static_cast<double>(nframe_) * context_.dm_step);
    }
    ladder_.reset();
    latest_end_ = std::max(latest_end_, std::optional(spectra_.times().at(nframe_)));
  }

  void on_input_end() override {
    open_files();
    if (files_) files_->finish();
    files_.reset();
  }
  void on_abort() noexcept override { files_.reset(); }

  Value::Map counters() const override {
    return {{"candidates", ncandidate_.load()},
            {"interference", ninterference_.load()},
            {"events_unexamined", nunexamined_.load()},
            {"latency_s", latency_s_.load()}};
  }

 private:
  struct Limits {
    double min_snr;
    double dump_min_snr;
  };

  // Candidates come late, so each is judged by the limits that held at its own time.
  void on_change(Index frame) override {
    // The sums are searched down to the first threshold, and no further.
    require_within("min_snr", limits_.min_snr, options_.min_snr, 1e12);
    require_within("dump_min_snr", limits_.dump_min_snr, 0, 1e12);
    limits_from_[frame] = limits_;
  }

  void on_run_start() override {
    if (!options_.path.empty()) {
      for (const auto& list : CandidateFiles::lists_in(options_.path)) claim_output(list);
      if (mode() != RunMode::run) require_usable_folder(options_.path);
    }
    if (options_.dump != nullptr || options_.dump_name.empty()) return;
    options_.dump = dynamic_cast<Dump*>(&find_block(options_.dump_name));
    if (options_.dump == nullptr) fail("'{}' is no dump block", options_.dump_name);
  }

  void check(const Header& input) const {
    if (input.has_axis("dispersion"))
      fail("it dedisperses by itself, so give it the spectra from before fdmt");
    spectra_.require_powers();
    if (find(input.keys, "normalised") != Value(true))
      fail("it needs channels with mean 0 and variance 1: put clean before it");
    if (spectra_.nplane() > 1)
      fail("it takes one stream of spectra, but {} has {}: use reduce or slice before clean",
           input.summary(), spectra_.nplane());
    if (spectra_.nchan() == 1) {
      log(Severity::notice,
          fmt::format("{}: a time series has no band, so only its own DM, {}, is searched", name(),
                      spectra_.removed_dm()));
    }
  }

  void open_files() {
    if (files_ || options_.path.empty()) return;

    files_.emplace(options_.path, options_.pictures);
  }

  void count() {
    ninterference_ += ladder_->take_ninterference();
    const Index nunexamined = ladder_->take_nunexamined();
    if (nunexamined > 0 && nunexamined_.fetch_add(nunexamined) == 0)
      warn(
          "{}: there are too many events to examine, so the faintest are dropped: mask the "
          "interference, or raise the threshold",
          name());
  }

  std::string name_for(const Candidate& candidate) const {
    std::string time = format_utc(candidate.time).substr(0, 26);
    std::erase(time, ':');
    std::string stem = fmt::format("{}_DM{:.2f}", time, candidate.dm);
    // A dump's name has no dots.
    std::ranges::replace(stem, '.', '_');
    return stem + suffix_;
  }

  void report(const Event& event) {
    const Track& track = event.track;
    const Limits& limits =
        std::prev(limits_from_.upper_bound(static_cast<Index>(track.begin + track.width / 2)))
            ->second;
    if (event.snr < limits.min_snr) return;
    const Rational middle =
        spectra_.times().step * Rational(std::llround(2 * track.begin + track.width), 2);
    const Rational time = spectra_.times().offset + middle;
    const double time_s = (options_.origin ? time - *options_.origin : middle).to_double();
    if (time_s < options_.from_s.value_or(time_s) || time_s >= options_.to_s.value_or(HUGE_VAL))
      return;
    Candidate candidate{.snr = event.snr,
                        .dm = context_.first_dm + track.sweep * context_.dm_step,
                        .time_s = time_s,
                        .ref_freq_mhz = context_.band.highest_mhz(),
                        .width_s = track.width * context_.step_s,
                        .time = time};
    candidate.name = name_for(candidate);
    ++ncandidate_;
    if (options_.dump != nullptr && candidate.snr >= limits.dump_min_snr) trigger(candidate);
    if (files_) {
      CandidatePicture picture = context_;
      picture.candidate = candidate;
      picture.pulse = event.pulse;
      files_->add(std::move(picture));
    }
    if (options_.on_candidate) options_.on_candidate(candidate);
  }

  void trigger(const Candidate& candidate) const {
    const Rational reach = Rational(
        std::llround(1e9 * (candidate.width_s / 2 + options_.dump_margin_s)), 1'000'000'000);
    DumpRequest request{.start = candidate.time - reach,
                        .duration_s = 2 * reach,
                        .dm = candidate.dm,
                        .name = candidate.name,
                        .notes = candidate.to_map()};
    if (candidate.ref_freq_mhz > 0 && candidate.dm != 0)
      request.ref_freq_mhz = candidate.ref_freq_mhz;
    options_.dump->request(
        std::move(request), [block = name(), pulse = candidate.name](const DumpAnswer& answer) {
          if (answer.outcome == DumpAnswer::Outcome::complete) return;
          warn("{}: the dump of {} is {}: {}", block, pulse, to_string(answer.outcome),
               answer.error.empty() && !answer.missing.empty() ? answer.missing.front().reason
                                                               : answer.error);
        });
  }

  SearchOptions options_;
  Limits limits_;
  /// By the frame from which they hold.
  std::map<Index, Limits> limits_from_;
  Spectra spectra_;
  std::optional<Ladder> ladder_;
  /// What all pictures of this sequence share.
  CandidatePicture context_;
  std::optional<CandidateFiles> files_;
  Index nsequence_ = 0;
  std::optional<Rational> latest_end_;
  std::string suffix_;
  Index nframe_ = 0;
  std::atomic<Index> ncandidate_{0};
  std::atomic<Index> ninterference_{0};
  std::atomic<Index> nunexamined_{0};
  std::atomic<double> latency_s_{0};
};

}  // namespace
}  // namespace detail::search

Value::Map Candidate::to_map() const {
  return {{"snr", snr},
          {"dm", dm},
          {"time_s", time_s},
          {"ref_freq_mhz", ref_freq_mhz},
          {"mjd", mjd_from_unix(time).to_double()},
          {"width_s", width_s},
          {"utc", format_utc(time)},
          {"name", name}};
}

std::unique_ptr<Block> search_block(const SearchOptions& options) {
  return std::make_unique<detail::search::SearchBlock>(options);
}

}  // namespace bifrost
