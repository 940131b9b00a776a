#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>

namespace bifrost::detail {
namespace {

class FunctionStage final : public KernelStage {
 public:
  FunctionStage(DType dtype, std::vector<WholeAxis> whole, Kernel kernel)
      : KernelStage(dtype, std::move(whole)), kernel_(std::move(kernel)) {}

 private:
  void run(const ArrayView& in, const ArrayView& out, const Box& where) const override {
    kernel_(in, out, where);
  }

  Kernel kernel_;
};

}  // namespace

Form KernelStage::configure(const Form& input) {
  Form form = input;
  form.dtype = dtype_;
  double inputs_per_output = 1;
  for (const WholeAxis& whole : whole_) {
    inputs_per_output *=
        static_cast<double>(input.shape[whole.axis]) / static_cast<double>(whole.length);
    form.shape[whole.axis] = form.grain[whole.axis] = whole.length;
  }
  form.footprint = input.footprint * inputs_per_output + form.element_nbyte();
  form.work = input.work * inputs_per_output + form.element_nbyte();
  return form;
}

Box KernelStage::input_box(Box box) const {
  for (const WholeAxis& whole : whole_)
    box.extent[whole.axis] = upstream().form().shape[whole.axis];
  return box;
}

void KernelStage::compute(const Box& box, const ArrayView& out) const {
  Scratch scratch(form().space);
  const ArrayView in = upstream().fetch(input_box(box), scratch);
  on_own_account([&] { run(in, out, box); });
}

void KernelStage::produce(const Box& box, const ArrayView& out) const {
  Box covering = box;
  for (const WholeAxis& whole : whole_) {
    covering.begin[whole.axis] = 0;
    covering.extent[whole.axis] = whole.length;
  }
  if (covering.extent == box.extent) return compute(box, out);
  Scratch scratch(form().space);
  const ArrayView all = scratch.array(dtype_, covering.extent, form().order);
  compute(covering, all);
  strided_copy(part_of(all, covering, box), out);
}

void KernelStage::map_gap(const Gap& gap, std::vector<Gap>& gaps) const {
  Gap spread = gap;
  for (const WholeAxis& whole : whole_) {
    if (!whole.mixes) continue;
    spread.missing *= static_cast<double>(gap.box.extent[whole.axis]) /
                      static_cast<double>(upstream().form().shape[whole.axis]);
    spread.box = spread.box.with(whole.axis, 0, whole.length);
  }
  gaps.push_back(spread);
}

std::unique_ptr<Stage> strided_kernel(DType dtype, std::vector<WholeAxis> whole, Kernel kernel) {
  return std::make_unique<FunctionStage>(dtype, std::move(whole), std::move(kernel));
}

std::unique_ptr<Stage> contiguous_kernel(DType dtype, std::vector<WholeAxis> whole, Kernel kernel) {
  return strided_kernel(
      dtype, std::move(whole),
      [kernel = std::move(kernel)](const ArrayView& in, const ArrayView& out, const Box& where) {
        Scratch scratch(in.space());
        const Shape order = natural_order(in.rank());
        const ArrayView dense_in = densified(in, order, scratch).read_only();
        write_densely(out, order, [&](const ArrayView& dense) { kernel(dense_in, dense, where); });
      });
}

Kernel on_host(Kernel kernel) {
  return [kernel = std::move(kernel)](const ArrayView& in, const ArrayView& out, const Box& where) {
    if (!on_gpu(in.space())) {
      return kernel(in.relabelled(Space::system), out.relabelled(Space::system), where);
    }
    if (cuda::Rehearsal::active()) return;
    Scratch scratch;
    const ArrayView host_in = scratch.array(in.dtype(), in.shape());
    const ArrayView host_out = scratch.array(out.dtype(), out.shape());
    strided_copy(in, host_in);
    kernel(host_in.read_only(), host_out, where);
    strided_copy(host_out, out);
  };
}

}  // namespace bifrost::detail
