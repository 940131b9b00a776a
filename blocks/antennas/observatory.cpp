#include <bifrost/blocks/antennas/observatory.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/grid/imager.hpp>

namespace bifrost::detail {

Observatory::Observatory(Antennas antennas, std::optional<Site> site, double ut1_utc_s,
                         const Header& stream, Index nstation)
    : antennas_(std::move(antennas)), ut1_utc_s_(ut1_utc_s) {
  if (std::ssize(positions()) != nstation) {
    fail("the antennas' positions are [{}, 3], but {} needs [{}, 3]", positions().size(),
         stream.summary(), nstation);
  }
  if (!names().empty() && names().size() != positions().size())
    fail("there are {} names for {} antennas", names().size(), positions().size());
  require_within("ut1_utc_s", ut1_utc_s, -100, 100);
  if (site) check_angles(*site);
  if (const auto own = antennas_.site; own && site) {
    const Vector3 origin = minus(geocentric(*site), geocentric(*own));
    for (Vector3& position : antennas_.positions)
      position = to_local_axes(*site, minus(to_earth_axes(*own, position), origin));
  }
  if (site || !antennas_.site) antennas_.site = site ? site : site_in(stream.keys);
  if (antennas_.site) check_angles(*antennas_.site);
  constexpr double farthest_m = 1e6;
  for (const Vector3& position : positions()) {
    if (const double distance = std::sqrt(dot(position, position)); !(distance <= farthest_m))
      fail(
          "antenna {} lies {:.0f} km from the site, but the limit is {} km: positions count from "
          "the site",
          &position - positions().data(), distance / 1e3, farthest_m / 1e3);
  }
  double extent_m = 0;
  for (const Vector3& position : positions())
    extent_m = std::max(
        extent_m, std::hypot(position[0] - positions()[0][0], position[1] - positions()[0][1]));
  if (const auto band = band_of(stream);
      band && extent_m > 0 && extent_m * band->offset.abs().to_double() * 1e6 < speed_of_light / 10)
    warn(
        "the antennas lie within {:.2g} m of the first, which is far less than a wavelength: are "
        "their positions in metres?",
        extent_m);
}

double Observatory::longest_baseline_m() const {
  double most = 0;
  for (const Vector3& a : positions()) {
    for (const Vector3& b : positions()) most = std::max(most, dot(minus(a, b), minus(a, b)));
  }
  return std::sqrt(most);
}

const Site& Observatory::site(std::string_view purpose) const {
  if (!antennas_.site)
    fail("{} needs to know where the antennas are: give site, as [latitude, longitude, height]",
         purpose);
  return *antennas_.site;
}

void Observatory::describe(Value::Map& keys) const {
  if (!antennas_.site) return;
  put_site(keys, *antennas_.site);
  keys["ut1_utc_s"] = ut1_utc_s_;
}

Index Observatory::steady_nframe(double highest_hz, double frame_s) const {
  constexpr double earth_rad_per_s = 7.2921e-5;
  constexpr double most_drift_rad = 0.02;
  double reach_m = 0;
  for (const Vector3& position : positions())
    reach_m = std::max(reach_m, std::sqrt(dot(position, position)));
  const double rad_per_s =
      2 * std::numbers::pi * highest_hz * reach_m / speed_of_light * earth_rad_per_s;
  return static_cast<Index>(
      std::clamp(std::min(1.0, most_drift_rad / rad_per_s) / frame_s, 1.0, 1e15));
}

ChannelCentres::ChannelCentres(const Header& stream, std::string_view purpose)
    : count(stream.has_axis("freq") ? stream.axis("freq").length : 1), sideband(stream.sideband) {
  const std::optional<Scale> band = band_of(stream);
  if (!band)
    fail("{} needs the frequencies, but {} has none: give first_mhz to its source", purpose,
         stream.summary());
  first_hz = (band->offset * 1'000'000).to_double();
  step_hz = (band->step * 1'000'000).to_double();
}

void require_dates(const Scale& times, std::string_view purpose) {
  constexpr Index one_year_s = Index{365} * 86400;
  if (times.offset < one_year_s)
    fail("{} needs the date, but the stream's times count from 0: give start_utc to its source",
         purpose);
}

}  // namespace bifrost::detail
