#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {
namespace {

// Allows for values that have passed through a double.
std::optional<Index> as_whole(const Rational& value) {
  if (value.abs() >= Index{1} << 62 || (value - value.round()).abs() > Rational(1, 100'000))
    return std::nullopt;
  return value.round();
}

template <class Component>
void swap_bytes(std::span<std::byte> samples) {
  for (std::size_t i = 0; i + sizeof(Component) <= samples.size(); i += sizeof(Component)) {
    Component value = 0;
    std::memcpy(&value, &samples[i], sizeof value);
    if constexpr (sizeof value == 2) value = __builtin_bswap16(value);
    if constexpr (sizeof value == 4) value = __builtin_bswap32(value);
    if constexpr (sizeof value == 8) value = __builtin_bswap64(value);
    std::memcpy(&samples[i], &value, sizeof value);
  }
}

template <int nbit>
void swap_bits(std::span<std::byte> samples) {
  for (std::byte& sample : samples) {
    std::byte value = sample << 4 | sample >> 4;
    if constexpr (nbit <= 2)
      value = (value & std::byte{0x33}) << 2 | (value >> 2 & std::byte{0x33});
    if constexpr (nbit == 1)
      value = (value & std::byte{0x55}) << 1 | (value >> 1 & std::byte{0x55});
    sample = value;
  }
}

}  // namespace

Axis Clock::axis(Word count, const Rational& frame_ticks) const {
  if (!rate) return {"time"};
  return {"time", streamed, Scale{epoch + Rational(count) / *rate, frame_ticks / *rate}, "s"};
}

Word Clock::first_count(const Header& header) const {
  const Rational start = times_of(header, "the format").offset;
  const auto count = as_whole((start - epoch) * *rate);
  if (!count || *count < 0) {
    fail(
        "the stream starts at {}, which is not a whole number of ticks of {} Hz after {}: give "
        "epoch_utc",
        format_utc(start), rate->to_double(), format_utc(epoch));
  }
  return *count;
}

Word Clock::ticks_in(const Header& header, Index nframe) const {
  const Rational step = times_of(header, "the format").step;
  const auto count = as_whole(step * nframe * *rate);
  if (!count || *count < 1) {
    fail("the stream has {} frames a second, which does not divide the format's clock of {} Hz",
         (1 / step).to_double(), rate->to_double());
  }
  return *count;
}

void Clock::require_ticks(const Header& header, Index nframe, Word nticks) const {
  const Rational step = times_of(header, "the format").step;
  if (as_whole(step * nframe * *rate / nticks) != 1) {
    fail("the stream has {} frames a second, but a receiver would take it for {}: give sample_rate",
         (1 / step).to_double(), (*rate * nframe / nticks).to_double());
  }
}

Axis Channels::axis(Index first, Index count, Index nsum) const {
  const Rational centre = first + Rational(nsum - 1, 2);
  return {"freq", count, Scale{first_mhz + centre * width_mhz, width_mhz * nsum}, "MHz"};
}

Index Channels::first_of(const Axis& freq, Index nsum) const {
  if (!freq.scale)
    fail("the format needs the frequencies of the channels, but the stream has none");
  const Scale band = freq.scale_in("MHz");
  if (as_whole(band.step / width_mhz) != nsum) {
    fail("the channels are {} MHz apart, but a receiver would take them for {}: {}",
         band.step.to_double(), (width_mhz * nsum).to_double(),
         band.step < 0 ? "reverse the axis" : "give sample_rate");
  }
  const auto first = as_whole((band.offset - first_mhz) / width_mhz - Rational(nsum - 1, 2));
  if (!first || *first < 0) {
    fail(
        "the first channel is at {} MHz, which is not a whole number of channels above {} MHz: "
        "give first_mhz",
        band.offset.to_double(), first_mhz.to_double());
  }
  return *first;
}

FilterBank::FilterBank(const FormatSettings& settings, const Rational& usual_rate)
    : clock{settings.epoch.value_or(0), settings.sample_rate.value_or(usual_rate)},
      channels{settings.first_mhz.value_or(0), *clock.rate / 1'000'000} {}

void require_length(const Axis& axis, Index length) {
  if (axis.length != length)
    fail("the format needs {} entries on axis '{}', but the stream has {}", length, axis.label,
         axis.length);
}

Index key_or(const Header& header, std::string_view key, Index fallback) {
  const Value& value = find(header.keys, key);
  return value.is_integer() ? value.as_integer() : fallback;
}

void set_band(Header& header, const Rational& centre_mhz, const Rational& width_mhz) {
  header.keys.insert({{"cfreq", centre_mhz.to_double()},
                      {"cfreq_units", "MHz"},
                      {"bw", width_mhz.to_double()},
                      {"bw_units", "MHz"}});
}

std::optional<Rational> centre_of(const Header& header) {
  const auto band = band_from_keys(header);
  return band ? std::optional(band->offset) : std::nullopt;
}

Recode byte_swapper(DType dtype) {
  switch (dtype.component_nbit()) {
    case 16: return swap_bytes<std::uint16_t>;
    case 32: return swap_bytes<std::uint32_t>;
    case 64: return swap_bytes<std::uint64_t>;
    default: return nullptr;
  }
}

Recode bit_swapper(DType dtype) {
  switch (dtype.component_nbit()) {
    case 1: return swap_bits<1>;
    case 2: return swap_bits<2>;
    case 4: return swap_bits<4>;
    default: return nullptr;
  }
}

}  // namespace bifrost::detail::net
