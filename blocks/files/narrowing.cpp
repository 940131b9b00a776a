#include <bifrost/blocks/files/narrowing.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <cmath>

namespace bifrost::detail {

Range range_of(DType dtype) {
  const Index count = Index{1} << std::min(dtype.component_nbit(), 62);
  return dtype.is_unsigned() ? Range{0, count} : Range{-count / 2, count / 2};
}

Narrowing::Narrowing(std::optional<double> scale) : scale_(scale) {
  if (scale && (*scale == 0 || !std::isfinite(*scale)))
    fail("the scale is {}, but must be a number other than 0", *scale);
}

void Narrowing::operator()(const ArrayView& in, const ArrayView& out, std::optional<Range> range) {
  if (out.dtype().is_floating()) return convert(in, out, {.scale = scale()});
  const Range room = range.value_or(range_of(out.dtype()));
  if (is_exact() && !in.dtype().is_floating()) {
    const Range own = range_of(in.dtype());
    if (own.begin >= room.begin && own.end <= room.end) return convert(in, out);
  }
  Scratch scratch;
  const ArrayView wide =
      scratch.array(DType("f64").with_complex(in.dtype().is_complex()), in.shape());
  convert(in, wide, {.scale = scale()});
  const auto least = static_cast<double>(room.begin);
  const auto most = static_cast<double>(room.end - 1);
  const auto values = wide.values<double>();
  Index nclipped = 0;
  for (double& value : values) {
    const bool fits = value > least - 0.5 && value < most + 0.5;
    if (is_exact() && !(fits && value == static_cast<double>(static_cast<Index>(value)))) {
      if (value != std::floor(value)) {
        fail(
            "the value {:.9g} is not a whole number, so {} cannot hold it: give a scale (--scale) "
            "to round it",
            value, out.dtype().name());
      }
      fail(
          "the value {} does not fit in the range from {} to {}: store more bits (--nbits), or "
          "give a scale (--scale)",
          value, least, most);
    }
    nclipped += fits ? 0 : 1;
    value = std::clamp(value, least, most);
  }
  count(std::ssize(values), nclipped);
  convert(wide, out);
}

void Narrowing::report(const std::string& file) {
  if (nclipped_ > 0) {
    warn("{}: {:.3g}% of the values were out of range, and were clipped", file,
         100 * static_cast<double>(nclipped_) / static_cast<double>(nvalue_));
  }
  nvalue_ = nclipped_ = 0;
}

}  // namespace bifrost::detail
