#pragma once

#include <bifrost/blocks/net/formats/grids.hpp>

// What the formats of the Long Wavelength Array share.

namespace bifrost::detail::net {

inline Clock lwa_clock(const FormatSettings& settings) {
  return {settings.epoch.value_or(0), lwa_clock_hz};
}

/// The length of a packet whose header does not give its channels: up to the next sync word. The
/// last has that of the one before it, which `last_length` keeps.
inline Index length_to_next(Bytes ahead, const Field& sync, Word sync_word, Index header_nbyte,
                            Index channel_nbyte, std::optional<Index> nchan, Index& last_length) {
  const auto starts_at = [&](Index offset) {
    return offset + sync.nbyte <= std::ssize(ahead) && sync(ahead.subspan(offset)) == sync_word;
  };
  if (!starts_at(0)) return 0;
  if (nchan) return header_nbyte + *nchan * channel_nbyte;
  const Index longest = std::min(std::ssize(ahead), largest_packet_nbyte);
  for (Index length = header_nbyte + channel_nbyte; length < longest; length += channel_nbyte) {
    if (starts_at(length)) return last_length = length;
  }
  return last_length > 0 ? last_length : longest;
}

}  // namespace bifrost::detail::net
