#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail::wav {

/// So many bytes after the last sample may be looked at.
inline constexpr Index widening_margin_nbyte = 4;

/// Turns little-endian samples of 24 bits into 32.
void widen_triples(const std::byte* triples, Index count, std::int32_t* out);

}  // namespace bifrost::detail::wav
