#pragma once

#include <bifrost/blocks/net/field.hpp>
#include <bifrost/core/header/rational.hpp>
#include <optional>

// The header of a VDIF frame, for packets and for files.

namespace bifrost::detail::net {

constexpr Field vdif_word(int number) { return {"word", 4 * number, 4, std::endian::little}; }

struct VdifFields {
  static constexpr Field second = vdif_word(0).bits("second", 0, 30),
                         legacy = vdif_word(0).bits("legacy flag", 30, 1),
                         invalid = vdif_word(0).bits("invalid flag", 31, 1),
                         frame = vdif_word(1).bits("frame number", 0, 24),
                         half_year = vdif_word(1).bits("epoch", 24, 6),
                         length = vdif_word(2).bits("frame length", 0, 24),
                         log_nchan = vdif_word(2).bits("channel count", 24, 5),
                         version = vdif_word(2).bits("version", 29, 3),
                         station = vdif_word(3).bits("station", 0, 16),
                         thread = vdif_word(3).bits("thread", 16, 10),
                         last_bit = vdif_word(3).bits("sample width", 26, 5),
                         is_complex = vdif_word(3).bits("complex flag", 31, 1),
                         width = vdif_word(4).bits("bandwidth", 0, 23),
                         in_mhz = vdif_word(4).bits("unit", 23, 1),
                         edv = vdif_word(4).bits("extended data version", 24, 8),
                         sync = vdif_word(5);
  static constexpr Index legacy_nbyte = 16;
  static constexpr Index full_nbyte = 32;
  static constexpr Index usual_payload_nbyte = 8192;

  static Index header_nbyte(Bytes bytes) { return legacy(bytes) != 0 ? legacy_nbyte : full_nbyte; }
  /// Frames of another size or shape have another.
  static Word mode_of(Bytes bytes) {
    return (length(bytes) << 5 | log_nchan(bytes)) << 6 | last_bit(bytes) << 1 | is_complex(bytes);
  }
  /// In Hz, if the extended header has it.
  static std::optional<Index> stated_sample_rate(Bytes bytes) {
    if (legacy(bytes) != 0 || (edv(bytes) != 1 && edv(bytes) != 3) || width(bytes) == 0)
      return std::nullopt;
    return width.number(bytes) * (in_mhz(bytes) != 0 ? 1'000'000 : 1000) *
           (is_complex(bytes) != 0 ? 1 : 2);
  }

  /// In Unix seconds.
  static Index epoch_start(Index half_years);
  /// The seconds of a header count leap seconds, which Unix time does not.
  static Index unix_second(Index half_years, Index seconds);

  /// What all headers of a stream have in common.
  struct Stream {
    Rational start{};
    Index frame_rate = 0;
    Rational sample_rate{};
    Index nchan = 1;
    Index nbit = 2;
    bool is_complex = false;
    Index station = 0;
  };

  class Maker {
   public:
    /// Throws if the headers cannot tell of that.
    explicit Maker(const Stream& stream);
    bool states_rate() const { return width_ > 0; }
    /// The header must be zero so far. `set` counts frames of one thread from the start.
    void put(std::byte* header, Index set, Index thread_id, Index payload_nbyte) const;

   private:
    Stream stream_;
    Index epoch_ = 0;
    Index first_frame_ = 0;
    Index width_ = 0;
    bool is_in_mhz_ = false;
  };
};

}  // namespace bifrost::detail::net
