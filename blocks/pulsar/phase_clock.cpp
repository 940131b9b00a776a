#include <bifrost/blocks/pulsar/phase_clock.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cmath>

namespace bifrost::detail {

PhaseClock::PhaseClock(const Header& header, const FoldOptions& options,
                       const std::vector<PhasePolynomial>& polycos) {
  const Spectra spectra(header);
  const auto key = [&](std::string_view name, double fallback) {
    const Value& value = find(header.keys, name);
    return value.is_number() ? value.as_number() : fallback;
  };
  times_ = spectra.times();
  const bool has_polycos = !polycos.empty();
  if (has_polycos) {
    const Value& source = find(header.keys, "source_name");
    sets_ = sets_for(polycos, source.is_text() ? source.as_text() : "");
  } else {
    // So that the phase does not depend on how much coherent dedispersion has trimmed.
    const Value& start = find(header.keys, "untrimmed_start_utc");
    const std::string epoch =
        options.epoch.empty() && start.is_text() ? start.as_text() : options.epoch;
    sets_ = {steady_spin(epoch.empty() ? times_.offset : parse_epoch(epoch), *options.period_s,
                         options.pdot)};
  }
  const PhasePolynomial& first = set_at(sets_, times_.offset);
  dm_ = options.dm.value_or(has_polycos ? first.dm : key("coherent_dm", spectra.removed_dm()));

  // A voltage belongs to the instant at which its bin starts, so powers are centred a little early.
  offsets_s_.assign(spectra.nchan(), (spectra.step_s() - key("voltage_tick_s", 0)) / 2);
  if (!spectra.has_band() && (spectra.nchan() == 1 || dm_ == spectra.removed_dm())) return;
  const SkyBand band = spectra.band();
  const double aligned_to = key("ref_freq_mhz", band.highest_mhz());
  SkyBand model = band;
  if (has_polycos) model.constant = tempo_dispersion_constant;
  ref_freq_mhz_ = has_polycos ? first.freq_mhz : aligned_to;
  for (Index channel = 0; channel < band.nchan; ++channel) {
    const double mhz = band.centre_mhz(channel);
    offsets_s_[channel] -= model.delay_s(dm_, mhz, ref_freq_mhz_ > 0 ? ref_freq_mhz_ : HUGE_VAL) -
                           band.delay_s(spectra.removed_dm(), mhz, aligned_to);
  }
}

double PhaseClock::start_phase() const {
  const PhasePolynomial& set = set_at(sets_, times_.offset);
  const long double turns = set.turns(set.seconds_to(times_.offset));
  return static_cast<double>(turns - std::floor(turns));
}

double PhaseClock::start_period_s() const {
  const PhasePolynomial& set = set_at(sets_, times_.offset);
  return 1 / set.frequency_hz(set.seconds_to(times_.offset));
}

void PhaseClock::lines_for(Range samples, Index nbin, std::vector<gpu::FoldPhase>& phases) const {
  const Rational time = times_.at(samples.begin);
  const PhasePolynomial& set = set_at(sets_, time);
  const long double start = set.seconds_to(time);
  const double step_s = times_.step.to_double();
  const double half_s = step_s * static_cast<double>(samples.size() - 1) / 2;
  const auto turn = static_cast<double>(nbin);
  phases.clear();
  for (const double offset : offsets_s_) {
    const long double turns = set.turns(start + offset);
    const double rate = set.frequency_hz(start + offset + half_s) * step_s;
    if (!(rate > 0 && rate < 1))
      fail("the period becomes {:g} s, but must be longer than a sample", step_s / rate);
    phases.push_back({static_cast<double>(turns - std::floor(turns)) * turn, rate * turn});
  }
}

}  // namespace bifrost::detail
