#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace bifrost {

/// A place on the WGS 84 ellipsoid. Longitude is positive to the east.
struct Site {
  double latitude_deg = 0;
  double longitude_deg = 0;
  double height_m = 0;
};

/// The stations of a stream, in the order of its axis.
struct Antennas {
  /// East, north and up from the site, in metres.
  std::vector<std::array<double, 3>> positions{};
  /// One for each, or none.
  std::vector<std::string> names{};
  /// Only if the table placed them on the Earth.
  std::optional<Site> site{};
};

/// docs/antennas.md describes the tables that it takes.
Antennas read_antennas(const std::filesystem::path& file);

/// A direction that stands still above the site. Azimuth runs from north through east.
struct AzEl {
  double azimuth_deg = 0;
  double elevation_deg = 90;
};

/// One that moves with the sky, in the ICRS.
struct RaDec {
  double ra_deg = 0;
  double dec_deg = 0;
};

}  // namespace bifrost
