#pragma once

#include <bifrost/blocks/net/field.hpp>
#include <bifrost/core/header/rational.hpp>

// The headers of the Long Wavelength Array's frames, for packets and for files.

namespace bifrost::detail::net {

inline constexpr Index lwa_clock_hz = 196'000'000;
inline constexpr Field lwa_sync{"sync word", 0, 4};
inline constexpr Word lwa_sync_word = 0xDEC0DE5C;
inline constexpr Field lwa_type{"type", 4};
inline constexpr Field lwa_frame_count{"frame count", 5, 3};

/// The spectra a second of the older and of the newer LWA filter banks.
inline Rational older_lwa_rate() { return {lwa_clock_hz, 7840}; }
inline Rational newer_lwa_rate() { return {lwa_clock_hz, 8192}; }

inline bool starts_lwa_packet(Bytes ahead) {
  return std::ssize(ahead) >= lwa_sync.nbyte && lwa_sync(ahead) == lwa_sync_word;
}

inline Rational tuning_mhz(Word word) {
  return Rational(word) * Rational(196, Rational::Term{1} << 32);
}

struct TbnFields {
  static constexpr Field tuning{"tuning word", 8, 4}, identity{"ID", 12, 2},
      input = identity.bits("input", 0, 14), wide_band = identity.bits("wide-band flag", 15, 1),
      gain{"gain", 14, 2}, time_tag{"time tag", 16, 8};
  static constexpr Index header_nbyte = 24;
  static constexpr Index nsample = 512;
  static constexpr Index packet_nbyte = header_nbyte + 2 * nsample;
};

struct DrxFields {
  static constexpr Field identity{"ID", 4},
      beam = identity.bits("beam", 0, 3), band = identity.bits("tuning", 3, 3),
      is_eight_bit = identity.bits("8-bit flag", 6, 1), pol = identity.bits("polarisation", 7, 1),
      decimation{"decimation", 12, 2}, time_offset{"time offset", 14, 2},
      time_tag{"time tag", 16, 8}, tuning{"tuning word", 24, 4};
  static constexpr Index header_nbyte = 32;
  static constexpr Index nsample = 4096;
};

/// Of TBF, or of its successor TBX.
struct TbfFields {
  explicit TbfFields(bool tbx) : is_tbx(tbx) {}
  Index channels_in(Bytes bytes) const { return is_tbx ? tbx_nchan.number(bytes) : tbf_nchan; }

  static constexpr Word tbf_type = 1;
  static constexpr Word tbx_type = 8;
  static constexpr Index tbf_nchan = 12;
  static constexpr Index tbf_nstand = 256;
  static constexpr Field tbx_nchan{"channel count", 18, 2};
  bool is_tbx;
  Word own_type = is_tbx ? tbx_type : tbf_type;
  Index header_nbyte = is_tbx ? 28 : 24;
  Field chan0{"first channel", 12, is_tbx ? 4 : 2};
  Field stand_count{"stand count", is_tbx ? 16 : 14, 2};
  Field time_tag{"time tag", is_tbx ? 20 : 16, 8};
};

struct CorFields {
  static constexpr Field nsum{"channel decimation", 5}, nserver{"server count", 6},
      server{"server", 7}, chan0{"first channel", 12, 2}, gain{"gain", 14, 2},
      time_tag{"time tag", 16, 8}, length{"integration length", 24, 4},
      stand_i{"first stand", 28, 2}, stand_j{"second stand", 30, 2};
  static constexpr Word own_type = 2;
  static constexpr Index header_nbyte = 32;
  static constexpr Index channel_nbyte = 32;
  static constexpr Word hundredth = lwa_clock_hz / 100;
  /// As hundredths this would be three hours, and as ticks it is 5 ms.
  static constexpr Word least_in_ticks = 1'000'000;

  static Word ticks_in(Bytes bytes) {
    return length(bytes) * (length(bytes) < least_in_ticks ? hundredth : 1);
  }
};

}  // namespace bifrost::detail::net
