#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/ops/plan/chain.hpp>
#include <bifrost/core/ops/plan/memory_source.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>
#include <bifrost/core/ops/spectrum/rewrite.hpp>
#include <limits>
#include <ranges>

namespace bifrost::detail {

void Chain::append(Plan plan, StageOwner* owner) {
  for (auto& stage : plan.stages_) {
    stage->owner = owner;
    stages_.push_back(std::move(stage));
  }
}

void Chain::attach_all(int nthread) {
  Stage* upstream = source_;
  for (const auto& stage : stages_) {
    stage->attach(*upstream, nthread);
    upstream = stage.get();
  }
}

void Chain::prepare(const Settings& settings) {
  const int nthread = source_->form().on_gpu() ? 1 : settings.nthread;
  do {
    attach_all(nthread);
  } while (settings.rewrite &&
           (rewrite_spectrum(stages_, takeovers_) || rewrite_power(stages_, takeovers_)));

  const Form& form = last().form();
  step_nframe_ = form.batch;
  if (form.seekable) {
    const Index grain = form.grain[form.frame_axis()];
    const Index fits = settings.step_nbyte / nbyte_of(form.dtype, form.shape_with(1));
    step_nframe_ = std::max<Index>(1, std::min(step_nframe_, fits));
    if (step_nframe_ > grain) step_nframe_ -= step_nframe_ % grain;
  }
  source_nframe_ = step_nframe_;
  for (const auto& stage : std::views::reverse(stages_)) {
    stage->prepare({nthread, settings.budget}, source_nframe_);
    source_nframe_ = stage->most_input_frames(source_nframe_);
  }
}

void Chain::rehearse(Space output_space) {
  const Form& form = last().form();
  if (!form.on_gpu()) {
    if (on_gpu(output_space) && !uploads_directly()) {
      uploader_.reserve(nbyte_of(form.dtype, form.shape_with(step_nframe_)));
    }
    return;
  }
  // A slice may end the stream within its first step.
  Index nframe = std::numeric_limits<int>::max();
  for (const auto& stage : stages_) {
    nframe = std::min<Index>(stage->output_nframe(nframe), std::numeric_limits<int>::max());
  }
  const Shape extent = form.shape_with(std::min(nframe, step_nframe_));
  if (extent.product() == 0) return;
  const cuda::Rehearsal rehearsal;
  WorkerPool unused(1);
  compute_in_place(Box::whole(extent), stand_in(form, extent), unused);
}

void Chain::compute(const Box& box, const ArrayView& out, WorkerPool& pool) {
  const bool works_on_gpu = last().form().on_gpu();
  const bool ends_on_gpu = on_gpu(out.space());
  if (works_on_gpu ? ends_on_gpu && cuda::gpu_of(out.data()) == current_gpu() : !ends_on_gpu) {
    return compute_in_place(box, out, pool);
  }
  if (!works_on_gpu && !uploads_directly()) {
    return uploader_.upload(out, [&](const ArrayView& host) { compute_in_place(box, host, pool); });
  }
  Scratch scratch(last().form().space);
  queue_copy(last().fetch(box, scratch), out);
}

void Chain::compute_in_place(const Box& box, const ArrayView& out, WorkerPool& pool) const {
  const Stage& stage = last();
  constexpr double small_nbyte = 64 << 10;
  if (stage.form().work * static_cast<double>(out.size()) < small_nbyte) {
    return stage.produce(box, out);
  }
  const Tiling tiling = parallel_tiling(stage.form(), box, out, pool.nthread());
  const auto compute_tile = [&](Index number) {
    const Box tile = tiling[number];
    stage.produce(tile, part_of(out, box, tile));
  };
  // In a strided array of packed elements, two tiles may share a byte.
  if (out.dtype().element_nbit() < 8 && !is_dense(out, descending_order(out.strides()))) {
    for (Index number = 0; number < tiling.size(); ++number) compute_tile(number);
  } else {
    run_tiles(stage.form(), tiling.size(), compute_tile, pool);
  }
}

void Chain::map_gaps(std::vector<Gap>& gaps) const {
  for (const auto& stage : stages_) {
    for (const Gap& gap : std::exchange(gaps, {})) stage->map_gap(gap, gaps);
  }
}

}  // namespace bifrost::detail
