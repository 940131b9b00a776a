#pragma once

#include <bifrost/blocks/net/formats/lwa_fields.hpp>
#include <bifrost/blocks/net/packet_format.hpp>

// Between the whole numbers in packets and the coordinates in headers.

namespace bifrost::detail::net {

/// Counts of ticks since an epoch.
struct Clock {
  Rational epoch{};
  /// In Hz. Without it, times are unknown.
  std::optional<Rational> rate{};

  /// A frame axis that starts at `count`.
  Axis axis(Word count, const Rational& frame_ticks = 1) const;
  /// These throw unless the answer is a whole number.
  Word first_count(const Header& header) const;
  Word ticks_in(const Header& header, Index nframe = 1) const;
  /// Throws unless that many frames last that many ticks.
  void require_ticks(const Header& header, Index nframe, Word nticks) const;
};

/// Numbered channels of equal width.
struct Channels {
  Rational first_mhz{};
  Rational width_mhz{};

  /// Each entry is the sum of `nsum` channels.
  Axis axis(Index first, Index count, Index nsum = 1) const;
  /// Throws unless the axis lies on these channels.
  Index first_of(const Axis& freq, Index nsum = 1) const;
};

/// Critically sampled spectra, which are counted and whose channels are numbered.
struct FilterBank {
  Clock clock;
  Channels channels;

  FilterBank(const FormatSettings& settings, const Rational& usual_rate);
};

inline Axis two_pols(std::string label = "pol") {
  return {.label = std::move(label), .length = 2, .names = {"X", "Y"}};
}

/// Throws unless the axis has that length.
void require_length(const Axis& axis, Index length);
/// A header key that a format sends as it is.
Index key_or(const Header& header, std::string_view key, Index fallback);
/// Sets the keys that give the centre and the width of a single band.
void set_band(Header& header, const Rational& centre_mhz, const Rational& width_mhz);
/// The centre of the only band of an arranged stream.
std::optional<Rational> centre_of(const Header& header);

/// Reverses the bytes of each component, or is null where there is only one.
Recode byte_swapper(DType dtype);
/// Reverses the order of the packed components of each byte, or is null where there is only one.
Recode bit_swapper(DType dtype);

}  // namespace bifrost::detail::net
