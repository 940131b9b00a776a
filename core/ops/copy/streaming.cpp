#include <algorithm>
#include <bifrost/core/ops/copy/streaming.hpp>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/copy/streaming.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

HWY_INLINE void stream_row(const std::uint8_t* from, std::uint8_t* to, Index nbyte) {
  constexpr Index line = 64;
  const hn::CappedTag<std::uint8_t, line> d;
  const auto nlane = static_cast<Index>(hn::Lanes(d));
  const auto to_next_line = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(to) % line);
  Index done = nlane == 1 ? nbyte : std::min(nbyte, to_next_line);
  if (done > 0) std::memcpy(to, from, done);
  for (; done + line <= nbyte; done += line) {
    for (Index i = 0; i < line; i += nlane)
      hn::Stream(hn::LoadU(d, from + done + i), d, to + done + i);
  }
  if (done < nbyte) std::memcpy(to + done, from + done, nbyte - done);
}

void stream_lines(const std::byte* from, Index from_stride, std::byte* to, Index to_stride,
                  Index nrow, Index nbyte) {
  for (; nrow > 0; --nrow, from += from_stride, to += to_stride)
    stream_row(reinterpret_cast<const std::uint8_t*>(from), reinterpret_cast<std::uint8_t*>(to),
               nbyte);
}

}  // namespace
}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <hwy/cache_control.h>

namespace bifrost::detail {

HWY_EXPORT(stream_lines);

void stream_rows(const std::byte* from, Index from_stride, std::byte* to, Index to_stride,
                 Index nrow, Index nbyte) {
  HWY_DYNAMIC_DISPATCH(stream_lines)(from, from_stride, to, to_stride, nrow, nbyte);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace bifrost::detail
#endif
