#include <erfa.h>

#include <bifrost/blocks/antennas/observatory.hpp>
#include <bifrost/blocks/antennas/sky_image.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/fits/fits_library.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/version.hpp>
#include <bit>
#include <cstring>

namespace bifrost::detail {
namespace {

void add_axis_cards(fits::Cards& cards, int number, const char* type, const char* unit,
                    double pixel, double value, double step) {
  const auto key = [&](const char* stem) { return stem + std::to_string(number); };
  cards.insert(cards.end(), {{key("CTYPE"), type},
                             {key("CUNIT"), unit},
                             {key("CRPIX"), pixel},
                             {key("CRVAL"), value},
                             {key("CDELT"), step}});
}

// The rows rise to the site's north, which precession has turned from that of the ICRS.
void add_sky_cards(fits::Cards& cards, const Header& header, const LocalSky& sky) {
  const RaDec zenith = sky.position_of({0, 90});
  const RaDec northward = sky.position_of({0, 89});
  const double turn = eraPas(zenith.ra_deg * degree, zenith.dec_deg * degree,
                             northward.ra_deg * degree, northward.dec_deg * degree);
  const Scale l = header.axis("l").scale.value_or(Scale{});
  const Scale m = header.axis("m").scale.value_or(Scale{});
  add_axis_cards(cards, 1, "RA---SIN", "deg", (1 - l.offset / l.step).to_double(), zenith.ra_deg,
                 l.step.to_double() / degree);
  add_axis_cards(cards, 2, "DEC--SIN", "deg", (1 - m.offset / m.step).to_double(), zenith.dec_deg,
                 m.step.to_double() / degree);
  const double aspect = (m.step / l.step).to_double();
  cards.insert(cards.end(), {{"PC1_1", std::cos(turn)},
                             {"PC1_2", std::sin(turn) * aspect},
                             {"PC2_1", -std::sin(turn) / aspect},
                             {"PC2_2", std::cos(turn)},
                             {"LONPOLE", 180.0},
                             {"RADESYS", "ICRS"}});
}

void add_product_cards(fits::Cards& cards, const Header& header) {
  const ChannelCentres channels(header, "FITS");
  add_axis_cards(cards, 3, "FREQ", "Hz", 1, channels.first_hz,
                 channels.step_hz == 0 ? 1 : channels.step_hz);
  const std::vector<std::string>& names = header.axis("pol").names;
  const auto code = [&](std::size_t i) {
    return static_cast<double>(i < names.size() ? std::string_view(" IQUV").find(names[i]) : i + 1);
  };
  if (code(0) > 4)
    fail("FITS needs Stokes parameters, but the first product is called '{}'", names[0]);
  add_axis_cards(cards, 4, "STOKES", "", 1, code(0), names.size() > 1 ? code(1) - code(0) : 1);
  cards.emplace_back("SPECSYS", "TOPOCENT");
}

}  // namespace

std::string fits_of(const SkyImage& image) {
  const Header& header = image.header;
  const std::optional<Site> site = site_in(header.keys);
  if (!site) fail("FITS needs to know where the antennas are: give site to the image block");
  const Scale times = times_of(header, "FITS");
  require_dates(times, "FITS");
  const Rational start = times.at(image.frame);
  const Rational middle = start + times.step / 2;
  const Value& ut1_utc = find(header.keys, "ut1_utc_s");

  fits::Cards cards;
  add_sky_cards(cards, header, {*site, middle, ut1_utc.is_number() ? ut1_utc.as_number() : 0});
  add_product_cards(cards, header);
  const auto date = [](const Rational& time) {
    const std::string text = format_utc(time);
    return text.substr(0, text.find('Z'));
  };
  Vector3 place = geocentric(*site);
  // FITS takes its latitudes and heights on the ellipsoid of the IAU, from 1976.
  Vector3 geodetic{};
  eraGc2gde(6'378'140, 1 / 298.2577, place.data(), geodetic.data(), &geodetic[1], &geodetic[2]);
  cards.insert(cards.end(), {{"TIMESYS", "UTC"},
                             {"MJDREF", 0.0},
                             {"DATE-OBS", date(start)},
                             {"MJD-OBS", mjd_from_unix(start).to_double()},
                             {"DATE-AVG", date(middle)},
                             {"MJD-AVG", mjd_from_unix(middle).to_double()},
                             {"EXPTIME", times.step.to_double()},
                             {"OBSGEO-X", place[0]},
                             {"OBSGEO-Y", place[1]},
                             {"OBSGEO-Z", place[2]},
                             {"OBSGEO-B", geodetic[1] / degree},
                             {"OBSGEO-L", geodetic[0] / degree},
                             {"OBSGEO-H", geodetic[2]},
                             {"VALID", image.valid_share},
                             {"ORIGIN", "Bifrost " BIFROST_VERSION}});
  for (const auto& [card, key] : {std::pair{"TELESCOP", "telescope"}, {"OBJECT", "source_name"}}) {
    if (const Value& text = find(header.keys, key); text.is_text()) cards.emplace_back(card, text);
  }

  std::string bytes = fits::library().format_image(image.pixels.shape(), cards);
  std::size_t next = bytes.size();
  bytes.resize(round_up(std::ssize(bytes) + image.pixels.nbyte(), fits::block_nbyte));
  for (const float pixel : image.pixels.values<const float>()) {
    const std::uint32_t big_endian = __builtin_bswap32(std::bit_cast<std::uint32_t>(pixel));
    std::memcpy(&bytes[std::exchange(next, next + 4)], &big_endian, 4);
  }
  return bytes;
}

}  // namespace bifrost::detail
