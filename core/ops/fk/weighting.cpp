#include <fmt/format.h>

#include <bifrost/core/ops/fft/fft.hpp>
#include <bifrost/core/ops/fk/weighting.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>

namespace bifrost::detail {

void add_full_fft(Plan& plan, const std::vector<int>& axes, bool inverse) {
  const DType dtype = plan.header().dtype.as_floating().as_complex();
  double npoint = 1;
  for (const int axis : axes) npoint *= static_cast<double>(plan.header().axes[axis].length);
  if (inverse) {
    add_map(plan, fmt::format("out = out_type(in) * out_type::Real({:a})", 1 / npoint),
            {.dtype = dtype});
  } else if (dtype != plan.header().dtype) {
    add_map(plan, "out = in", {.dtype = dtype});
  }
  extend(plan, FftOptions{.axes = {axes.begin(), axes.end()}, .inverse = inverse});
}

void add_weighted_inverse(Plan& plan, int row_axis, int column_axis, const std::string& weight,
                          bool keeps_only_real) {
  const Header header = plan.header();
  const DType dtype = header.dtype.as_floating().as_complex();
  const auto in_frame = [&](int axis) { return axis > header.frame_axis() ? axis - 1 : axis; };
  add_map(plan,
          fmt::format("const int row = _[{}], column = _[{}];\n"
                      "out = out_type(in) * out_type::Real(({}) / {}.0)",
                      in_frame(row_axis), in_frame(column_axis), weight,
                      header.axes[row_axis].length * header.axes[column_axis].length),
          {.dtype = dtype});
  extend(plan, FftOptions{.axes = {row_axis, column_axis}, .inverse = true});
  if (keeps_only_real) add_map(plan, "out = in.real", {.dtype = dtype.as_real()});
}

}  // namespace bifrost::detail
