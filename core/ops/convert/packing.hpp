#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/array/shape.hpp>
#include <cstddef>

namespace bifrost::detail {

/// Widens `n` components of 1, 2 or 4 bits to one byte each, extending the sign if they have one.
void unpack_bits(const std::byte* in, DType from, bool low_bits_first, std::byte* out, Index n);

/// Packs the lowest `nbit` bits of `n` bytes. Spare bits of the last byte become zero.
void pack_bits(const std::byte* in, int nbit, bool low_bits_first, std::byte* out, Index n);

}  // namespace bifrost::detail
