#include <bifrost/blocks/search/measure.hpp>
#include <bifrost/blocks/search/tier.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <cmath>

namespace bifrost::detail::search {

Index Tier::Design::margin() const { return margin_for(most_width); }

Index Tier::Design::history_nsample() const {
  return round_up(plan->chunk + sweeps.end + 2 * margin() + most_width, plan->chunk);
}

Index Tier::Design::nbyte() const {
  return BoxcarSearch::state_nbyte(*plan) +
         nbyte_of("f32", {plan->ninput, pitch_for(history_nsample())});
}

Tier::Tier(const Design& design, const Geometry& geometry, double threshold, Findings& findings)
    : design_(design),
      geometry_(geometry),
      findings_(findings),
      history_(geometry.nchan(), design.history_nsample(), design.plan->space),
      coverage_(geometry, design.sweeps, chunk()),
      boxcars_(design.plan, design.most_width, threshold),
      sifter_(geometry, threshold) {}

void Tier::add(const ArrayView& spectra, std::span<const Gap> gaps, WorkerPool& pool) {
  convert_past_cache(pool, spectra.transposed({1, 0}), history_.extend(spectra.shape()[0]));
  coverage_.add(spectra.shape()[0], gaps);
  filled_ = history_.end();
}

void Tier::add_halved(const Tier& finer, WorkerPool& pool) {
  halve_rows(finer.history_.view(finer.history_.end() - finer.chunk(), finer.chunk()),
             history_.extend(finer.chunk() / 2), pool);
  coverage_.add_halved(finer.coverage_);
  filled_ = std::min(history_.end(), divide_up(finer.filled_, 2));
}

void Tier::pad_chunk() {
  coverage_.add_padding(room());
  fill_zero(history_.extend(room()));
}

double Tier::horizon() const {
  return static_cast<double>(
      (searched_ - design_.sweeps.end - design_.margin() - design_.most_width) * grain());
}

void Tier::search_chunk(WorkerPool& pool) {
  // Each takes milliseconds, and a storm of interference must not stall a live stream for long.
  constexpr Index most_measured = 512;
  const double nvalid = coverage_.assess(shares_);
  const double valid_share = nvalid / static_cast<double>(geometry_.nchan());
  const auto in_input = [&](Index count) { return static_cast<double>(count * grain()); };
  for (const Peak& peak : boxcars_.push(history_.view(searched_, chunk()), nvalid, shares_, pool)) {
    const Index sweep = design_.sweeps.begin + peak.row;
    sifter_.add({peak.snr,
                 peak.noise * std::sqrt(valid_share),
                 {in_input(searched_ + peak.end - peak.width - sweep), in_input(peak.width),
                  in_input(sweep), in_input(1)}});
  }
  searched_ += chunk();

  const auto is_ripe = [&](const Track& track) { return track.begin < horizon(); };
  const auto examine = [&](const Event& event) {
    return measure(event, history_, geometry_, design_.most_width);
  };
  const auto accept = [&](const Event& event) {
    if (event.pulse->is_interference) ++findings_.ninterference;
    if (!event.pulse->is_interference || findings_.keeps_interference) findings_.pulses.add(event);
  };
  sifter_.heed(findings_.pulses);
  findings_.nunexamined += sifter_.sift({is_ripe, examine, accept}, most_measured);
  sifter_.forget_before(horizon());
}

}  // namespace bifrost::detail::search
