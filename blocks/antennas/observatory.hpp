#pragma once

#include <bifrost/blocks/antennas/earth.hpp>
#include <bifrost/core/header/header.hpp>

namespace bifrost::detail {

/// Antennas that have been checked against a stream, and where they stand if that is known.
class Observatory {
 public:
  Observatory() = default;
  /// The site is the given one, or the table's, or else the stream's.
  Observatory(Antennas antennas, std::optional<Site> site, double ut1_utc_s, const Header& stream,
              Index nstation);
  template <class Options>
  Observatory(const Options& options, const Header& stream, Index nstation)
      : Observatory(options.antennas, options.site, options.ut1_utc_s, stream, nstation) {}

  const std::vector<Vector3>& positions() const { return antennas_.positions; }
  const std::vector<std::string>& names() const { return antennas_.names; }
  double longest_baseline_m() const;

  /// Throws, naming what needs it, if there is none.
  const Site& site(std::string_view purpose) const;
  LocalSky sky_at(const Rational& unix_seconds) const {
    return {site("a place on the sky"), unix_seconds, ut1_utc_s_};
  }
  void describe(Value::Map& keys) const;

  /// For how many frames of that length the phases of a source may be taken to stand still.
  Index steady_nframe(double highest_hz, double frame_s) const;

 private:
  Antennas antennas_;
  double ut1_utc_s_ = 0;
};

/// The centres of a stream's channels.
struct ChannelCentres {
  /// Throws, naming what needs them, if the stream has none.
  ChannelCentres(const Header& stream, std::string_view purpose);
  ChannelCentres() = default;

  /// Negative for a lower sideband, whose phases turn the other way.
  double signed_hz(Index channel) const {
    return sideband * (first_hz + step_hz * static_cast<double>(channel));
  }
  double highest_hz() const {
    return std::max(std::abs(signed_hz(0)), std::abs(signed_hz(count - 1)));
  }

  double first_hz = 0;
  double step_hz = 0;
  Index count = 1;
  int sideband = 1;
};

/// Throws, naming what needs it, if the times count from 0 rather than from a date.
void require_dates(const Scale& times, std::string_view purpose);

}  // namespace bifrost::detail
