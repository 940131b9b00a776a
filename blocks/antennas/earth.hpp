#pragma once

#include <bifrost/blocks/antennas/antennas.hpp>
#include <bifrost/core/header/rational.hpp>
#include <bifrost/core/header/value.hpp>
#include <memory>
#include <numbers>

// Between a site's east, north and up, the Earth's frame, and the sky.
namespace bifrost::detail {

using Vector3 = std::array<double, 3>;

inline constexpr double degree = std::numbers::pi / 180;

inline double dot(const Vector3& a, const Vector3& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
inline Vector3 minus(const Vector3& a, const Vector3& b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}

/// Each throws if an angle is out of its range.
void check_angles(const Site& site);
void check_angles(const AzEl& direction);
void check_angles(const RaDec& direction);

Vector3 geocentric(const Site& site);
Site site_at(Vector3 geocentric);
/// An offset from the site, turned from its axes to the Earth's, and back.
Vector3 to_earth_axes(const Site& site, const Vector3& local);
Vector3 to_local_axes(const Site& site, const Vector3& offset);

/// Places given from the Earth's centre, as seen from `site`, or by default from their middle.
Antennas antennas_at(const std::vector<Vector3>& geocentric, std::optional<Site> site);

std::optional<Site> site_in(const Value::Map& keys);
void put_site(Value::Map& keys, const Site& site);

/// A unit vector.
Vector3 direction_of(const AzEl& direction);

/// The sky above a site at one moment, without refraction or polar motion.
class LocalSky {
 public:
  LocalSky(const Site& site, const Rational& unix_seconds, double ut1_utc_s);

  Vector3 direction_of(const RaDec& position) const;
  RaDec position_of(const AzEl& direction) const;
  /// Apparent and local, in radians.
  double sidereal_time() const;

 private:
  struct Astrometry;
  std::shared_ptr<Astrometry> astrometry_;
};

}  // namespace bifrost::detail
