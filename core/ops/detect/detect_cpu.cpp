#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/detect/detect_stage.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/detect/detect_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <bool complex, class D>
struct Sample {
  hn::Vec<D> re;
  hn::Vec<D> im;

  HWY_INLINE Sample(D d, const hn::TFromD<D>* row, Index i) {
    if constexpr (complex) {
      hn::LoadInterleaved2(d, row + 2 * i, re, im);
    } else {
      re = hn::LoadU(d, row + i);
      im = hn::Zero(d);
    }
  }
  HWY_INLINE hn::Vec<D> power() const { return hn::MulAdd(re, re, hn::Mul(im, im)); }
};

// One row of each polarisation in, one row of each product out.
template <class T, bool complex, Detection mode>
void detect_rows(const T* in, Index n, T* out) {
  for_each_vector<T>(n, [&](auto d, Index i) HWY_ATTR {
    const auto put = [&](Index row, auto value)
                         HWY_ATTR { hn::StoreU(value, d, out + row * n + i); };
    const Sample<complex, decltype(d)> x(d, in, i);
    if constexpr (mode == Detection::scalar) {
      put(0, x.power());
    } else {
      const Sample<complex, decltype(d)> y(d, in + (complex ? 2 * n : n), i);
      // The conjugate of x, times y.
      [[maybe_unused]] const auto cross_re = hn::MulAdd(x.re, y.re, hn::Mul(x.im, y.im));
      [[maybe_unused]] const auto cross_im = hn::NegMulAdd(x.im, y.re, hn::Mul(x.re, y.im));
      if constexpr (mode == Detection::stokes_i) {
        put(0, hn::Add(x.power(), y.power()));
      } else if constexpr (mode == Detection::stokes) {
        put(0, hn::Add(x.power(), y.power()));
        put(1, hn::Sub(x.power(), y.power()));
        put(2, hn::Add(cross_re, cross_re));
        put(3, hn::Add(cross_im, cross_im));
      } else if constexpr (mode == Detection::coherence) {
        put(0, x.power());
        put(1, y.power());
        put(2, cross_re);
        put(3, cross_im);
      } else {
        hn::StoreInterleaved2(x.power(), y.power(), d, out + 2 * i);
        hn::StoreInterleaved2(cross_re, hn::Neg(cross_im), d, out + 2 * (n + i));
      }
    }
  });
}

template <class T>
auto row_kernel(Detection mode, bool complex) {
  using enum Detection;
  switch (mode) {
    case scalar: return complex ? detect_rows<T, true, scalar> : detect_rows<T, false, scalar>;
    case stokes_i:
      return complex ? detect_rows<T, true, stokes_i> : detect_rows<T, false, stokes_i>;
    case stokes: return detect_rows<T, true, stokes>;
    case coherence: return detect_rows<T, true, coherence>;
    default: return detect_rows<T, true, jones>;
  }
}

template <class T>
void detect_as(const ArrayView& in, const ArrayView& out, Detection mode, Index row) {
  const auto kernel = row_kernel<T>(mode, in.dtype().is_complex());
  const Index nset = in.size() / row / (mode == Detection::scalar ? 1 : 2);
  const Index in_step = in.size() * in.dtype().ncomponent() / nset;
  const Index out_step = out.size() * out.dtype().ncomponent() / nset;
  for (Index set = 0; set < nset; ++set) {
    kernel(pointer_to<T>(in) + set * in_step, row, pointer_to<T>(out) + set * out_step);
  }
}

}  // namespace

void detect_dense(const ArrayView& in, const ArrayView& out, Detection mode, Index row) {
  out.dtype().component_nbit() == 32 ? detect_as<float>(in, out, mode, row)
                                     : detect_as<double>(in, out, mode, row);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(detect_dense);

void DetectStage::run_on_cpu(const ArrayView& in, const ArrayView& out) const {
  Shape order = descending_order(in.strides());
  Index row = in.size();
  if (mode_ != Detection::scalar) {
    constexpr Index short_row = 32;
    if (inner_size(in.shape(), order, pol_axis_) < short_row)
      order = with_slowest(order, pol_axis_);
    row = inner_size(in.shape(), order, pol_axis_);
  }
  Scratch scratch;
  const ArrayView voltages =
      converted(in, out.dtype().with_complex(in.dtype().is_complex()), order, scratch);
  write_densely(out, order, [&](const ArrayView& powers) {
    HWY_DYNAMIC_DISPATCH(detect_dense)(voltages, powers, mode_, row);
  });
}

}  // namespace bifrost::detail
#endif
