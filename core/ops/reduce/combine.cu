// Detects in mode MODE, and combines groups by HOW (sum, min or max), from type FROM to type TO.
//
// Each load brings WIDTH elements. With ACROSS they belong to neighbouring results, which one
// thread makes. Otherwise they are members of one group, which a team of threads shares.
// PAIRED and BUNDLED say that polarisations lie side by side in the input, and products in the
// output.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/detect/detect.cuh>
#include <bifrost/core/ops/reduce/combine.cuh>

using namespace bifrost::detail::gpu;

using From = Type<FROM>;
using To = Type<TO>;
using Real = To::Value;

enum How { sum, minimum, maximum };

constexpr int nvalue = MODE == undetected ? From::ncomponent : ndetected(MODE);
constexpr int nproduct = nvalue / To::ncomponent;
constexpr int nresult = ACROSS ? WIDTH : 1;

// NaN spreads.
__device__ __forceinline__ Real combined(Real a, Real b) {
  if (HOW == sum) return a + b;
  return (HOW == minimum ? b < a : a < b) || b != b ? b : a;
}

__device__ __forceinline__ Real identity() {
  const Real infinity = __uint_as_float(0x7F800000);
  return HOW == sum ? 0 : HOW == minimum ? infinity : -infinity;
}

__device__ __forceinline__ void take_in(const CombineArguments& arguments, Offset element,
                                        Real (&totals)[nresult][nvalue]) {
  constexpr int n = From::ncomponent;
  constexpr int step = PAIRED ? 2 : 1;
  const char* data = arguments.nest.operands[1].data;
  Real xs[WIDTH * step * n];
  Real ys[WIDTH * n] = {};
  load<From, WIDTH * step>(data, element, xs);
  if (npolarisation(MODE) == 2 && !PAIRED) {
    load<From, WIDTH>(data, element + arguments.pol_stride, ys);
  }
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) {
    const Real* x = xs + i * step * n;
    const Real* y = PAIRED ? x + n : ys + i * n;
    Real detected[4];
    detect<MODE, Real>(x[0], n == 2 ? x[n - 1] : 0, y[0], n == 2 ? y[n - 1] : 0, detected);
#pragma unroll
    for (int v = 0; v < nvalue; ++v) {
      Real& total = totals[ACROSS ? i : 0][v];
      total = combined(total, MODE == undetected ? x[v] : detected[v]);
    }
  }
}

template <int n>
__device__ __forceinline__ void put(const CombineArguments& arguments, Offset element,
                                    Real (&values)[n * To::ncomponent]) {
  char* data = arguments.nest.operands[0].data;
  if (arguments.overwrite == 0) {
    Real before[n * To::ncomponent];
    load<To, n>(data, element, before);
#pragma unroll
    for (int i = 0; i < n * To::ncomponent; ++i) values[i] = combined(before[i], values[i]);
  }
  if (arguments.divisor != 1) {
#pragma unroll
    for (Real& value : values) value /= static_cast<Real>(arguments.divisor);
  }
  store<To, n>(data, element, values);
}

__device__ __forceinline__ void give_out(const CombineArguments& arguments, Offset element,
                                         const Real (&totals)[nresult][nvalue]) {
  constexpr int together = BUNDLED ? nproduct : 1;
  constexpr int n = together * To::ncomponent;
#pragma unroll
  for (int product = 0; product < nproduct; product += together) {
    Real values[nresult * n];
#pragma unroll
    for (int i = 0; i < nresult * n; ++i) {
      values[i] = totals[i / n][product * To::ncomponent + i % n];
    }
    put<nresult * together>(arguments, element + product * arguments.product_stride, values);
  }
}

extern "C" __global__ void __launch_bounds__(block_nthread)
    combine(BIFROST_ARGUMENT CombineArguments arguments) {
  const int team_shift = ACROSS ? 0 : static_cast<int>(arguments.team_shift);
  const int team = 1 << team_shift;
  const int lane = threadIdx.x & (team - 1);
  const Offset item = item_of_thread(0, 1) >> team_shift;
  const bool in_range = item < arguments.nest.walk.nitem;
  Offset offsets[3];
  locate(arguments.nest, item, offsets);

  Real totals[nresult][nvalue];
#pragma unroll
  for (int i = 0; i < nresult * nvalue; ++i) totals[i / nvalue][i % nvalue] = identity();

  // Threads past the end stay, because a shuffle needs the whole warp.
  const int count =
      in_range ? static_cast<int>(min(arguments.part, arguments.group - offsets[2])) : 0;
  constexpr int members_per_load = ACROSS ? 1 : WIDTH;
#pragma unroll 4
  for (int member = lane * members_per_load; member < count; member += team * members_per_load) {
    take_in(arguments, offsets[1] + member * arguments.member_stride, totals);
  }
  for (int distance = team / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (Real& total : totals[0]) {
      total = combined(total, __shfl_xor_sync(0xFFFFFFFF, total, distance));
    }
  }
  if (in_range && lane == 0) give_out(arguments, offsets[0], totals);
}
