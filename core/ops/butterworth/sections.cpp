#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/nest.cuh>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/butterworth/sections.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <numbers>

namespace bifrost::detail {
namespace {

using Root = std::complex<double>;

// The bilinear transform, for frequencies that have been warped with a tangent.
Root to_digital(Root analogue) { return (1.0 + analogue) / (1.0 - analogue); }

// The roots of each pair are real or conjugate. The gain is 1 at `passed`, on the unit circle.
gpu::Section section_with(std::array<Root, 2> zeros, std::array<Root, 2> poles, Root passed) {
  const double gain = std::abs((passed - poles[0]) * (passed - poles[1]) /
                               ((passed - zeros[0]) * (passed - zeros[1])));
  return {gain, -gain * (zeros[0] + zeros[1]).real(), gain * (zeros[0] * zeros[1]).real(),
          -(poles[0] + poles[1]).real(), (poles[0] * poles[1]).real()};
}

}  // namespace

Sections design_butterworth(std::string_view type, int order, const std::vector<double>& corners) {
  constexpr double pi = std::numbers::pi;
  const double low = std::tan(pi * corners.front());
  const double high = std::tan(pi * corners.back());
  const Root centre = to_digital({0, std::sqrt(low * high)});
  Sections sections;
  // The prototype's poles in the upper half plane, the least resonant first. Their conjugates are
  // their reciprocals, so a filter and its opposite have the same poles.
  for (int k = (order - 1) / 2; k >= 0; --k) {
    const bool is_real = 2 * k + 1 == order;
    const Root prototype =
        is_real ? -1.0 : std::polar(1.0, pi / 2 + pi * (2 * k + 1) / (2 * order));
    if (corners.size() == 1) {
      const Root pole = to_digital(low * prototype);
      const Root zero = type == "lowpass" ? -1 : 1;
      sections.push_back(
          section_with({zero, is_real ? 0 : zero}, {pole, is_real ? 0 : std::conj(pole)}, -zero));
      continue;
    }
    const Root half = prototype * (high - low) / 2.0;
    const Root spread = std::sqrt(half * half - low * high);
    const Root one = to_digital(half + spread);
    const Root other = to_digital(half - spread);
    const auto add = [&](Root first, Root second) {
      sections.push_back(type == "bandpass"
                             ? section_with({1.0, -1.0}, {first, second}, centre)
                             : section_with({centre, std::conj(centre)}, {first, second}, 1));
    };
    add(one, is_real ? other : std::conj(one));
    if (!is_real) add(other, std::conj(other));
  }
  return sections;
}

void filter_lines(const ArrayView& in, const ArrayView& out, int axis, const Sections& sections,
                  gpu::SectionArguments how) {
  if (in.size() == 0) return;
  Shape shape = in.shape();
  how.length = shape[axis] += 2 * how.npad;
  const DType wide = DType("f64").with_complex(in.dtype().is_complex());
  Scratch scratch(in.space());
  const ArrayView lines = scratch.array(wide, shape, with_slowest(natural_order(in.rank()), axis));
  const ArrayView middle = lines.slice(axis, how.npad, how.length - how.npad);
  how.lines = reinterpret_cast<double*>(lines.data());
  how.nline = lines.size() * wide.ncomponent() / how.length;
  how.nsection = std::ssize(sections);
  std::ranges::copy(sections, std::begin(how.sections));
  convert(in, middle);
  if (on_gpu(in.space())) {
    cuda::Program("core/ops/butterworth/sections.cu", {{"NSECTION", how.nsection}})
        .launch("filter_sections",
                {divide_up(Index{how.nline}, Index{gpu::block_nthread}), gpu::block_nthread}, &how);
  } else {
    filter_lines_on_cpu(how);
  }
  convert(middle, out);
}

}  // namespace bifrost::detail
