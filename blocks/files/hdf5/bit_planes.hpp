// Bitshuffle's order for a block: for each bit of an element, lowest first, that bit of every
// element. Elements have 1, 2, 4 or 8 bytes, and their count is a multiple of 8.
#pragma once

#include <bifrost/core/array/shape.hpp>
#include <cstddef>

namespace bifrost::detail::hdf5 {

void to_bit_planes(const std::byte* elements, Index element_nbyte, Index count, std::byte* planes);
void from_bit_planes(const std::byte* planes, Index element_nbyte, Index count,
                     std::byte* elements);

}  // namespace bifrost::detail::hdf5
