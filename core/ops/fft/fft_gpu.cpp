#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/ops/fft/fft_stage.hpp>
#include <bifrost/core/ops/fftshift/roll.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

using Kind = FftwPlan::Kind;

// Real data must be aligned as complex data are.
bool cufft_can_use(const ArrayView& array, const Shape& order) {
  const auto alignment = static_cast<std::uintptr_t>(array.dtype().component_nbit() / 4);
  return is_dense(array, order) && reinterpret_cast<std::uintptr_t>(array.data()) % alignment == 0;
}

// FFTW ignores the imaginary parts that a real signal cannot have, and cuFFT does not promise to.
void clear_unreal_parts(const ArrayView& spectra, int axis, Index length) {
  Shape shape = spectra.shape();
  Shape strides = spectra.strides();
  for (Index& stride : strides) stride *= 2;
  shape[axis] = length % 2 == 0 ? 2 : 1;
  strides[axis] *= length / 2;
  const ArrayView parts(spectra.data(), spectra.dtype().as_real(), shape, strides, Space::cuda);
  fill_zero(parts.restrided(shape, strides, 1));
}

}  // namespace

void FftStage::run_on_gpu(const ArrayView& in, const ArrayView& out) const {
  const Shape& order = form().order;
  const bool to_real = settings_.kind == Kind::complex_to_real;
  Scratch scratch(Space::cuda);
  ArrayView source = in;
  if (in.dtype() != working_type_ || !input_shifts().empty() || to_real ||
      !cufft_can_use(in, order)) {
    source = scratch.array(working_type_, in.shape(), order);
    convert_shifted(in, source, input_shifts(), true, {.scale = settings_.input_scale});
    if (to_real && axes_.size() == 1) clear_unreal_parts(source, axes_[0], settings_.lengths[0]);
  }
  const bool direct = output_shifts().empty() && cufft_can_use(out, order);
  const ArrayView target = direct ? out : scratch.array(out.dtype(), out.shape(), order);

  cuda::FftPlan& plan =
      cuda::fft_plan({.lengths = {settings_.lengths.begin(), settings_.lengths.end()},
                      .count = count_in(in),
                      .double_precision = working_type_.component_nbit() == 64,
                      .real_input = settings_.kind == Kind::real_to_complex,
                      .real_output = to_real,
                      .inverse = settings_.kind == Kind::inverse});
  std::byte* work = scratch.bytes(plan.work_nbyte());
  if (!cuda::Rehearsal::active()) plan.execute(source.data(), target.data(), work, cuda::stream());
  if (!direct) convert_shifted(target, out, output_shifts(), false);
}

}  // namespace bifrost::detail
