#include <bifrost/blocks/search/sifter.hpp>
#include <cmath>
#include <tuple>

namespace bifrost::detail::search {

double Sifter::overlap_with(const Footprint& footprint, const Track& track) const {
  const Track& own = footprint.extent;
  const double smear = own.sweep / static_cast<double>(geometry_.nchan());
  const double margin = footprint.width / 2 + 2 * std::max(own.grain, track.grain) + smear;
  const auto touches = [&](double one_delay, double other_delay) {
    const auto [least, most] = std::minmax(
        {one_delay * (track.sweep - own.sweep), other_delay * (track.sweep - own.sweep)});
    const double offset = track.begin - own.begin;
    return offset + most + track.width > -margin && offset + least < own.width + margin;
  };
  if (!touches(0, 1)) return 0;
  double sum = 0;
  for (Index i = 0; i < geometry_.nsubband(); ++i) {
    const Range channels = geometry_.subband(i);
    if (touches(geometry_.delays[channels.begin], geometry_.delays[channels.end - 1]))
      sum += std::max(0.0, footprint.fluences[i]);
  }
  return sum * std::min(1.0, 2 * track.width / footprint.width);
}

bool Sifter::stands(const Event& event) const {
  constexpr double safety = 1.5;
  const double unit =
      event.noise * std::sqrt(static_cast<double>(geometry_.nchan()) * event.track.width);
  double spare = (event.snr - threshold_) * unit;
  for (const std::vector<Footprint>* footprints : {&accepted_, &provisional_}) {
    for (const Footprint& footprint : *footprints) {
      spare -= safety * overlap_with(footprint, event.track);
      if (spare < 0) return false;
    }
  }
  return spare >= 0;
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
    (is_ripe ? accepted_ : provisional_).push_back(measured.pulse->footprint);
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
