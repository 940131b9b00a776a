#include <algorithm>
#include <bifrost/blocks/files/dada/instruments.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::dada {
namespace {

// Which of those words the key's value starts with; empty if there is no such key.
std::string choice_of(const TextKeys& keys, std::string_view key,
                      const std::vector<std::string>& words) {
  const std::string value = lower_case(keys.text(key));
  for (const std::string& word : words) {
    if (value.starts_with(word)) return word;
  }
  if (!value.empty())
    fail("its {} is '{}', which is not read: it must start with one of {}", key, keys.text(key),
         join(words));
  return "";
}

DType stored_type(const TextKeys& keys) {
  const Index nbit = keys.required_integer("NBIT", -64);
  const Index ndim = keys.integer("NDIM", 1).value_or(1);
  if (ndim > 2) fail("its NDIM is {}, but only 1 and 2 are read", ndim);
  const std::string state = lower_case(keys.text("STATE"));
  if (ndim == 2 && (state == "stokes" || state == "coherence" || state == "ppqq"))
    fail("it holds detected products (STATE {}) with NDIM 2, which is not read",
         keys.text("STATE"));
  if (std::abs(nbit) == 32 || std::abs(nbit) == 64)
    return {DType::Kind::floating, static_cast<int>(std::abs(nbit)), ndim == 2};
  if (nbit != 8 && nbit != 16)
    fail(
        "its NBIT is {}, but only 8, 16, 32 and 64 are read: instruments pack fewer in ways of "
        "their own",
        nbit);
  const std::string encoding =
      choice_of(keys, "ENCODING", {"two", "2", "signed", "offset", "unsigned"});
  const bool is_unsigned = encoding == "offset" || encoding == "unsigned" ||
                           (encoding.empty() && keys.text("INSTRUMENT") == "UWB" && nbit == 16);
  return {is_unsigned ? DType::Kind::unsigned_integer : DType::Kind::signed_integer,
          static_cast<int>(nbit), ndim == 2};
}

std::optional<Rational> start_of(const TextKeys& keys) {
  std::string utc = keys.text("UTC_START");
  if (utc.empty()) {
    const auto mjd = keys.number("MJD_START");
    return mjd ? std::optional(unix_from_mjd(*mjd)) : std::nullopt;
  }
  if (utc.size() > 10 && (utc[10] == '-' || utc[10] == '_')) utc[10] = 'T';
  return concerning("the header's UTC_START", [&] { return parse_utc(utc); }) +
         keys.number("PICOSECONDS").value_or(0) / 1'000'000'000'000;
}

std::string find_order(const TextKeys& keys, const Header& header, const std::string& file) {
  const std::string instrument = keys.text("INSTRUMENT");
  const Index nchan = header.axis("freq").length;
  const Index npol = header.axis("pol").length;
  if (instrument == "MKBF") return "TPFT256";
  if (npol > 1 && (instrument == "CASPSR" || instrument == "UWB")) {
    if (instrument == "CASPSR" && nchan == 1 && header.dtype == DType("i8")) return "TPT4";
    if (instrument == "UWB" && nchan == 1 && header.dtype.element_nbit() == 32) return "TPT2048";
    fail("it is from {} in a mode whose order of samples is not known: give the order (--order)",
         instrument);
  }
  if (!keys.text("ORDER").empty()) return keys.text("ORDER");
  if (header.axes.size() > 3)
    fail(
        "it has several antennas or beams (NANT, NBEAM) but no ORDER: give the order (--order), "
        "such as TAFP");
  const char* usual = header.dtype.is_complex() ? "TFP" : "TPF";
  if (nchan > 1 && npol > 1)
    warn("{}: it has no ORDER, so it is taken for {}; if that is wrong, give the order", file,
         usual);
  return usual;
}

// Adds a fine_time axis for heaps, and returns the axes from the slowest in the file.
Shape apply_order(const std::string& order, Header& header) {
  const std::string letters = lower_case(order);
  const auto refuse = [&](std::string_view reason) {
    fail(
        "the order '{}' is not read: {}. Give the order (--order) as in TFP, TAFP or, for heaps of "
        "256 samples, TPFT256",
        order, reason);
  };
  if (!letters.starts_with('t'))
    refuse("it does not say after how many samples the slower axes move on");
  std::vector<std::string> labels{"time"};
  for (std::size_t i = 1; i < letters.size(); ++i) {
    constexpr std::array<const char*, 5> known{"freq", "pol", "station", "beam", "fine_time"};
    const std::size_t which = std::string_view("fpabt").find(letters[i]);
    if (which >= known.size() || std::ranges::count(labels, known.at(which)) > 0)
      refuse("its letters must be T, F, P, A and B, each once");
    labels.emplace_back(known.at(which));
    if (letters[i] != 't') continue;
    const std::size_t end =
        std::min(letters.find_first_not_of("0123456789", i + 1), letters.size());
    const Index nsample = parse_integer(letters.substr(i + 1, end - i - 1)).value_or(0);
    if (nsample < 1) refuse("its second T needs the samples in a heap");
    header.axes.insert(header.axes.end() - 1, {"fine_time", nsample});
    i = end - 1;
  }
  Shape axes;
  for (const std::string& label : labels) {
    if (header.has_axis(label)) axes.push_back(header.index_of(label));
  }
  for (const Axis& axis : header.axes) {
    if (std::ranges::count(labels, axis.label) > 0) continue;
    if (axis.length > 1)
      refuse(fmt::format("it has no place for the {} entries of {}", axis.length, axis.label));
    axes.push_back(header.index_of(axis.label));
  }
  return axes;
}

void note_meaning(const TextKeys& keys, const Rational& step, Header& header) {
  const std::string state = lower_case(keys.text("STATE"));
  Axis& pols = header.axis("pol");
  const auto& band = header.axis("freq").scale;
  const bool is_nyquist_rate =
      band && (band->step.abs() * step * 2'000'000 - 1).abs() < Rational(1, 1000);
  if (!header.dtype.is_complex() &&
      (state == "nyquist" || (state.empty() && is_nyquist_rate && pols.length <= 2)))
    header.keys[real_voltages_key] = true;
  if (header.dtype.is_unsigned() && (header.dtype.is_complex() || holds_real_voltages(header)))
    header.keys["encoding"] = "offset_binary";
  if (state == "stokes" && pols.length == 4) pols.names = {"I", "Q", "U", "V"};
  if (state == "coherence" && pols.length == 4) pols.names = {"AA", "BB", "CR", "CI"};
}

}  // namespace

