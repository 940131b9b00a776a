#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/fft/fft_stage.hpp>
#include <bifrost/core/ops/fftshift/roll.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

using Kind = FftwPlan::Kind;

// Short transforms go to FFTW in batches of about this many bytes.
constexpr Index batch_nbyte = 8 << 10;

// Strides for transforms that are each dense, and `distance` elements apart.
Shape batch_strides(const Shape& shape, const Shape& order, int ntransformed, Index distance) {
  Shape strides = shape;
  Index stride = 1;
  for (int i = 1; i <= shape.rank(); ++i) {
    const int axis = static_cast<int>(order[shape.rank() - i]);
    strides[axis] = stride;
    stride = i == ntransformed ? distance : stride * shape[axis];
  }
  return strides;
}

bool fftw_can_use(const ArrayView& array, const Shape& strides) {
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.shape()[axis] > 1 && array.strides()[axis] != strides[axis]) return false;
  }
  return reinterpret_cast<std::uintptr_t>(array.data()) % FftwPlan::alignment == 0;
}

}  // namespace

FftStage::FftStage(FftSettings settings)
    : KernelStage(settings.output_type, settings.axes),
      settings_(std::move(settings)),
      working_type_(settings_.output_type.with_complex(settings_.kind != Kind::real_to_complex)) {
  for (const WholeAxis& whole : settings_.axes) axes_.push_back(whole.axis);
}

Form FftStage::configure(const Form& input) {
  Form form = KernelStage::configure(input);
  for (const int axis : axes_) form.order = with_fastest(form.order, axis);
  form.footprint += 2 * form.element_nbyte();
  form.work += 4 * form.element_nbyte();
  return form;
}

void FftStage::prepare(const Resources& /*resources*/, Index /*nframe*/) {
  if (form().on_gpu()) return;
  const auto padded_nbyte = [&](DType dtype, const Shape& shape) {
    Shape lengths;
    for (const int axis : axes_) lengths.push_back(shape[axis]);
    return round_up(nbyte_of(dtype, lengths), FftwPlan::alignment);
  };
  FftwPlan::Problem problem{.kind = settings_.kind,
                            .double_precision = working_type_.component_nbit() == 64,
                            .lengths = settings_.lengths,
                            .in_nbyte = padded_nbyte(working_type_, upstream().form().shape),
                            .out_nbyte = padded_nbyte(form().dtype, form().shape)};
  single_plan_ = FftwPlan(problem);
  problem.count = std::max<Index>(1, batch_nbyte / problem.in_nbyte);
  batch_plan_ = problem.count > 1 ? FftwPlan(problem) : single_plan_;
  batch_problem_ = problem;
}

void FftStage::run_on_cpu(const ArrayView& in, const ArrayView& out) const {
  const FftwPlan::Problem& batch = batch_problem_;
  const Index count = count_in(in);
  const auto strides_for = [&](DType dtype, const Shape& shape, Index nbyte) {
    return batch_strides(shape, form().order, static_cast<int>(axes_.size()),
                         nbyte * 8 / dtype.element_nbit());
  };
  Scratch scratch;

  ArrayView source = in;
  const Shape in_strides = strides_for(working_type_, in.shape(), batch.in_nbyte);
  if (in.dtype() != working_type_ || !input_shifts().empty() ||
      settings_.kind == Kind::complex_to_real || !fftw_can_use(in, in_strides)) {
    source = {scratch.bytes(count * batch.in_nbyte), working_type_, in.shape(), in_strides};
    convert_shifted(in, source, input_shifts(), true, {.scale = settings_.input_scale});
  }
  ArrayView target = out;
  const Shape out_strides = strides_for(out.dtype(), out.shape(), batch.out_nbyte);
  if (!output_shifts().empty() || !fftw_can_use(out, out_strides)) {
    target = {scratch.bytes(count * batch.out_nbyte), out.dtype(), out.shape(), out_strides};
  }

  for (Index done = 0; done < count;) {
    const bool full = count - done >= batch.count;
    (full ? batch_plan_ : single_plan_)
        .execute(source.data() + done * batch.in_nbyte, target.data() + done * batch.out_nbyte);
    done += full ? batch.count : 1;
  }
  if (target.data() != out.data()) {
    convert_shifted(target, out, output_shifts(), false);
  }
}

}  // namespace bifrost::detail
