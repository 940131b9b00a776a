#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/quantize/quantize.hpp>
#include <cmath>

namespace bifrost {

void extend(Plan& plan, const QuantizeOptions& options) {
  Header& header = plan.header();
  if (options.dtype.is_complex() && !header.dtype.is_complex()) {
    detail::fail("the input is {}, which is real, but {} is complex", header.dtype.name(),
                 options.dtype.name());
  }
  if (!std::isfinite(options.scale))
    detail::fail("the scale is {}, but must be finite", options.scale);
  header.dtype = options.dtype.with_complex(header.dtype.is_complex());
  plan.add_stage(
      detail::conversion_stage(header.dtype, {.scale = options.scale, .symmetric = true}));
}

void quantize(const ArrayView& in, const ArrayView& out, const QuantizeOptions& options) {
  prepare(in, QuantizeOptions{out.dtype(), options.scale})(in, out);
}

}  // namespace bifrost
