// Converts from type FROM, transforms LENGTH points, detects in mode MODE and sums, so that memory
// sees only the samples and the sums. PAIRED says that the polarisations lie side by side.
//
// It is Stockham's method. Thread t of a team holds points t + q * team before every pass, and
// those bins after the last, so shared memory is needed only between passes.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/detect/detect.cuh>
#include <bifrost/core/ops/spectrum/spectrum.cuh>

using namespace bifrost::detail::gpu;

using From = Type<FROM>;

struct alignas(8) Point {
  float re;
  float im;
};

constexpr int log2_of(int n) { return n == 1 ? 0 : 1 + log2_of(n / 2); }

constexpr int team = LENGTH / npoint;
constexpr int nthread = spectrum_nthread(LENGTH);
constexpr int npol = npolarisation(MODE);
// The first pass needs no twiddle factors, and takes the radix that the later ones leave over.
constexpr int nlater_pass = (log2_of(LENGTH) - 1) / 3;
constexpr int first_radix = LENGTH >> (3 * nlater_pass);

__device__ __forceinline__ Point operator+(Point a, Point b) { return {a.re + b.re, a.im + b.im}; }
__device__ __forceinline__ Point operator-(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
__device__ __forceinline__ Point operator*(Point a, Point b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Times exp(-2 pi i eighths / 8).
__device__ __forceinline__ Point turned(Point a, int eighths) {
  constexpr float half_root = 0.70710678118654752F;
  if (eighths % 2 == 1) a = {half_root * (a.re + a.im), half_root * (a.im - a.re)};
  return eighths >= 2 ? Point{a.im, -a.re} : a;
}

// Transforms the `n` points that lie `step` apart, in place.
template <int n, int step>
__device__ __forceinline__ void dft(Point* points) {
  if constexpr (n > 1) {
    dft<n / 2, 2 * step>(points);
    dft<n / 2, 2 * step>(points + step);
    Point bins[n];
#pragma unroll
    for (int k = 0; k < n / 2; ++k) {
      const Point odd = turned(points[(2 * k + 1) * step], 8 * k / n);
      bins[k] = points[2 * k * step] + odd;
      bins[k + n / 2] = points[2 * k * step] - odd;
    }
#pragma unroll
    for (int k = 0; k < n; ++k) points[k * step] = bins[k];
  }
}

// Spreads power-of-two strides over the banks.
constexpr int padded(int index) { return index + (index >> 4); }

// Hands on the results of a pass that joined `radix` transforms of `span` points each.
__device__ __forceinline__ void exchange(Point (&points)[npoint], int radix, int span, int lane,
                                         Point* shared) {
  const int nbutterfly = npoint / radix;
#pragma unroll
  for (int q = 0; q < npoint; ++q) {
    const int butterfly = lane + q % nbutterfly * team;
    const int within = butterfly & (span - 1);
    shared[padded((butterfly - within) * radix + within + q / nbutterfly * span)] = points[q];
  }
  __syncthreads();
#pragma unroll
  for (int q = 0; q < npoint; ++q) points[q] = shared[padded(lane + q * team)];
  __syncthreads();
}

__device__ __forceinline__ void transform(Point (&points)[npoint], const Point* roots, int lane,
                                          Point* shared) {
#pragma unroll
  for (int butterfly = 0; butterfly < npoint / first_radix; ++butterfly) {
    dft<first_radix, npoint / first_radix>(points + butterfly);
  }
#pragma unroll
  for (int pass = 0; pass < nlater_pass; ++pass) {
    const int radix = pass == 0 ? first_radix : npoint;
    exchange(points, radix, (first_radix << (3 * pass)) / radix, lane, shared);
    Point factors[npoint];
    factors[1] = roots[pass];
#pragma unroll
    for (int q = 1; q < npoint; ++q) {
      if (q > 1) factors[q] = factors[q / 2] * factors[q - q / 2];
      points[q] = points[q] * factors[q];
    }
    dft<npoint, 1>(points);
  }
}

__device__ __forceinline__ void read(const SpectrumArguments& arguments, Offset first,
                                     Point (&points)[npol][npoint]) {
  constexpr int together = PAIRED ? 2 : 1;
#pragma unroll
  for (int q = 0; q < npoint; ++q) {
#pragma unroll
    for (int pol = 0; pol < npol; pol += together) {
      float parts[2 * together];
      load<From, together>(
          arguments.sums.nest.operands[1].data,
          first + q * team * arguments.sample_stride + pol * arguments.sums.pol_stride, parts);
#pragma unroll
      for (int i = 0; i < together; ++i) points[pol + i][q] = {parts[2 * i], parts[2 * i + 1]};
    }
  }
}

// Left alone, the compiler spends so many registers on twiddle factors that too few warps fit.
constexpr int least_nblock = ndetected(MODE) > 1 && nthread < 512 ? 384 / nthread : 512 / nthread;

extern "C" __global__ void __launch_bounds__(nthread, least_nblock)
    spectrum(BIFROST_ARGUMENT SpectrumArguments arguments) {
  __shared__ Point shared[nthread / team][padded(LENGTH)];
  const CombineArguments& sums = arguments.sums;
  const int lane = threadIdx.x % team;
  const Offset item = static_cast<Offset>(blockIdx.x) * (nthread / team) + threadIdx.x / team;
  const bool in_range = item < sums.nest.walk.nitem;
  Offset offsets[3];
  locate(sums.nest, item, offsets);

  Point roots[nlater_pass + 1];
#pragma unroll
  for (int pass = 0; pass < nlater_pass; ++pass) {
    const int span = first_radix << (3 * pass);
    sincospif(-2.0F * (lane & (span - 1)) / (span * npoint), &roots[pass].im, &roots[pass].re);
  }

  // Every thread of the block takes every step, because of the barriers. The spare ones add zeros.
  const Offset count = in_range ? sums.group - offsets[2] : 0;
  float totals[npoint][ndetected(MODE)] = {};
  for (int member = 0; member < sums.part; ++member) {
    Point points[npol][npoint] = {};
    if (member < count) {
      read(arguments, offsets[1] + member * sums.member_stride + lane * arguments.sample_stride,
           points);
    }
#pragma unroll
    for (auto& each : points) transform(each, roots, lane, shared[threadIdx.x / team]);
#pragma unroll
    for (int q = 0; q < npoint; ++q) {
      const Point x = points[0][q];
      const Point y = points[npol - 1][q];
      float detected[4];
      detect<MODE>(x.re, x.im, y.re, y.im, detected);
#pragma unroll
      for (int v = 0; v < ndetected(MODE); ++v) totals[q][v] += detected[v];
    }
  }
  if (!in_range) return;

  float* out = reinterpret_cast<float*>(sums.nest.operands[0].data) + offsets[0];
  const auto gain = static_cast<float>(arguments.gain);
#pragma unroll
  for (int q = 0; q < npoint; ++q) {
#pragma unroll
    for (int v = 0; v < ndetected(MODE); ++v) {
      float& bin = out[((lane + q * team) ^ arguments.shift) * arguments.bin_stride +
                       v * sums.product_stride];
      bin = gain * totals[q][v] + (sums.overwrite != 0 ? 0 : bin);
    }
  }
}
