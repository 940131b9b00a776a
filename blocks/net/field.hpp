#pragma once

#include <bifrost/blocks/net/bytes.hpp>
#include <bit>
#include <cstring>

namespace bifrost::detail::net {

using Word = std::uint64_t;

/// An unsigned integer at a fixed place in a header.
struct Field {
  std::string_view name;
  int offset = 0;
  int nbyte = 1;
  std::endian order = std::endian::big;
  /// For a part of those bytes: the lowest bit, and how many.
  int shift = 0;
  int nbit = 8 * nbyte;

  constexpr Field bits(std::string_view part, int lowest, int count) const {
    return {part, offset, nbyte, order, lowest, count};
  }
  constexpr Word largest() const { return ~Word{0} >> (64 - nbit); }

  [[gnu::always_inline]] Word operator()(Bytes header) const {
    return load(header.data()) >> shift & largest();
  }

  /// For fields of up to 63 bits.
  [[gnu::always_inline]] Index number(Bytes header) const {
    return static_cast<Index>((*this)(header));
  }

  /// The field must be zero so far. Throws if the value does not fit.
  template <std::integral Integer>
  [[gnu::always_inline]] void put(std::byte* header, Integer value) const {
    if (static_cast<Word>(value) > largest()) refuse(static_cast<Index>(value));
    Word all = load(header) | static_cast<Word>(value) << shift;
    if (order == std::endian::big) all = __builtin_bswap64(all << (64 - 8 * nbyte));
    std::memcpy(header + offset, &all, nbyte);
  }

 private:
  [[gnu::always_inline]] Word load(const std::byte* header) const {
    Word all = 0;
    std::memcpy(&all, header + offset, nbyte);
    return order == std::endian::big ? __builtin_bswap64(all) >> (64 - 8 * nbyte) : all;
  }

  [[noreturn]] void refuse(Index value) const;
};

}  // namespace bifrost::detail::net
