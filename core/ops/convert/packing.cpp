#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/convert/packing.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

// Fields are halved or doubled once per pass, in buffers that stay in the first-level cache.
HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

using Byte = std::uint8_t;
constexpr Index chunk = 4096;
using Buffers = std::array<std::array<Byte, chunk>, 2>;

void split_fields(const Byte* in, Index n, int half_nbit, bool low_first, Byte sign, Byte* out) {
  const auto mask = static_cast<Byte>((1U << half_nbit) - 1);
  for_each_vector<Byte>(n, [&](auto d, Index i) HWY_ATTR {
    const auto field = [&](int shift) HWY_ATTR {
      const auto bits = hn::And(hn::ShiftRightSame(hn::LoadU(d, in + i), shift), hn::Set(d, mask));
      return hn::Sub(hn::Xor(bits, hn::Set(d, sign)), hn::Set(d, sign));
    };
    hn::StoreInterleaved2(field(low_first ? 0 : half_nbit), field(low_first ? half_nbit : 0), d,
                          out + 2 * i);
  });
}

void join_fields(const Byte* in, Index n, int half_nbit, bool low_first, Byte* out) {
  const auto mask = static_cast<Byte>((1U << half_nbit) - 1);
  for_each_vector<Byte>(n, [&](auto d, Index i) HWY_ATTR {
    hn::Vec<decltype(d)> high;
    hn::Vec<decltype(d)> low;
    hn::LoadInterleaved2(d, in + 2 * i, high, low);
    if (low_first) std::swap(high, low);
    hn::StoreU(hn::Or(hn::ShiftLeftSame(hn::And(high, hn::Set(d, mask)), half_nbit),
                      hn::And(low, hn::Set(d, mask))),
               d, out + i);
  });
}

// For the unsigned samples of spectra, one pass will do. Returns how many of them it took.
#if HWY_TARGET == HWY_SCALAR
Index unpack_at_once(const Byte*, int, bool, Byte*, Index) { return 0; }
#else
Index unpack_at_once(const Byte* in, int nbit, bool low_first, Byte* out, Index n) {
  const hn::ScalableTag<Byte> d;
  const hn::ScalableTag<std::uint32_t> words;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  Index i = 0;
  if (nbit == 1) {
    const hn::ScalableTag<std::uint64_t> longs;
    const auto which_byte =
        hn::BitCast(d, hn::Or(hn::Iota(longs, 0), hn::ShiftLeft<32>(hn::Iota(longs, 0))));
    const auto spread =
        hn::BitCast(d, hn::Mul(hn::BitCast(words, which_byte), hn::Set(words, 0x01010101U)));
    const auto bit =
        hn::BitCast(d, hn::Set(longs, low_first ? 0x8040201008040201U : 0x0102040810204080U));
    // Each step loads 8 bytes.
#pragma GCC unroll 4
    for (; i <= n - std::max<Index>(lanes, 64); i += lanes) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, in + (i >> 3), sizeof bits);
      const auto bytes = hn::TableLookupBytes(hn::BitCast(d, hn::Set(longs, bits)), spread);
      hn::StoreU(hn::Min(hn::And(bytes, bit), hn::Set(d, 1)), d, out + i);
    }
  }
  const hn::ScalableTag<std::uint16_t> pairs;
#pragma GCC unroll 4
  for (; nbit == 4 && i <= n - lanes; i += lanes) {
    const auto byte =
        hn::PromoteTo(pairs, hn::LoadU(hn::Rebind<Byte, decltype(pairs)>(), in + (i >> 1)));
    const auto fields = low_first ? hn::Or(byte, hn::ShiftLeft<4>(byte))
                                  : hn::Or(hn::ShiftRight<4>(byte), hn::ShiftLeft<8>(byte));
    hn::StoreU(hn::And(hn::BitCast(d, fields), hn::Set(d, 15)), d, out + i);
  }
#pragma GCC unroll 4
  for (; nbit == 2 && i <= n - lanes; i += lanes) {
    const auto byte =
        hn::PromoteTo(words, hn::LoadU(hn::Rebind<Byte, decltype(words)>(), in + (i >> 2)));
    const auto halves =
        hn::And(low_first ? hn::Or(byte, hn::ShiftLeft<12>(byte))
                          : hn::Or(hn::ShiftRight<4>(byte), hn::ShiftLeft<16>(byte)),
                hn::Set(words, 0x000F000FU));
    const auto fields = low_first ? hn::Or(halves, hn::ShiftLeft<6>(halves))
                                  : hn::Or(hn::ShiftRight<2>(halves), hn::ShiftLeft<8>(halves));
    hn::StoreU(hn::And(hn::BitCast(d, fields), hn::Set(d, 3)), d, out + i);
  }
  return i;
}
#endif

}  // namespace

void unpack_chunks(const Byte* in, int nbit, bool is_signed, bool low_first, Byte* out, Index n) {
  Buffers buffers;
  for (Index done = is_signed ? 0 : unpack_at_once(in, nbit, low_first, out, n); done < n;
       done += chunk) {
    const Index count = std::min(chunk, n - done);
    const Byte* fields = in + done * nbit / 8;
    Index nfield = divide_up(count * nbit, 8);
    for (int half = 4, pass = 0; half >= nbit; half /= 2, nfield *= 2, ++pass) {
      const bool last = half == nbit;
      Byte* into = last && 2 * nfield == count ? out + done : buffers[pass % 2].data();
      const auto sign = static_cast<Byte>(last && is_signed ? 1U << (nbit - 1) : 0);
      split_fields(fields, nfield, half, low_first, sign, into);
      fields = into;
    }
    if (fields != out + done) std::memcpy(out + done, fields, count);
  }
}

void pack_chunks(const Byte* in, int nbit, bool low_first, Byte* out, Index n) {
  Buffers buffers;
  for (Index done = 0; done < n; done += chunk) {
    const Index count = std::min(chunk, n - done);
    const Byte* fields = in + done;
    Index nfield = round_up(count, 8 / nbit);
    if (nfield != count) {
      buffers[1].fill(0);
      fields = static_cast<Byte*>(std::memcpy(buffers[1].data(), fields, count));
    }
    for (int half = nbit, pass = 0; half < 8; half *= 2, ++pass) {
      Byte* into = half == 4 ? out + done * nbit / 8 : buffers[pass % 2].data();
      nfield /= 2;
      join_fields(fields, nfield, half, low_first, into);
      fields = into;
    }
  }
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(unpack_chunks);
HWY_EXPORT(pack_chunks);

void unpack_bits(const std::byte* in, DType from, bool low_bits_first, std::byte* out, Index n) {
  HWY_DYNAMIC_DISPATCH(unpack_chunks)(reinterpret_cast<const std::uint8_t*>(in),
                                      from.component_nbit(), !from.is_unsigned(), low_bits_first,
                                      reinterpret_cast<std::uint8_t*>(out), n);
}

void pack_bits(const std::byte* in, int nbit, bool low_bits_first, std::byte* out, Index n) {
  HWY_DYNAMIC_DISPATCH(pack_chunks)(reinterpret_cast<const std::uint8_t*>(in), nbit, low_bits_first,
                                    reinterpret_cast<std::uint8_t*>(out), n);
}

}  // namespace bifrost::detail
#endif
