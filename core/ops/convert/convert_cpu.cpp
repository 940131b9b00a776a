#include <bifrost/core/ops/convert/convert_cpu.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/convert/convert_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

// Values are loaded into the narrowest floating type that holds both sides exactly, and stored
// from there, a chunk at a time.
HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

constexpr Index chunk = 2048;

// Packed types count as their 8-bit form.
template <class Visit>
void with_component_type(DType dtype, const Visit& visit) {
  const auto integer = [&](auto zero) HWY_ATTR {
    dtype.is_unsigned() ? visit(std::make_unsigned_t<decltype(zero)>{}) : visit(zero);
  };
  __extension__ using Half = _Float16;
  switch (dtype.component_nbit()) {
    case 64: return dtype.is_floating() ? visit(double{}) : integer(std::int64_t{});
    case 32: return dtype.is_floating() ? visit(float{}) : integer(std::int32_t{});
    case 16: return dtype.is_floating() ? visit(Half{}) : integer(std::int16_t{});
    default: return integer(std::int8_t{});
  }
}

template <class Real, class T>
constexpr bool has_vector_path =
    std::is_same_v<Real, float> && std::is_integral_v<T> && sizeof(T) <= 2;

template <class Real, class T>
void load(const T* HWY_RESTRICT in, Index n, Real scale, Real* HWY_RESTRICT out) {
  if constexpr (has_vector_path<Real, T>) {
    for_each_vector<float>(n, [&](auto d, Index i) HWY_ATTR {
      const auto narrow = hn::LoadU(hn::Rebind<T, decltype(d)>(), in + i);
      const auto wide = hn::PromoteTo(hn::RebindToSigned<decltype(d)>(), narrow);
      hn::StoreU(hn::Mul(hn::ConvertTo(d, wide), hn::Set(d, scale)), d, out + i);
    });
  } else {
    for (Index i = 0; i < n; ++i) out[i] = static_cast<Real>(in[i]) * scale;
  }
}

template <class Real, class T>
void store(const Real* HWY_RESTRICT in, Index n, Real low, Real high, T* HWY_RESTRICT out) {
  if constexpr (has_vector_path<Real, T>) {
    for_each_vector<float>(n, [&](auto d, Index i) HWY_ATTR {
      const auto value = hn::LoadU(d, in + i);
      const auto number = hn::IfThenElseZero(hn::Eq(value, value), value);
      const auto clipped = hn::Min(hn::Max(number, hn::Set(d, low)), hn::Set(d, high));
      const hn::Rebind<T, decltype(d)> narrow;
      hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(clipped)), narrow, out + i);
    });
  } else if constexpr (std::is_integral_v<T>) {
    for (Index i = 0; i < n; ++i) {
      const Real number = std::isnan(in[i]) ? 0 : in[i];
      out[i] = static_cast<T>(std::rint(std::min(std::max(number, low), high)));
    }
  } else {
    for (Index i = 0; i < n; ++i) out[i] = static_cast<T>(in[i]);
  }
}

template <class Real>
void convert_through(const std::byte* in, DType from, std::byte* out, DType to, Index n,
                     const Conversion& how) {
  const int from_nbit = from.component_nbit();
  const int to_nbit = to.component_nbit();
  const Real high = std::ldexp(Real{1}, to.is_unsigned() ? to_nbit : to_nbit - 1) - 1;
  const Real low = to.is_unsigned() ? 0 : -high - (how.symmetric ? 0 : 1);
  const bool signs_only = how.symmetric && to_nbit == 1 && !to.is_unsigned();
  const auto is_real = [](DType dtype) {
    return dtype.is_floating() && dtype.component_nbit() == static_cast<int>(8 * sizeof(Real));
  };
  alignas(64) std::array<Real, chunk> reals;
  alignas(64) std::array<std::byte, chunk> bytes;

  for (Index done = 0; done < n; done += chunk) {
    const Index count = std::min(chunk, n - done);
    const std::byte* source = in + done * from_nbit / 8;
    std::byte* target = out + done * to_nbit / 8;
    if (from_nbit < 8) {
      unpack_bits(source, from, how.low_bits_first, bytes.data(), count);
      source = bytes.data();
    }
    const auto* values = reinterpret_cast<const Real*>(source);
    if (!is_real(from) || how.scale != 1 || is_real(to)) {
      Real* loaded = is_real(to) ? reinterpret_cast<Real*>(target) : reals.data();
      with_component_type(from, [&](auto zero) HWY_ATTR {
        load(reinterpret_cast<const decltype(zero)*>(source), count, static_cast<Real>(how.scale),
             loaded);
      });
      values = loaded;
    }
    if (signs_only) {
      for (Index i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(!(values[i] < 0));
    } else if (!is_real(to)) {
      with_component_type(to, [&](auto zero) HWY_ATTR {
        store(values, count, low, high,
              reinterpret_cast<decltype(zero)*>(to_nbit < 8 ? bytes.data() : target));
      });
    }
    if (to_nbit < 8) pack_bits(bytes.data(), to_nbit, false, target, count);
  }
}

}  // namespace

void convert_any(const std::byte* in, DType from, std::byte* out, DType to, Index n,
                 const Conversion& how) {
  const auto exact_nbit = [](DType dtype) {
    return dtype.is_floating() ? dtype.component_nbit() : 2 * dtype.component_nbit();
  };
  const int nbit = std::max(exact_nbit(from), exact_nbit(to));
  if (nbit <= 32) return convert_through<float>(in, from, out, to, n, how);
  if (nbit <= 64) return convert_through<double>(in, from, out, to, n, how);
  convert_through<long double>(in, from, out, to, n, how);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(convert_any);

void convert_components(const std::byte* in, DType from, std::byte* out, DType to, Index n,
                        const Conversion& how) {
  const bool only_widens = from.component_nbit() < 8 && to.component_nbit() == 8 &&
                           how.scale == 1 && (from.is_unsigned() || !to.is_unsigned());
  if (only_widens) return unpack_bits(in, from, how.low_bits_first, out, n);
  HWY_DYNAMIC_DISPATCH(convert_any)(in, from, out, to, n, how);
}

}  // namespace bifrost::detail
#endif
