#include <bifrost/blocks/search/sifter.hpp>
#include <cmath>
#include <tuple>

namespace bifrost::detail::search {

double Sifter::overlap_with(const Footprint& footprint, const Track& track) const {
  const Track& own = footprint.extent;
  const double smear = own.sweep / static_cast<double>(geometry_.nchan());
  const double margin = footprint.width / 2 + 2 * std::max(own.grain, track.grain) + smear;
  // The shares of the sweep between which the two touch.
  const double ahead = own.begin - track.begin;
  const double parting = track.sweep - own.sweep + (track.sweep == own.sweep ? 1e-9 : 0);
  const auto [least, most] = std::minmax(
      {(ahead - margin - track.width) / parting, (ahead + own.width + margin) / parting});
  if (most < 0 || least > 1) return 0;
  double sum = 0;
  double largest = 0;
  double nchan = 0;
  for (std::size_t i = 0; i < footprint.fluences.size(); ++i) {
    const auto [first, last] = geometry_.subband_delays[i];
    if (first > most || last < least) continue;
    sum += std::max(0.0, footprint.fluences[i].total);
    largest = std::max(largest, footprint.fluences[i].peak);
    const double share =
        last > first ? (std::min(last, most) - std::max(first, least)) / (last - first) : 1;
    nchan += share * static_cast<double>(geometry_.subband(static_cast<Index>(i)).size());
  }
  // A narrow track takes only a part of a wide pulse, and one that passes quickly through the pulse
  // takes as much as it would in a boxcar's width of those channels.
  const double part = std::min(1.0, 2 * track.width / footprint.width);
  const double passage = (std::min(most, 1.0) - std::max(least, 0.0)) * std::abs(parting);
  return std::min(sum * part,
                  largest * (nchan * track.width / std::max(passage, 1e-9) + 1.5 * part));
}

bool Sifter::stands(const Event& event) const {
  constexpr double safety = 1.5;
  const double unit =
      event.noise * std::sqrt(static_cast<double>(geometry_.nchan()) * event.track.width);
  double spare = (event.snr - threshold_) * unit;
  for (const std::vector<Footprint>* footprints : {&accepted_, &provisional_}) {
    for (const Footprint& footprint : *footprints) {
      if (footprints == &provisional_ && footprint.snr < event.snr) continue;
      spare -= safety * overlap_with(footprint, event.track);
      if (spare < 0) return false;
    }
  }
  return spare >= 0;
}

void Sifter::heed(const Sifter& other) {
  provisional_ = other.accepted_;
  for (const Event& event : other.pending_) provisional_.push_back(event.pulse->footprint);
}

Index Sifter::sift(const Steps& steps, Index most_measured) {
  if (std::ranges::none_of(pending_, steps.is_ripe, &Event::track)) return 0;
  std::ranges::sort(pending_, {}, [](const Event& event) {
    return std::tuple(-event.snr, event.track.begin, event.track.sweep, event.track.width);
  });
  Index ndropped = 0;
  for (const Event& event : pending_) {
    if (!stands(event)) continue;
    const bool is_ripe = steps.is_ripe(event.track);
    if (most_measured-- <= 0) {
      ndropped += is_ripe ? 1 : 0;
      continue;
    }
    const Event measured = steps.measure(event);
    if (is_ripe && stands(measured)) steps.accept(measured);
    (is_ripe ? accepted_ : provisional_).emplace_back(measured.pulse->footprint).snr =
        std::max(event.snr, measured.snr);
  }
  provisional_.clear();
  std::erase_if(pending_, [&](const Event& event) { return steps.is_ripe(event.track); });
  return ndropped;
}

void Sifter::forget_before(double time) {
  for (const Event& event : pending_) time = std::min(time, event.track.begin);
  std::erase_if(accepted_, [&](const Footprint& footprint) {
    const Track& extent = footprint.extent;
    return extent.begin + 2 * (extent.width + extent.sweep) + 8 * extent.grain < time;
  });
}

}  // namespace bifrost::detail::search
