// Included once for each Highway target.
#if defined(BIFROST_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef BIFROST_LANES_INL
#undef BIFROST_LANES_INL
#else
#define BIFROST_LANES_INL
#endif

#include <hwy/highway.h>

#include <bifrost/core/array/shape.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `body` with each of 0 to n - 1 as a constant.
template <Index n, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (n > 0) {
    unrolled<n - 1>(body);
    body(std::integral_constant<Index, n - 1>());
  }
}

/// Calls `body(tag, i)` over `n` elements: with full vectors, then one lane at a time.
template <class T, class Body>
HWY_INLINE void for_each_vector(Index n, const Body& body) {
  const hn::ScalableTag<T> full;
  const auto lanes = static_cast<Index>(hn::Lanes(full));
  Index i = 0;
  for (; i + lanes <= n; i += lanes) body(full, i);
  for (; i < n; ++i) body(hn::CappedTag<T, 1>(), i);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
