#pragma once

#include <bifrost/blocks/antennas/antennas.hpp>
#include <bifrost/blocks/dsp/array_parameters.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>

namespace bifrost {

/// The name of a table, or rows of east, north and up.
template <>
struct ParameterType<Antennas> {
  static std::string name() { return "table"; }
  static Antennas read(const Value& value);
  static Value show(const Antennas& antennas);
};

template <>
struct ParameterType<Site> {
  static std::string name() { return "[latitude, longitude, height]"; }
  static Site read(const Value& value) {
    Site site;
    detail::read_numbers(value, 2, {&site.latitude_deg, &site.longitude_deg, &site.height_m},
                         name());
    return site;
  }
  static Value show(const Site& site) {
    return Value::List{site.latitude_deg, site.longitude_deg, site.height_m};
  }
};

template <>
struct ParameterType<AzEl> {
  static std::string name() { return "[azimuth, elevation]"; }
  static AzEl read(const Value& value) {
    AzEl direction;
    detail::read_numbers(value, 2, {&direction.azimuth_deg, &direction.elevation_deg},
                         "a list such as [[0, 90], [45, 60]]");
    return direction;
  }
  static Value show(const AzEl& direction) {
    return Value::List{direction.azimuth_deg, direction.elevation_deg};
  }
};

template <>
struct ParameterType<RaDec> {
  static std::string name() { return "[RA, Dec]"; }
  static RaDec read(const Value& value) {
    RaDec direction;
    detail::read_numbers(value, 2, {&direction.ra_deg, &direction.dec_deg},
                         "a list such as [[83.6, 22], [299.9, 40.7]]");
    return direction;
  }
  static Value show(const RaDec& direction) {
    return Value::List{direction.ra_deg, direction.dec_deg};
  }
};

namespace detail {

inline constexpr const char* antennas_meaning =
    "A file, or rows of east, north and up in metres: one for each station";

template <class Options>
Declare<Options> with_site(Declare<Options> type) {
  return type
      .optional("site", &Options::site,
                "In degrees and metres; by default the table's or the stream's")
      .optional("ut1_utc_s", &Options::ut1_utc_s,
                "UT1 less UTC; without it, places on the sky may be 14 arcseconds off", "s");
}

}  // namespace detail
}  // namespace bifrost
