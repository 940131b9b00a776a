#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/dada/dada_keys.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::dada {
namespace {

std::string one_word(std::string text) {
  for (char& c : text) c = static_cast<unsigned char>(c) <= ' ' || c == '#' ? '_' : c;
  constexpr std::size_t longest = 63;
  return text.substr(0, longest);
}

void add_times(KeyList& keys, const Header& header) {
  const Axis& frames = header.axes[0];
  if (!frames.scale || !is_time_unit(frames.unit)) return;
  const Scale times = frames.scale_in("s");
  const Index second = times.offset.floor();
  std::string utc = format_utc(second).substr(0, 19);
  utc[10] = '-';
  // DSPSR reads the first two, and baseband the third.
  const Rational mjd = mjd_from_unix(times.offset);
  constexpr Index places = 1'000'000'000'000'000'000;
  keys.insert(
      keys.end(),
      {{"UTC_START", utc},
       {"PICOSECONDS", std::to_string(((times.offset - second) * 1'000'000'000'000).floor())},
       {"MJD_START", fmt::format("{}.{:018}", mjd.floor(), ((mjd - mjd.floor()) * places).floor())},
       {"TSAMP", fmt::format("{}", (times.step * 1'000'000).to_double())},
       {"BYTES_PER_SECOND",
        fmt::format("{}", (header.frame_nbit() / (8 * times.step)).to_double())}});
}

void add_band(KeyList& keys, const Header& header) {
  std::optional<Scale> band = band_from_keys(header);
  if (header.has_axis("freq") && header.axis("freq").scale &&
      is_frequency_unit(header.axis("freq").unit)) {
    const Scale channels = header.axis("freq").scale_in("MHz");
    const Index nchan = header.axis("freq").length;
    band = {channels.offset + channels.step * Rational(nchan - 1, 2), channels.step * nchan};
  }
  if (!band) return;
  keys.insert(keys.end(), {{"FREQ", fmt::format("{}", band->offset.to_double())},
                           {"BW", fmt::format("{}", band->step.to_double())}});
}

// Other programs know channels, polarisations and antennas. Any other axes count as antennas.
void add_shape(KeyList& keys, const Header& header) {
  std::map<char, Index> lengths{{'F', 1}, {'P', 1}, {'A', 1}};
  std::string order = "T";
  for (const Axis& axis : std::span(header.axes).subspan(1)) {
    const char letter = axis.label == "freq" ? 'F' : axis.label == "pol" ? 'P' : 'A';
    lengths[letter] *= axis.length;
    if (axis.length > 1 && order.back() != letter) order += letter;
  }
  if (order.size() <= 2 && lengths['A'] == 1) order = "TFP";
  keys.insert(keys.end(),
              {{"NBIT", std::to_string(header.dtype.component_nbit())},
               {"NDIM", std::to_string(header.dtype.ncomponent())},
               {"NPOL", std::to_string(lengths['P'])},
               {"NCHAN", std::to_string(lengths['F'])},
               {"NANT", std::to_string(lengths['A'])},
               {"ORDER", order},
               {"RESOLUTION", std::to_string(std::max<Index>(1, header.frame_nbit() / 8))}});
  if (header.dtype.is_unsigned()) keys.emplace_back("ENCODING", "OFFSET_BINARY");
  if (holds_real_voltages(header)) keys.emplace_back("STATE", "Nyquist");
  if (header.dtype.is_complex() || !header.has_axis("pol")) return;
  const std::vector<std::string>& names = header.axis("pol").names;
  if (names.size() == 4) keys.emplace_back("STATE", names.front() == "I" ? "Stokes" : "Coherence");
}

}  // namespace

TextKeys parse_keys(std::string_view text) {
  TextKeys keys;
  for (text = without_byte_order_mark(text.substr(0, text.find('\0'))); !text.empty();) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    const std::size_t blank = std::min(line.find_first_of(" \t=#"), line.size());
    std::string_view value = trim(line.substr(blank));
    if (value.starts_with('=')) value = trim(value.substr(1));
    const bool is_quoted = value.starts_with('"') || value.starts_with('\'');
    const std::size_t quote = is_quoted ? value.find(value[0], 1) : value.npos;
    value =
        trim(quote == value.npos ? value.substr(0, value.find('#')) : value.substr(1, quote - 1));
    std::string key(line.substr(0, blank));
    for (char& c : key) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    if (lower_case(value) != "unset") keys.add(key, value);
  }
  return keys;
}

Shape storage_order_for(const Header& header, std::string_view order) {
  Shape axes = natural_order(header.shape().rank());
  const std::string letters = lower_case(order);
  if (!letters.empty() && letters != "tfp" && letters != "tpf")
    fail("the order is '{}', but DADA is written as TFP or TPF", order);
  if (letters.empty() || !header.has_axis("freq") || !header.has_axis("pol")) return axes;
  const int freq = header.index_of("freq");
  const int pol = header.index_of("pol");
  if ((freq < pol) != (letters == "tfp")) std::swap(axes[freq], axes[pol]);
  return axes;
}

KeyList standard_keys(Header header, const Shape& storage_order) {
  const std::vector<Axis> axes = header.axes;
  for (int i = 0; i < storage_order.rank(); ++i) header.axes[i] = axes[storage_order[i]];
  KeyList keys;
  add_times(keys, header);
  add_band(keys, header);
  add_shape(keys, header);
  for (const auto& [own, theirs] :
       {std::pair("source_name", "SOURCE"), {"telescope", "TELESCOPE"}}) {
    const Value& value = find(header.keys, own);
    if (value.is_text() && !value.as_text().empty())
      keys.emplace_back(theirs, one_word(value.as_text()));
  }
  if (const auto position = sky_position(header.keys)) {
    keys.insert(keys.end(), {{"RA", sexagesimal(position->hours, "")},
                             {"DEC", sexagesimal(position->degrees, "+")}});
  }
  return keys;
}

std::string own_header_value(const Header& header) {
  std::string word;
  for (const char c : header.to_json()) {
    if (c == ' ' || c == '#')
      word += fmt::format("\\u{:04x}", static_cast<int>(c));
    else
      word += c;
  }
  return word;
}

}  // namespace bifrost::detail::dada
