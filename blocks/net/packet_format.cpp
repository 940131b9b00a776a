#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <filesystem>

namespace bifrost::detail::net {
namespace {

constexpr Index most_sources = 1 << 22;
// With any header, this fits a jumbo frame.
constexpr Index default_payload_nbyte = 8192;

struct BuiltIn {
  std::string_view name;
  FormatMaker* make;
};

constexpr std::array<BuiltIn, 18> built_ins{{{"chips", make_chips},
                                             {"cor", make_cor},
                                             {"cor-ticks", make_cor},
                                             {"drx", make_drx},
                                             {"drx8", make_drx},
                                             {"generic", make_generic},
                                             {"ibeam", make_ibeam},
                                             {"ibeam-wide", make_ibeam},
                                             {"pbeam", make_pbeam},
                                             {"simple", make_simple},
                                             {"snap2", make_snap2},
                                             {"spead", make_spead},
                                             {"tbf", make_tbf},
                                             {"tbn", make_tbn},
                                             {"tbx", make_tbf},
                                             {"vbeam", make_vbeam},
                                             {"vdif", make_vdif},
                                             {"zcu102", make_snap2}}};

// Reads "", "2", "_184" or "2_184".
bool read_numbers(std::string_view text, FormatSettings& settings) {
  if (text.find_first_not_of("0123456789_") != std::string_view::npos) return false;
  const std::size_t bar = std::min(text.find('_'), text.size());
  const auto read = [](std::string_view digits, std::optional<Index>& number) {
    number = parse_integer(digits);
    return number && *number > 0 && *number <= largest_packet_nbyte;
  };
  return (bar == 0 || read(text.substr(0, bar), settings.variant)) &&
         (bar == text.size() || read(text.substr(bar + 1), settings.size));
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  names.reserve(built_ins.size());
  for (const BuiltIn& each : built_ins) names.emplace_back(each.name);
  return names;
}

std::unique_ptr<PacketFormat> make_format(FormatSettings settings) {
  const std::string name = lower_case(settings.name);
  // Backwards, so that drx8 is not taken for a variant of drx.
  for (std::size_t i = built_ins.size(); i-- > 0;) {
    const BuiltIn& each = built_ins.at(i);
    FormatSettings named = settings;
    named.name = each.name;
    if (!name.starts_with(each.name) || !read_numbers(name.substr(each.name.size()), named))
      continue;
    const bool has_variants =
        name.starts_with("ibeam") || named.name == "pbeam" || named.name == "tbx";
    if (!named.variant || has_variants) return each.make(std::move(named));
  }
  std::error_code absent;
  if (name.ends_with(".yaml") || name.ends_with(".yml") ||
      std::filesystem::exists(settings.name, absent)) {
    return make_declared(std::move(settings));
  }
  fail("there is no packet format '{}'{}, or name a YAML file", settings.name,
       suggestion(name, format_names()));
}

FormatSettings checked_settings(std::string format, std::optional<Index> nsrc,
                                std::optional<Index> src0, std::optional<double> sample_rate,
                                const std::string& epoch_utc, std::optional<double> first_mhz) {
  if (nsrc && (*nsrc < 1 || *nsrc > most_sources))
    fail("nsrc is {}, but must be from 1 to {}", *nsrc, most_sources);
  if (src0 && (*src0 < 0 || *src0 >= Index{1} << 48))
    fail("src0 is {}, but must be from 0 to 2^48", *src0);
  if (sample_rate && !(*sample_rate > 1e-9 && *sample_rate < 1e15))
    fail("the sample rate is {} Hz, but must be a positive number", *sample_rate);
  if (first_mhz && !(std::abs(*first_mhz) < 1e12))
    fail("first_mhz is {}, which no band has", *first_mhz);
  FormatSettings settings{.name = std::move(format), .nsrc = nsrc, .src0 = src0};
  if (sample_rate) settings.sample_rate = *sample_rate;
  if (!epoch_utc.empty()) settings.epoch = parse_utc(epoch_utc);
  if (first_mhz) settings.first_mhz = *first_mhz;
  return settings;
}

RawSending PacketFormat::plan_raw() const {
  fail("{} packets can be sent only from a stream, by the transmit block", settings_.name);
}

Index PacketFormat::named_size() const {
  if (!settings_.size)
    fail("the name must end with the channels in a packet, as in {}{}_8", settings_.name,
         settings_.variant ? std::to_string(*settings_.variant) : "");
  return *settings_.size;
}

Index PacketFormat::named_variant() const {
  if (!settings_.variant) fail("the name lacks a number straight after '{}'", settings_.name);
  return *settings_.variant;
}

Arrangement PacketFormat::arranged(const Header& input,
                                   const std::vector<std::string>& labels) const {
  if (const auto carried = dtype(); carried && input.dtype != *carried) {
    fail("{} carries {}, but the stream is {}: use quantize or unpack", settings_.name,
         carried->name(), input.summary());
  }
  return {input, labels, settings_.name};
}

Index PacketFormat::packet_nchan(Index nchan, Index channel_nbyte, Index ngroup) const {
  if (settings_.size) return *settings_.size;
  if (settings_.nsrc) {
    if (*settings_.nsrc % ngroup != 0 || nchan % (*settings_.nsrc / ngroup) != 0) {
      fail("nsrc is {}, but must be {} times a divisor of the {} channels", *settings_.nsrc, ngroup,
           nchan);
    }
    return nchan / (*settings_.nsrc / ngroup);
  }
  constexpr Index most_in_a_byte = 255;
  Index count = std::clamp<Index>(default_payload_nbyte / channel_nbyte, 1, most_in_a_byte);
  while (nchan % count != 0) --count;
  return count;
}

}  // namespace bifrost::detail::net
