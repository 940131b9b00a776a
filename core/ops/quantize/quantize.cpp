#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/quantize/live.hpp>
#include <bifrost/core/ops/quantize/quantize.hpp>
#include <cmath>

namespace bifrost {

namespace {

template <class GetScale>
void add_quantize(Plan& plan, const QuantizeOptions& options, GetScale scale) {
  Header& header = plan.header();
  if (options.dtype.is_complex() && !header.dtype.is_complex()) {
    detail::fail("the input is {}, which is real, but {} is complex", header.dtype.name(),
                 options.dtype.name());
  }
  detail::check_quantize_scale(options.scale);
  header.dtype = options.dtype.with_complex(header.dtype.is_complex());
  plan.add_stage(detail::strided_kernel(
      header.dtype, {}, [scale](const ArrayView& in, const ArrayView& out, const Box&) {
        detail::convert(in, out, {.scale = scale(), .symmetric = true});
      }));
}

}  // namespace

void detail::check_quantize_scale(double scale) {
  if (!std::isfinite(scale)) fail("the scale is {}, but must be finite", scale);
}

void detail::extend_live(Plan& plan, const QuantizeOptions& options) {
  add_quantize(plan, options, [&options] { return options.scale; });
}

void extend(Plan& plan, const QuantizeOptions& options) {
  add_quantize(plan, options, [scale = options.scale] { return scale; });
}

void quantize(const ArrayView& in, const ArrayView& out, const QuantizeOptions& options) {
  prepare(in, QuantizeOptions{out.dtype(), options.scale})(in, out);
}

}  // namespace bifrost
