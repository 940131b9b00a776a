#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/array/copy_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Byte-wise, because rows that were fused into one wide element need not be aligned to it.
template <Index size>
void copy_row(const std::byte* from, Index from_stride, std::byte* to, Index to_stride, Index n) {
  for (Index i = 0; i < n; ++i) {
    std::memcpy(to + i * to_stride * size, from + i * from_stride * size, size);
  }
}

#if HWY_TARGET != HWY_SCALAR

// Each round pairs row i with row i + n/2; after log2(n) rounds the block is transposed.
template <class T>
HWY_INLINE void transpose_block(const T* from, Index from_stride, T* to, Index to_stride) {
  constexpr int n = 16 / sizeof(T);
  const hn::FixedTag<T, n> d;
  std::array<hn::Vec<decltype(d)>, n> rows;
  for (int i = 0; i < n; ++i) rows[i] = hn::LoadU(d, from + i * from_stride);
#pragma GCC unroll 4
  for (int round = 1; round < n; round *= 2) {
    const auto before = rows;
    for (int i = 0; i < n / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(d, before[i], before[i + n / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(d, before[i], before[i + n / 2]);
    }
  }
  for (int i = 0; i < n; ++i) hn::StoreU(rows[i], d, to + i * to_stride);
}

// `along` is contiguous in the destination and `across` in the source. Returns how much of
// `along` is done.
template <class T>
Index transpose_vectors(const T* from, T* to, Loops::Loop along, Loops::Loop across) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  Index done = 0;
  if (across.count == 2 && along.from_stride == 2) {
    for (; done + lanes <= along.count; done += lanes) {
      hn::Vec<decltype(d)> first;
      hn::Vec<decltype(d)> second;
      hn::LoadInterleaved2(d, from + 2 * done, first, second);
      hn::StoreU(first, d, to + done);
      hn::StoreU(second, d, to + across.to_stride + done);
    }
    return done;
  }
  if (along.count == 2 && across.to_stride == 2) {
    for (; done + lanes <= across.count; done += lanes) {
      hn::StoreInterleaved2(hn::LoadU(d, from + done),
                            hn::LoadU(d, from + along.from_stride + done), d, to + 2 * done);
    }
    for (; done < across.count; ++done) {
      to[2 * done] = from[done];
      to[2 * done + 1] = from[along.from_stride + done];
    }
    return 2;
  }
  constexpr Index n = 16 / sizeof(T);
  constexpr Index line = 4 * n;
  if (across.count < n) return 0;
  done = along.count / n * n;
  // Whole cache lines are written at a time, so that power-of-two strides evict nothing unused.
  for (Index strip = 0; strip < done; strip += line) {
    for (Index step = 0; step < across.count; step += n) {
      const Index j = std::min(step, across.count - n);
      for (Index i = strip; i < std::min(strip + line, done); i += n) {
        transpose_block(from + i * along.from_stride + j, along.from_stride,
                        to + j * across.to_stride + i, across.to_stride);
      }
    }
  }
  return done;
}

template <class T>
Index reverse_vectors(const T* from, T* to, Index n) {
  if constexpr (sizeof(T) == 1) {
    return 0;
  } else {
    const hn::ScalableTag<T> d;
    const auto lanes = static_cast<Index>(hn::Lanes(d));
    Index done = 0;
    for (; done + lanes <= n; done += lanes) {
      hn::StoreU(hn::Reverse(d, hn::LoadU(d, from - done - lanes + 1)), d, to + done);
    }
    return done;
  }
}

#endif

template <Index size>
void copy_elements(const std::byte* from, std::byte* to, Loops loops) {
  const Loops::Loop along = loops.take_innermost();
  const Index* contiguous = std::ranges::find(loops.from_stride, 1);
  const Loops::Loop across =
      loops.take(contiguous == loops.from_stride.end()
                     ? -1
                     : static_cast<int>(contiguous - loops.from_stride.begin()));
  loops.run([&](Index from_offset, Index to_offset) HWY_ATTR {
    const std::byte* source = from + from_offset * size;
    std::byte* target = to + to_offset * size;
    Index done = 0;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (size <= 8) {
      using T = hwy::UnsignedFromSize<size>;
      const auto* typed_source = reinterpret_cast<const T*>(source);
      auto* typed_target = reinterpret_cast<T*>(target);
      const bool aligned =
          (reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % size ==
          0;
      if (aligned && along.to_stride == 1 && across.count > 1) {
        done = transpose_vectors(typed_source, typed_target, along, across);
      } else if (aligned && along.to_stride == 1 && along.from_stride == -1) {
        done = reverse_vectors(typed_source, typed_target, along.count);
      }
    }
#endif
    constexpr Index strip = 64;
    for (Index i = done; i < along.count; i += strip) {
      const Index n = std::min(strip, along.count - i);
      const std::byte* rest = source + i * along.from_stride * size;
      std::byte* into = target + i * along.to_stride * size;
      if (n < across.count) {
        for (Index k = 0; k < n; ++k) {
          copy_row<size>(rest + k * along.from_stride * size, 1, into + k * along.to_stride * size,
                         across.to_stride, across.count);
        }
      } else {
        for (Index j = 0; j < across.count; ++j) {
          copy_row<size>(rest + j * size, along.from_stride, into + j * across.to_stride * size,
                         along.to_stride, n);
        }
      }
    }
  });
}

}  // namespace

void copy_sized(const std::byte* from, std::byte* to, Index size, const Loops& loops) {
  switch (size) {
    case 1: return copy_elements<1>(from, to, loops);
    case 2: return copy_elements<2>(from, to, loops);
    case 4: return copy_elements<4>(from, to, loops);
    case 8: return copy_elements<8>(from, to, loops);
    default: return copy_elements<16>(from, to, loops);
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {
namespace {

HWY_EXPORT(copy_sized);

bool all_multiples(const Shape& strides, Index unit) {
  return std::ranges::all_of(strides, [&](Index stride) { return stride % unit == 0; });
}

void copy_packed(const ArrayView& from, const ArrayView& to, Loops loops) {
  const int nbit = from.dtype().element_nbit();
  const unsigned mask = (1U << nbit) - 1;
  const Loops::Loop row = loops.take_innermost();
  loops.run([&](Index from_offset, Index to_offset) {
    Index source = from.bit_offset() + from_offset * nbit;
    Index target = to.bit_offset() + to_offset * nbit;
    Index left = row.count;
    if (row.from_stride == 1 && row.to_stride == 1 && ((source | target) & 7) == 0) {
      const Index nbyte = left * nbit / 8;
      std::memcpy(to.data() + (target >> 3), from.data() + (source >> 3), nbyte);
      source += nbyte * 8;
      target += nbyte * 8;
      left -= nbyte * 8 / nbit;
    }
    for (; left > 0; --left, source += row.from_stride * nbit, target += row.to_stride * nbit) {
      const auto byte = std::to_integer<unsigned>(from.data()[source >> 3]);
      const unsigned value = (byte >> (8 - nbit - (source & 7))) & mask;
      const Index shift = 8 - nbit - (target & 7);
      std::byte& into = to.data()[target >> 3];
      into =
          (into & ~static_cast<std::byte>(mask << shift)) | static_cast<std::byte>(value << shift);
    }
  });
}

}  // namespace

void copy_on_host(const ArrayView& from, const ArrayView& to) {
  const Index count = to.size();
  if (count == 0) return;
  const int nbit = to.dtype().element_nbit();
  if (nbit >= 8 && from.is_contiguous() && to.is_contiguous()) {
    std::memcpy(to.data(), from.data(), count * (nbit / 8));
    return;
  }
  Loops loops(to.shape(), from.strides(), to.strides());
  if (nbit < 8) return copy_packed(from, to, loops);
  Index size = nbit / 8;
  const int last = loops.count.rank() - 1;
  if (loops.from_stride[last] == 1 && loops.to_stride[last] == 1) {
    const Index run = loops.take_innermost().count;
    const Index nbyte = run * size;
    if (last == 0 || nbyte > 16 || !std::has_single_bit(static_cast<std::uint64_t>(nbyte)) ||
        !all_multiples(loops.from_stride, run) || !all_multiples(loops.to_stride, run)) {
      loops.run([&](Index from_offset, Index to_offset) {
        std::memcpy(to.data() + to_offset * size, from.data() + from_offset * size, nbyte);
      });
      return;
    }
    // A short run, such as the two polarisations of a sample, moves as one wide element.
    for (Index& stride : loops.from_stride) stride /= run;
    for (Index& stride : loops.to_stride) stride /= run;
    size = nbyte;
  }
  HWY_DYNAMIC_DISPATCH(copy_sized)(from.data(), to.data(), size, loops);
}

void zero_on_host(const ArrayView& array) {
  if (array.size() == 0) return;
  const int nbit = array.dtype().element_nbit();
  Loops loops(array.shape(), array.strides(), array.strides());
  const Loops::Loop row = loops.take_innermost();
  if (row.to_stride == 1 && array.bit_offset() == 0 && row.count * nbit % 8 == 0 &&
      all_multiples(loops.to_stride, std::max(1, 8 / nbit))) {
    loops.run([&](Index /*from*/, Index offset) {
      std::memset(array.data() + offset * nbit / 8, 0, row.count * nbit / 8);
    });
    return;
  }
  alignas(16) std::array<std::byte, 16> zero{};
  copy_on_host({zero.data(), array.dtype(), array.shape(), Shape::filled(array.rank(), 0)}, array);
}

}  // namespace bifrost::detail
#endif
