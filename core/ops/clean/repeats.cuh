#pragma once

#include <bifrost/core/ops/clean/clean.cuh>
#include <bifrost/core/ops/plan/shared.cuh>

namespace bifrost::detail::gpu {

/// Whether a spectrum is the one before it, byte for byte.
BIFROST_SHARED bool repeats_previous(const RepeatArguments& spectra, Offset time) {
  // The edges of a band are often constant, so the middle tells sooner.
  for (Offset i = 0, channel = spectra.nchan / 2; i < spectra.nchan; ++i) {
    const unsigned char* sample =
        spectra.data + time * spectra.time_stride + channel * spectra.channel_stride;
    for (Offset byte = 0; byte < spectra.element_nbyte; ++byte) {
      if (sample[byte] != sample[byte - spectra.time_stride]) return false;
    }
    if (++channel == spectra.nchan) channel = 0;
  }
  return true;
}

}  // namespace bifrost::detail::gpu
