#include <erfa.h>

#include <bifrost/blocks/antennas/earth.hpp>
#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace {

constexpr int wgs84 = 1;

// East, north and up.
std::array<Vector3, 3> axes_at(const Site& site) {
  const double sin_lat = std::sin(site.latitude_deg * degree);
  const double cos_lat = std::cos(site.latitude_deg * degree);
  const double sin_lon = std::sin(site.longitude_deg * degree);
  const double cos_lon = std::cos(site.longitude_deg * degree);
  return {{{-sin_lon, cos_lon, 0},
           {-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat},
           {cos_lat * cos_lon, cos_lat * sin_lon, sin_lat}}};
}

}  // namespace

void check_angles(const Site& site) {
  require_within("the latitude", site.latitude_deg, -90, 90);
  require_within("the longitude", site.longitude_deg, -360, 360);
  require_within("the height", site.height_m, -1e4, 1e5);
}

void check_angles(const AzEl& direction) {
  require_within("an azimuth", direction.azimuth_deg, -360, 360);
  require_within("an elevation", direction.elevation_deg, -90, 90);
}

void check_angles(const RaDec& direction) {
  require_within("a right ascension", direction.ra_deg, -360, 360);
  require_within("a declination", direction.dec_deg, -90, 90);
}

Vector3 geocentric(const Site& site) {
  Vector3 place{};
  eraGd2gc(wgs84, site.longitude_deg * degree, site.latitude_deg * degree, site.height_m,
           place.data());
  return place;
}

Site site_at(Vector3 geocentric) {
  Site site;
  eraGc2gd(wgs84, geocentric.data(), &site.longitude_deg, &site.latitude_deg, &site.height_m);
  return {site.latitude_deg / degree, site.longitude_deg / degree, site.height_m};
}

Vector3 to_earth_axes(const Site& site, const Vector3& local) {
  const auto [east, north, up] = axes_at(site);
  Vector3 offset{};
  for (int i = 0; i < 3; ++i) offset[i] = dot(local, {east[i], north[i], up[i]});
  return offset;
}

Vector3 to_local_axes(const Site& site, const Vector3& offset) {
  const auto [east, north, up] = axes_at(site);
  return {dot(east, offset), dot(north, offset), dot(up, offset)};
}

Antennas antennas_at(const std::vector<Vector3>& geocentric, std::optional<Site> site) {
  if (!site) {
    Vector3 middle{};
    for (const Vector3& place : geocentric) {
      for (int i = 0; i < 3; ++i) middle[i] += place[i] / static_cast<double>(geocentric.size());
    }
    site = site_at(middle);
  }
  Antennas antennas{.site = site};
  for (const Vector3& place : geocentric)
    antennas.positions.push_back(to_local_axes(*site, minus(place, detail::geocentric(*site))));
  return antennas;
}

std::optional<Site> site_in(const Value::Map& keys) {
  const Value& latitude = find(keys, "latitude_deg");
  const Value& longitude = find(keys, "longitude_deg");
  const Value& height = find(keys, "height_m");
  if (!latitude.is_number() || !longitude.is_number()) return std::nullopt;
  return Site{latitude.as_number(), longitude.as_number(),
              height.is_number() ? height.as_number() : 0};
}

void put_site(Value::Map& keys, const Site& site) {
  keys["latitude_deg"] = site.latitude_deg;
  keys["longitude_deg"] = site.longitude_deg;
  keys["height_m"] = site.height_m;
}

Vector3 direction_of(const AzEl& direction) {
  const double azimuth = direction.azimuth_deg * degree;
  const double elevation = direction.elevation_deg * degree;
  return {std::sin(azimuth) * std::cos(elevation), std::cos(azimuth) * std::cos(elevation),
          std::sin(elevation)};
}

struct LocalSky::Astrometry {
  eraASTROM parameters;
  double equation_of_origins;
};

LocalSky::LocalSky(const Site& site, const Rational& unix_seconds, double ut1_utc_s)
    : astrometry_(std::make_shared<Astrometry>()) {
  const Rational mjd = mjd_from_unix(unix_seconds);
  if (eraApco13(2'400'000.5 + static_cast<double>(mjd.floor()), (mjd - mjd.floor()).to_double(),
                ut1_utc_s, site.longitude_deg * degree, site.latitude_deg * degree, site.height_m,
                0, 0, 0, 0, 0, 0, &astrometry_->parameters, &astrometry_->equation_of_origins) < 0)
    fail("MJD {} is no date for which the sky is known", mjd.to_double());
}

Vector3 LocalSky::direction_of(const RaDec& position) const {
  double ra = 0;
  double dec = 0;
  eraAtciqz(position.ra_deg * degree, position.dec_deg * degree, &astrometry_->parameters, &ra,
            &dec);
  double azimuth = 0;
  double zenith_distance = 0;
  double unused = 0;
  eraAtioq(ra, dec, &astrometry_->parameters, &azimuth, &zenith_distance, &unused, &unused,
           &unused);
  return detail::direction_of({azimuth / degree, 90 - zenith_distance / degree});
}

RaDec LocalSky::position_of(const AzEl& direction) const {
  double ra = 0;
  double dec = 0;
  eraAtoiq("A", direction.azimuth_deg * degree, (90 - direction.elevation_deg) * degree,
           &astrometry_->parameters, &ra, &dec);
  eraAticq(ra, dec, &astrometry_->parameters, &ra, &dec);
  return {ra / degree, dec / degree};
}

double LocalSky::sidereal_time() const {
  return eraAnp(astrometry_->parameters.eral - astrometry_->equation_of_origins);
}

}  // namespace bifrost::detail
