#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>
#include <bifrost/core/ops/reduce/fold_stage.hpp>

namespace bifrost::detail {

Form FoldStage::configure(const Form& input) {
  Form form = KernelStage::configure(input);
  piece_form_ = input;
  piece_form_.footprint += form.element_nbyte();
  for (const WholeAxis& whole : whole_axes())
    piece_form_.grain[whole.axis] = input.shape[whole.axis];
  form.footprint = form.element_nbyte();
  if (fold_.axis < 0) return form;

  form.coarsen(fold_.axis, fold_.factor);
  form.work *= static_cast<double>(fold_.factor);
  if (input.shape[fold_.axis] == streamed) {
    choose_buffering(input, form);
  } else {
    form.shape[fold_.axis] = input.shape[fold_.axis] / fold_.factor;
  }
  return form;
}

void FoldStage::compute(const Box& box, const ArrayView& out) const {
  const int axis = fold_.axis;
  if (chunk_nframe_ > 0) {
    if (cuda::Rehearsal::active()) return rehearse_buffering(box, out);
    const Timed timed(*this);
    return strided_copy(
        buffer_.window(box.with(axis, box.begin[axis] - held_.begin, box.extent[axis])), out);
  }
  Box input = input_box(box);
  if (axis >= 0)
    input = input.with(axis, box.begin[axis] * fold_.factor, box.extent[axis] * fold_.factor);
  combine(input, fold_.factor, out, true);
  if (fold_.divisor != 1) divide(out, fold_.divisor);
}

void FoldStage::combine(const Box& input, Index group, const ArrayView& out, bool overwrite) const {
  for_each_piece(input, group, out, overwrite, [&](const Piece& piece) {
    combine_groups(piece.in, fold_.axis, piece.group, fold_.how, piece.first, piece.out);
  });
}

Shape FoldStage::piece_extent(const Box& input, Index group) const {
  Shape extent = cached_tile(piece_form_, input.extent);
  if (fold_.axis >= 0) {
    Index& length = extent[fold_.axis];
    // Long sums go in runs, so that rounding errors do not build up in single precision.
    // A GPU's kernels see to that themselves.
    const Index longest_run = piece_form_.on_gpu() ? Index{1} << 40 : 2048;
    length = group > longest_run || length < group
                 ? std::min(length, std::max(longest_run, piece_form_.grain[fold_.axis]))
                 : length - length % group;
    if (length > group) length -= length % group;
  }
  return extent;
}

void FoldStage::for_each_piece(const Box& input, Index group, const ArrayView& out, bool overwrite,
                               FunctionRef<void(const Piece&)> visit) const {
  const int axis = fold_.axis;
  Shape extent = piece_extent(input, group);
  const Index members = axis < 0 ? 1 : std::min(group, extent[axis]);
  if (members < group) extent[axis] = group;
  const Tiling tiling(input, extent, piece_form_.cut_distance);
  for (Index number = 0; number < tiling.size(); ++number) {
    const Box tile = tiling[number];
    Box results = tile;
    for (int i = 0; i < out.rank(); ++i) results.begin[i] -= input.begin[i];
    for (const WholeAxis& whole : whole_axes()) results.extent[whole.axis] = whole.length;
    if (axis >= 0)
      results = results.with(axis, results.begin[axis] / group, tile.extent[axis] / group);
    const ArrayView window = out.window(results);
    for (Index done = 0; done < group; done += members) {
      const Index count = std::min(members, group - done);
      Scratch scratch(form().space);
      const ArrayView in = upstream().fetch(
          members == group ? tile : tile.with(axis, tile.begin[axis] + done, count), scratch);
      const Timed timed(*this);
      visit({in, count, window, overwrite && done == 0, done + count == group});
    }
  }
}

void FoldStage::map_gap(const Gap& gap, std::vector<Gap>& gaps) const {
  KernelStage::map_gap(gap, gaps);
  const int axis = fold_.axis;
  if (axis < 0) return;
  const Gap spread = gaps.back();
  gaps.pop_back();
  const Index factor = fold_.factor;
  const Index end = folds_frames() ? spread.box.end(axis)
                                   : std::min(spread.box.end(axis), form().shape[axis] * factor);
  for (Index begin = spread.box.begin[axis]; begin < end;) {
    const Index nwhole = begin % factor == 0 ? (end - begin) / factor : 0;
    const Index members = nwhole > 0 ? factor : std::min(end - begin, factor - begin % factor);
    const Index count = std::max<Index>(nwhole, 1);
    gaps.push_back({spread.box.with(axis, begin / factor, count),
                    spread.missing * (static_cast<double>(members) / static_cast<double>(factor))});
    begin += members * count;
  }
}

Range FoldStage::input_frames(Range frames) const {
  return folds_frames() ? Range{frames.begin * fold_.factor, frames.end * fold_.factor} : frames;
}

Index FoldStage::output_nframe(Index nframe) const {
  return folds_frames() ? nframe / fold_.factor : nframe;
}

Index FoldStage::most_input_frames(Index nframe) const {
  return chunk_nframe_ > 0 ? chunk_nframe_ : input_frames({0, nframe}).size();
}

}  // namespace bifrost::detail
