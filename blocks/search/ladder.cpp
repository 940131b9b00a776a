#include <bifrost/blocks/search/context.hpp>
#include <bifrost/blocks/search/ladder.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bit>
#include <cmath>
#include <limits>

namespace bifrost::detail::search {
namespace {

double dm_step_of(const Spectra& spectra) {
  if (spectra.nchan() == 1) return 0;
  const SkyBand band = spectra.band();
  return spectra.step_s() / band.delay_s(1, band.lowest_mhz(), band.highest_mhz());
}

Geometry geometry_of(const Spectra& spectra, double max_dm, bool zero_dm) {
  if (spectra.nchan() == 1) return {{0}, 0, zero_dm};
  const SkyBand band = spectra.band();
  std::vector<double> shares(band.nchan);
  for (Index channel = 0; channel < band.nchan; ++channel) {
    shares[channel] = band.delay_s(1, band.centre_mhz(channel), band.highest_mhz()) /
                      band.delay_s(1, band.lowest_mhz(), band.highest_mhz());
  }
  if (max_dm < spectra.removed_dm())
    fail("max_dm is {}, but the stream is dedispersed to {} already", max_dm, spectra.removed_dm());
  const double sweep = (max_dm - spectra.removed_dm()) / dm_step_of(spectra);
  if (sweep > 1e12) fail("DM {} sweeps over {:.3g} samples, which is too many", max_dm, sweep);
  return {std::move(shares), sweep, zero_dm};
}

Index power_of_two_from(double least) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(std::max(1.0, least))));
}

std::vector<Tier::Design> design_tiers(const Spectra& spectra, const SearchOptions& options,
                                       double max_sweep, Space space) {
  constexpr Index shortest_chunk = 512;
  constexpr double widest = 1 << 16;
  const double step_s = spectra.step_s();
  // Beyond twice as many samples as channels, a pulse is smeared over two within each channel.
  const Index nsweep =
      options.max_delay.value_or(std::clamp<Index>(2 * spectra.nchan(), 2048, 8192));
  const double width = options.max_width_s ? *options.max_width_s / step_s
                                           : std::clamp(0.064 / step_s, 32.0, 2048.0);
  if (width > widest)
    fail("max_width_s is {:.0f} samples, but the limit is {}: lower the time resolution", width,
         widest);
  // About a second, so that a live search does not lag far.
  const Index chunk = power_of_two_from(std::min(4096.0, 0.7 / step_s));

  std::vector<Tier::Design> designs;
  for (Index grain = 1;
       designs.empty() || static_cast<double>((nsweep - 1) * grain) < 2 * max_sweep; grain *= 2) {
    const auto last = static_cast<Index>(std::ceil(max_sweep / static_cast<double>(grain)));
    const Range sweeps{grain == 1 ? 0 : std::min(last, nsweep / 2), std::min(nsweep, last + 1)};
    const Index most_width = std::max<Index>(grain == 1 ? 1 : 4, std::llround(width) / grain);
    const SkyBand band = spectra.nchan() > 1 ? spectra.band() : SkyBand{1, 1};
    const Index length = std::max({shortest_chunk, chunk / grain,
                                   power_of_two_from(2.0 * static_cast<double>(most_width)),
                                   designs.empty() ? 0 : designs.back().plan->chunk / 2});
    designs.push_back(
        {grain, sweeps, most_width,
         std::make_shared<const DelayPlan>(
             fdmt_graph({band.nchan, band.first_mhz, band.step_mhz, sweeps}), space, length)});
  }
  return designs;
}

}  // namespace

Ladder::Ladder(const Spectra& spectra, bool zero_dm, const SearchOptions& options, Space space,
               Claim claim)
    : dm_step_(dm_step_of(spectra)),
      geometry_(geometry_of(spectra, options.max_dm, zero_dm)),
      findings_{Sifter(geometry_, options.min_snr), options.keep_interference} {
  const std::vector<Tier::Design> designs = design_tiers(spectra, options, max_sweep(), space);
  Index nbyte = 0;
  for (const Tier::Design& design : designs) nbyte += design.nbyte();
  memory_ = claim(nbyte);
  for (const Tier::Design& design : designs)
    tiers_.emplace_back(design, geometry_, options.min_snr, findings_);
}

double Ladder::latency() const {
  double most = 0;
  for (const Tier& tier : tiers_) most = std::max(most, tier.latency());
  return most + (tiers_.size() > 1 ? max_sweep() / 2 : 0);
}

void Ladder::search_from(std::size_t first, WorkerPool& pool) {
  for (std::size_t i = first; i < tiers_.size() && tiers_[i].room() == 0; ++i) {
    if (i + 1 < tiers_.size()) tiers_[i + 1].add_halved(tiers_[i], pool);
    tiers_[i].search_chunk(pool);
  }
}

// A bright pulse shows in every tier, and each has already made one event of it, or a few.
void Ladder::sift(bool is_over, Report report) {
  const auto is_ripe = [&](const Track& track) {
    return is_over || std::ranges::all_of(tiers_, [&](const Tier& tier) {
             return static_cast<double>(tier.grain()) == track.grain ||
                    tier.horizon() > track.begin + track.sweep + 2 * track.width;
           });
  };
  findings_.pulses.sift({is_ripe, [](const Event& event) { return event; }, report},
                        std::numeric_limits<Index>::max());
  findings_.pulses.forget_before(std::ranges::min_element(tiers_, {}, &Tier::horizon)->horizon());
}

void Ladder::add(const ArrayView& spectra, std::span<const Gap> gaps, WorkerPool& pool,
                 Report report) {
  tiers_.front().add(spectra, gaps, pool);
  search_from(0, pool);
  sift(false, report);
}

void Ladder::finish(WorkerPool& pool, Report report) {
  for (std::size_t i = 0; i < tiers_.size(); ++i) {
    Tier& tier = tiers_[i];
    if (tier.room() < tier.chunk()) {
      tier.pad_chunk();
      search_from(i, pool);
    }
    while (!tier.is_drained()) {
      tier.pad_chunk();
      tier.search_chunk(pool);
    }
  }
  sift(true, report);
}

}  // namespace bifrost::detail::search

namespace bifrost::detail {

Context context_of(const Spectra& spectra, const SearchOptions& options) {
  // The noise of a trial is a running mean over about this many samples.
  constexpr Index memory = 4096;
  const double max_sweep = search::geometry_of(spectra, options.max_dm, false).max_sweep;
  const search::Tier::Design last =
      search::design_tiers(spectra, options, max_sweep, Space::system).back();
  const Index chunk = last.plan->chunk;
  const Index pulse = last.sweeps.end + 2 * last.margin();
  return {chunk * last.grain, (4 * memory + pulse) * last.grain, (2 * pulse + chunk) * last.grain};
}

}  // namespace bifrost::detail
