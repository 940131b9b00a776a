#pragma once

namespace bifrost::detail::gpu {

/// The modes of `Detection`, and none at all.
enum Mode { undetected = -1, scalar, stokes_i, stokes, coherence, jones };

constexpr int npolarisation(int mode) { return mode > scalar ? 2 : 1; }

/// The real numbers that one detection gives.
constexpr int ndetected(int mode) { return mode >= stokes ? 4 : 1; }

/// Of x and y, given as their real and imaginary parts.
template <int mode, class Real>
__device__ __forceinline__ void detect(Real xr, Real xi, Real yr, Real yi, Real* results) {
  const Real xx = xr * xr + xi * xi;
  const Real yy = yr * yr + yi * yi;
  if constexpr (mode <= stokes_i) {
    results[0] = mode == scalar ? xx : xx + yy;
  } else {
    // The conjugate of x, times y.
    const Real re = xr * yr + xi * yi;
    const Real im = xr * yi - xi * yr;
    results[0] = mode == stokes ? xx + yy : xx;
    results[1] = mode == stokes ? xx - yy : yy;
    results[2] = mode == stokes ? 2 * re : re;
    results[3] = mode == stokes ? 2 * im : mode == jones ? -im : im;
  }
}

}  // namespace bifrost::detail::gpu
