// Lays operands out for the vector kernel, as three planes: the real parts, the imaginary parts and
// their sums. A word is a float, or two terms as 16-bit integers. Included once for each target.
#if defined(BIFROST_PACKING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BIFROST_PACKING_INL
#undef BIFROST_PACKING_INL
#else
#define BIFROST_PACKING_INL
#endif

#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/lanes-inl.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

using Ints = hn::ScalableTag<std::int32_t>;
inline constexpr Index nlane = hn::MaxLanes(Ints());
/// The lines of a panel.
inline constexpr Index panel_width = 2 * nlane;

template <class Word>
struct Parts {
  hn::Vec<hn::ScalableTag<Word>> re;
  hn::Vec<hn::ScalableTag<Word>> im;
};

/// Reads ci8 or ci4 elements that lie one in each `Unit`, `skew` bytes from its start.
template <class Unit, int nbit>
struct VoltageReader {
  static constexpr Index step = sizeof(Unit);

  template <int skew = 0>
  static HWY_INLINE Parts<std::int32_t> read(const std::byte* first) {
    const auto units =
        hn::LoadU(hn::Rebind<Unit, Ints>(), reinterpret_cast<const Unit*>(first - skew));
    hn::Vec<Ints> words;
    if constexpr (sizeof(Unit) == 4) {
      words = units;
    } else {
      words = hn::PromoteTo(Ints(), units);
    }
    constexpr int top = 32 - nbit - 8 * skew;
    return {hn::ShiftRight<32 - nbit>(hn::ShiftLeft<top - (nbit == 8 ? 0 : 4)>(words)),
            hn::ShiftRight<32 - nbit>(hn::ShiftLeft<top - (nbit == 8 ? 8 : 0)>(words))};
  }
};

struct FloatReader {
  static constexpr Index step = 8;

  static HWY_INLINE Parts<float> read(const std::byte* first) {
    Parts<float> parts;
    hn::LoadInterleaved2(hn::ScalableTag<float>(), reinterpret_cast<const float*>(first), parts.re,
                         parts.im);
    return parts;
  }
};

/// [panel, plane, step, line], with zeros beyond the last line and term.
template <class Word>
struct Panels {
  Word* words;
  Index nstep;

  Index plane_size() const { return nstep * panel_width + nlane; }
  Index size_for(Index nline) const { return divide_up(nline, panel_width) * 3 * plane_size(); }
  Word* line(Index number) const {
    return words + number / panel_width * 3 * plane_size() + number % panel_width;
  }
};

template <class Word>
constexpr Index terms_per_word = std::is_integral_v<Word> ? 2 : 1;

template <class Word, class Reader>
void pack_with(const ArrayView& terms, bool conjugates, const Panels<Word>& panels) {
  const hn::ScalableTag<Word> d;
  const Index nterm = terms.shape()[0];
  const Index nline = terms.shape()[1];
  const Index term_nbyte = terms.strides()[0] * Reader::step;
  const auto read = [&](Index term, Index line) HWY_ATTR {
    const std::byte* first = terms.data() + term * term_nbyte + line * Reader::step;
    Parts<Word> parts;
    if (HWY_LIKELY(term < nterm && line + nlane <= nline)) {
      __builtin_prefetch(first + 8 * term_nbyte);
      parts = Reader::read(first);
    } else {
      std::array<std::byte, nlane * Reader::step> padded{};
      if (term < nterm && line < nline)
        std::memcpy(padded.data(), first, (nline - line) * Reader::step);
      parts = Reader::read(padded.data());
    }
    if (conjugates) parts.im = hn::Neg(parts.im);
    return std::array{parts.re, parts.im, hn::Add(parts.re, parts.im)};
  };
  // A few steps at a time, so that whole runs of cache lines are read and written.
  constexpr Index run = 8;
  const Index plane_size = panels.plane_size();
  for (Index first = 0; first < panels.nstep; first += run) {
    for (Index line = 0; line < round_up(nline, panel_width); line += nlane) {
      Word* out = panels.line(line);
      for (Index step = first; step < std::min(first + run, panels.nstep); ++step) {
        auto planes = read(step * terms_per_word<Word>, line);
        if constexpr (std::is_integral_v<Word>) {
          const auto next = read(2 * step + 1, line);
          for (int plane = 0; plane < 3; ++plane)
            planes[plane] =
                hn::Or(hn::And(planes[plane], hn::Set(d, 0xFFFF)), hn::ShiftLeft<16>(next[plane]));
        }
        for (int plane = 0; plane < 3; ++plane)
          hn::Store(planes[plane], d, out + plane * plane_size + step * panel_width);
      }
    }
  }
}

/// `terms` is [term, line].
template <class Word>
void pack_panels(ArrayView terms, bool conjugates, const Panels<Word>& panels) {
  const bool is_ci4 = terms.dtype().component_nbit() == 4;
  const DType dtype = !std::is_integral_v<Word> ? "cf32" : is_ci4 ? "ci4" : "ci8";
  Scratch scratch;
  if (terms.dtype() != dtype || (terms.strides()[1] != 1 && terms.shape()[1] > 1))
    terms = converted(terms, dtype, {0, 1}, scratch);
  if constexpr (std::is_integral_v<Word>) {
    is_ci4 ? pack_with<Word, VoltageReader<std::uint8_t, 4>>(terms, conjugates, panels)
           : pack_with<Word, VoltageReader<std::int16_t, 8>>(terms, conjugates, panels);
  } else {
    pack_with<Word, FloatReader>(terms, conjugates, panels);
  }
}

/// Turns the terms of one line into three rows of floats, `pitch` apart. `ahead` is prefetched.
using RowPacker = void (*)(const std::byte* line, const std::byte* ahead, Index nterm,
                           bool conjugates, float* out, Index pitch);

template <class Unit, int nbit>
void pack_row(const std::byte* line, const std::byte* ahead, Index nterm, bool conjugates,
              float* out, Index pitch) {
  using Reader = VoltageReader<Unit, nbit>;
  const hn::ScalableTag<float> d;
  const auto put = [&](Index term, Parts<std::int32_t> parts) HWY_ATTR {
    __builtin_prefetch(ahead + term * Reader::step, 0, 2);
    const auto re = hn::ConvertTo(d, parts.re);
    const auto im = hn::ConvertTo(d, conjugates ? hn::Neg(parts.im) : parts.im);
    hn::StoreU(re, d, out + term);
    hn::StoreU(im, d, out + pitch + term);
    hn::StoreU(hn::Add(re, im), d, out + 2 * pitch + term);
  };
  for (Index term = 0; term + nlane < nterm; term += nlane)
    put(term, Reader::read(line + term * Reader::step));
  // The memory may end with the last element.
  constexpr int skew = Reader::step - nbit / 4;
  put(nterm - nlane, Reader::template read<skew>(line + (nterm - nlane) * Reader::step));
}

/// Null unless the terms of a line lie side by side, or alternate with another polarisation's.
inline RowPacker row_packer(const ArrayView& terms) {
  const Index stride = terms.strides()[0];
  if (terms.shape()[0] <= nlane || (stride != 1 && stride != 2)) return nullptr;
  if (terms.dtype() == DType("ci8"))
    return stride == 1 ? pack_row<std::int16_t, 8> : pack_row<std::int32_t, 8>;
  if (terms.dtype() == DType("ci4"))
    return stride == 1 ? pack_row<std::uint8_t, 4> : pack_row<std::int16_t, 4>;
  return nullptr;
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
