#pragma once

#include <bifrost/core/array/nest.cuh>

namespace bifrost::detail::gpu {

/// Complex spectra, of which `run` values in a row share one response of `length`.
struct FilterArguments {
  float* spectra;
  const float* responses;
  Offset length;
  Offset run;
  Offset nvalue;
};

}  // namespace bifrost::detail::gpu
