// Converts WIDTH elements at a time from type FROM to type TO, through the narrowest floating type
// that holds both exactly. With EXACT, both are integers, and no floating type takes part.

#include <bifrost/core/array/elements.cuh>
#include <bifrost/core/ops/convert/convert.cuh>

using namespace bifrost::detail::gpu;

using From = Type<FROM>;
using To = Type<TO>;

template <class T>
constexpr bool fits_float = T::nbit <= (T::is_floating ? 32 : 16);
using Real = Either<fits_float<From> && fits_float<To>, float, double>;

template <class T>
__device__ __forceinline__ auto converted(From::Value value, Real scale, bool symmetric) {
  using Result = typename T::Value;
  if constexpr (T::is_floating) {
    return static_cast<Real>(value) * scale;
  } else {
    constexpr auto high = static_cast<Result>(~0ULL >> (64 - T::nbit) >> T::is_signed);
    const auto low = static_cast<Result>(T::is_signed ? -high - (symmetric ? 0 : 1) : 0);
    const Real scaled = static_cast<Real>(value) * scale;
    if (T::nbit == 1 && T::is_signed && symmetric) return static_cast<Result>(!(scaled < 0));
    if constexpr (EXACT) {
      if (value < From::Value{1}) {
        return static_cast<long long>(value) < static_cast<long long>(low)
                   ? low
                   : static_cast<Result>(value);
      }
      return static_cast<unsigned long long>(value) > high ? high : static_cast<Result>(value);
    } else {
      // The limits of a 64-bit type are not exact as floats, so they are compared, not converted.
      return scaled != scaled                    ? Result{0}
             : scaled >= static_cast<Real>(high) ? high
             : scaled <= static_cast<Real>(low)  ? low
                                                 : static_cast<Result>(rint(scaled));
    }
  }
}

extern "C" __global__ void __launch_bounds__(block_nthread)
    convert(BIFROST_ARGUMENT ConvertArguments arguments) {
  constexpr int count = WIDTH * From::ncomponent;
  const Nest<2>& nest = arguments.nest;
  Offset offsets[items_per_thread][2];
  From::Value values[items_per_thread][count] = {};
#pragma unroll
  for (int turn = 0; turn < items_per_thread; ++turn) {
    const Offset item = item_of_thread(turn, items_per_thread);
    locate(nest, item, offsets[turn]);
    if (item < nest.walk.nitem) {
      load<From, WIDTH, LOW_BITS_FIRST>(nest.operands[1].data, offsets[turn][1], values[turn]);
    }
  }
  const auto scale = static_cast<Real>(arguments.scale);
#pragma unroll
  for (int turn = 0; turn < items_per_thread; ++turn) {
    if (item_of_thread(turn, items_per_thread) >= nest.walk.nitem) return;
    Either<To::is_floating, Real, To::Value> results[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      results[i] = converted<To>(values[turn][i], scale, arguments.symmetric != 0);
    }
    store<To, WIDTH>(nest.operands[0].data, offsets[turn][0], results);
  }
}
