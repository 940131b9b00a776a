#include <bifrost/core/ops/butterworth/sections.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/butterworth/sections_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

// Takes `n` vectors of lines through one section. Each result waits for the last, so only several
// vectors keep the processor busy.
template <Index n, class D>
void run_section(D d, const gpu::Section& s, double* samples, Index step, Index length,
                 double* state, Index state_step) {
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const auto b0 = hn::Set(d, s.b0), b1 = hn::Set(d, s.b1), b2 = hn::Set(d, s.b2);
  const auto a1 = hn::Set(d, s.a1), a2 = hn::Set(d, s.a2);
  hn::Vec<D> first[n], second[n];
  unrolled<n>([&](auto i) HWY_ATTR {
    const auto level = hn::LoadU(d, samples + i * lanes);
    const auto steady = hn::Mul(level, hn::Set(d, (s.b0 + s.b1 + s.b2) / (1 + s.a1 + s.a2)));
    first[i] = state ? hn::LoadU(d, state + i * lanes) : hn::NegMulAdd(b0, level, steady);
    second[i] = state ? hn::LoadU(d, state + state_step + i * lanes)
                      : hn::NegMulAdd(a2, steady, hn::Mul(b2, level));
  });
  for (Index t = 0; t < length; ++t) {
    double* const row = samples + t * step;
    unrolled<n>([&](auto i) HWY_ATTR {
      const auto x = hn::LoadU(d, row + i * lanes);
      const auto y = hn::MulAdd(b0, x, first[i]);
      first[i] = hn::NegMulAdd(a1, y, hn::MulAdd(b1, x, second[i]));
      second[i] = hn::NegMulAdd(a2, y, hn::Mul(b2, x));
      hn::StoreU(y, d, row + i * lanes);
    });
  }
  if (state == nullptr) return;
  unrolled<n>([&](auto i) HWY_ATTR {
    hn::StoreU(first[i], d, state + i * lanes);
    hn::StoreU(second[i], d, state + state_step + i * lanes);
  });
}

// Takes as many groups of `n` vectors as there are from `line` on, and returns the line after.
template <Index n, class D>
Index run_groups(D d, const gpu::SectionArguments& arguments, Index line) {
  const Index width = n * static_cast<Index>(hn::Lanes(d));
  const Index step = arguments.nline;
  const Index length = arguments.length;
  for (; line + width <= step; line += width) {
    double* const first = arguments.lines + line;
    for (Index k = 0; k < arguments.nsection; ++k) {
      double* const state = arguments.state ? arguments.state + 2 * k * step + line : nullptr;
      run_section<n>(d, arguments.sections[k], first, step, length, state, step);
    }
    for (Index k = 0; k < arguments.nsection && arguments.state == nullptr; ++k)
      run_section<n>(d, arguments.sections[k], first + (length - 1) * step, -step, length, nullptr,
                     0);
  }
  return line;
}

}  // namespace

void filter_all_lines(const gpu::SectionArguments& arguments) {
  const Index step = arguments.nline;
  double* const head = arguments.lines + arguments.npad * step;
  double* const tail = arguments.lines + (arguments.length - 1 - arguments.npad) * step;
  for (Index t = 1; t <= arguments.npad; ++t) {
    for (Index i = 0; i < step; ++i) {
      head[i - t * step] = arguments.edge * head[i] + arguments.mirror * head[i + t * step];
      tail[i + t * step] = arguments.edge * tail[i] + arguments.mirror * tail[i - t * step];
    }
  }
  const hn::ScalableTag<double> full;
  const Index line = run_groups<1>(full, arguments, run_groups<4>(full, arguments, 0));
  run_groups<1>(hn::CappedTag<double, 1>(), arguments, line);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(filter_all_lines);

void filter_lines_on_cpu(const gpu::SectionArguments& arguments) {
  HWY_DYNAMIC_DISPATCH(filter_all_lines)(arguments);
}

}  // namespace bifrost::detail
#endif
