#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/header/header.hpp>

// One frame of what `image` gives, as the bytes of a file.
namespace bifrost::detail {

struct SkyImage {
  /// [time, pol, freq, m, l].
  Header header;
  Index frame = 0;
  /// Dense f32 [pol, freq, m, l], with NaN where there is nothing.
  ArrayView pixels{};
  double valid_share = 1;
};

std::string fits_of(const SkyImage& image);
/// Of the first polarisation product, averaged over the band.
std::string png_of(const SkyImage& image);

}  // namespace bifrost::detail