Description describe(const TextKeys& keys, const ReadOptions& options, const std::string& file) {
  Header header{stored_type(keys), {{"time"}}, file};
  for (const auto& [label, key] : {std::pair("beam", "NBEAM"), {"station", "NANT"}}) {
    // A beamformer counts the antennas that went into it.
    const Index count = keys.integer(key, 0).value_or(1);
    if (count > 1 && keys.text("INSTRUMENT") != "MKBF") header.axes.push_back({label, count});
  }
  const Index nchan = keys.integer("NCHAN", 1).value_or(1);
  header.axes.push_back({.label = "freq", .length = nchan, .unit = "MHz"});
  header.axes.push_back({"pol", keys.integer("NPOL", 1).value_or(1)});
  header.validate();
  if (const auto centre = keys.number("FREQ"), width = keys.number("BW"); centre && width) {
    header.axis("freq").scale = {*centre - *width / 2 + *width / (2 * nchan), *width / nchan};
    header.sideband = *width < 0 ? -1 : 1;
  }
  const std::optional<Rational> microseconds = keys.number("TSAMP");
  if (!microseconds && !options.sample_rate)
    fail("the header has no TSAMP: give the sample rate (--sample-rate)");
  Rational step = microseconds ? *microseconds / 1'000'000 : 1 / Rational(*options.sample_rate);
  header.keys = keys.observation("SOURCE", "TELESCOPE", "INSTRUMENT");
  note_meaning(keys, step, header);

  const Shape order =
      apply_order(options.order.empty() ? find_order(keys, header, file) : options.order, header);
  header.validate();
  if (header.has_axis("fine_time")) {
    Axis& samples = header.axis("fine_time");
    samples.scale = Scale{0, step};
    samples.unit = "s";
    step *= samples.length;
  }
  const StoredArray stored{.dtype = header.dtype,
                           .strides = dense_strides(header.shape(1), order),
                           .big_endian = choice_of(keys, "ENDIAN", {"little", "big"}) == "big" &&
                                         header.dtype.component_nbit() > 8};
  return {header, stored, start_of(keys), step};
}

}  // namespace bifrost::detail::dada
