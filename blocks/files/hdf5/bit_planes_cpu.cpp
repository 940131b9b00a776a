#include <bifrost/blocks/files/hdf5/bit_planes.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/blocks/files/hdf5/bit_planes_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

// Eight planes are transposed bit by bit, which gives one byte of every eighth element in a row.
// What remains is a transposition of bytes: one interleaving pass for each bit of a row's number.
HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <int shift, class D, class V>
HWY_INLINE void exchange_bits(D d, V& low, V& high) {
  constexpr std::uint8_t mask = shift == 4 ? 0x0F : shift == 2 ? 0x33 : 0x55;
  const V differing = hn::And(hn::Xor(hn::ShiftRight<shift>(low), high), hn::Set(d, mask));
  high = hn::Xor(high, differing);
  low = hn::Xor(low, hn::ShiftLeft<shift>(differing));
}

void transpose_bits(const std::uint8_t* in, Index in_stride, Index n, std::uint8_t* out,
                    Index out_stride) {
  for_each_vector<std::uint8_t>(n, [=](auto d, Index i) HWY_ATTR {
    const auto load = [=](Index row) HWY_ATTR { return hn::LoadU(d, in + row * in_stride + i); };
    const auto four_rows = [=](Index first, auto a, auto b, auto c, auto e) HWY_ATTR {
      exchange_bits<2>(d, a, c);
      exchange_bits<2>(d, b, e);
      exchange_bits<1>(d, a, b);
      exchange_bits<1>(d, c, e);
      hn::StoreU(a, d, out + first * out_stride + i);
      hn::StoreU(b, d, out + (first + 1) * out_stride + i);
      hn::StoreU(c, d, out + (first + 2) * out_stride + i);
      hn::StoreU(e, d, out + (first + 3) * out_stride + i);
    };
    auto r0 = load(0), r1 = load(1), r2 = load(2), r3 = load(3);
    auto r4 = load(4), r5 = load(5), r6 = load(6), r7 = load(7);
    exchange_bits<4>(d, r0, r4);
    exchange_bits<4>(d, r1, r5);
    exchange_bits<4>(d, r2, r6);
    exchange_bits<4>(d, r3, r7);
    four_rows(0, r0, r1, r2, r3);
    four_rows(4, r4, r5, r6, r7);
  });
}

}  // namespace

void gather_planes(const std::uint8_t* planes, Index size, Index count, std::uint8_t* spare,
                   std::uint8_t* elements) {
  const Index n = count / 8;
  const Index half = size * count / 2;
  const int npass = std::countr_zero(static_cast<std::uint64_t>(8 * size));
  std::uint8_t* from = npass % 2 == 0 ? elements : spare;
  std::uint8_t* to = npass % 2 == 0 ? spare : elements;
  for (Index byte = 0; byte < size; ++byte)
    transpose_bits(planes + byte * count, n, n, from + byte * n, size * n);
  for (int pass = 0; pass < npass; ++pass, std::swap(from, to)) {
    for_each_vector<std::uint8_t>(half, [=](auto d, Index i) HWY_ATTR {
      hn::StoreInterleaved2(hn::LoadU(d, from + i), hn::LoadU(d, from + half + i), d, to + 2 * i);
    });
  }
}

void scatter_planes(const std::uint8_t* elements, Index size, Index count, std::uint8_t* spare,
                    std::uint8_t* planes) {
  const Index n = count / 8;
  const Index half = size * count / 2;
  const std::uint8_t* from = elements;
  for (int pass = std::countr_zero(static_cast<std::uint64_t>(8 * size)); pass > 0; --pass) {
    std::uint8_t* to = pass % 2 == 1 ? spare : planes;
    for_each_vector<std::uint8_t>(half, [=](auto d, Index i) HWY_ATTR {
      hn::Vec<decltype(d)> even;
      hn::Vec<decltype(d)> odd;
      hn::LoadInterleaved2(d, from + 2 * i, even, odd);
      hn::StoreU(even, d, to + i);
      hn::StoreU(odd, d, to + half + i);
    });
    from = to;
  }
  for (Index byte = 0; byte < size; ++byte)
    transpose_bits(spare + byte * n, size * n, n, planes + byte * count, n);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(gather_planes);
HWY_EXPORT(scatter_planes);

void hdf5::to_bit_planes(const std::byte* elements, Index element_nbyte, Index count,
                         std::byte* planes) {
  Scratch scratch;
  HWY_DYNAMIC_DISPATCH(scatter_planes)(
      reinterpret_cast<const std::uint8_t*>(elements), element_nbyte, count,
      scratch.values<std::uint8_t>(element_nbyte * count), reinterpret_cast<std::uint8_t*>(planes));
}

void hdf5::from_bit_planes(const std::byte* planes, Index element_nbyte, Index count,
                           std::byte* elements) {
  Scratch scratch;
  HWY_DYNAMIC_DISPATCH(gather_planes)(reinterpret_cast<const std::uint8_t*>(planes), element_nbyte,
                                      count, scratch.values<std::uint8_t>(element_nbyte * count),
                                      reinterpret_cast<std::uint8_t*>(elements));
}

}  // namespace bifrost::detail
#endif
