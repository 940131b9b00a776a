#pragma once

#include <bifrost/core/array/shape.hpp>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

namespace bifrost::detail::net {

using Bytes = std::span<const std::byte>;
using Buffer = std::vector<std::byte>;

/// No UDP datagram is larger.
inline constexpr Index largest_packet_nbyte = 65'536;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace bifrost::detail::net
