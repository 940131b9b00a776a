#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>
#include <bifrost/core/ops/reduce/fold_stage.hpp>

// The part of FoldStage that carries sums over frames from one gulp to the next.
namespace bifrost::detail {
namespace {

// From a seekable source a sum may take this many gulps in one step, which saves the buffer.
constexpr Index seekable_reach = 16;
// More additions than this in single precision would make the result depend on the gulp.
constexpr Index most_narrow_chunks = 256;

// Into how many useful tiles one frame can be cut.
Index tiles_per_frame(const Form& form) {
  Index cells = 1;
  for (int axis = 0; axis < form.shape.rank(); ++axis) {
    if (form.shape[axis] != streamed) cells *= divide_up(form.shape[axis], form.grain[axis]);
  }
  constexpr Index least_tile_nbyte = 256;
  return std::clamp<Index>(nbyte_of(form.dtype, form.shape_with(1)) / least_tile_nbyte, 1, cells);
}

}  // namespace

void FoldStage::choose_buffering(const Form& input, Form& form) {
  const Index wanted_nframe =
      nthread() == 1 ? 1 : divide_up(Index{2} * nthread(), tiles_per_frame(form));
  const Index reach = input.seekable ? seekable_reach * input.batch : input.batch;
  const Index least_nframe = input.seekable ? wanted_nframe : 1;
  chunk_nframe_ = 0;
  if (reach / fold_.factor >= least_nframe) {
    form.batch = std::max(form.batch, least_nframe);
    return;
  }
  chunk_nframe_ = std::min(reach, fold_.factor);
  nshare_ = std::min(wanted_nframe, chunk_nframe_);
  form.batch = 1;
  form.seekable = false;
}

void FoldStage::prepare(const Resources& resources, Index nframe) {
  budget_ = resources.budget;
  if (chunk_nframe_ == 0) return;
  reserve_frames(nframe);
  if (fold_.how == Combine::sum && fold_.factor / chunk_nframe_ > most_narrow_chunks) {
    const DType wide = form().dtype.with_nbit(64);
    wide_claim_ = budget_.claim(nbyte_of(wide, form().shape_with(1)), "a running sum");
    wide_total_ = Array(wide, form().shape_with(1), form().on_gpu() ? Space::cuda : Space::system);
  }
}

void FoldStage::reserve_frames(Index nframe) {
  if (nframe <= buffer_nframe_) return;
  const Shape shape = form().shape_with(nframe + nshare_ - 1);
  claim_ = budget_.claim(nbyte_of(form().dtype, shape), "a running sum");
  const Array larger(form().dtype, shape, form().on_gpu() ? Space::cuda : Space::system);
  if (held_.size() > 0) {
    strided_copy(buffer_.slice(fold_.axis, 0, held_.size()),
                 larger.slice(fold_.axis, 0, held_.size()));
  }
  buffer_ = larger;
  buffer_nframe_ = nframe;
}

ArrayView FoldStage::buffered_frame(Index frame) const {
  return buffer_.slice(fold_.axis, frame - held_.begin, frame - held_.begin + 1);
}

void FoldStage::keep_only_from(Index frame) {
  const Index dropped = frame - held_.begin;
  if (dropped == 0) return;
  for (Index kept = frame; kept < held_.end; ++kept) {
    strided_copy(buffered_frame(kept), buffered_frame(kept - dropped));
  }
  held_ = {frame, std::max(frame, held_.end)};
  std::erase_if(held_gaps_, [&](const Gap& gap) { return gap.box.end(fold_.axis) <= frame; });
}

void FoldStage::add_chunk(Range members, const ArrayView& total, bool overwrite,
                          WorkerPool& pool) const {
  const int axis = fold_.axis;
  const Index share = divide_up(members.size(), nshare_);
  const Index nshare = divide_up(members.size(), share);
  const Box whole = Box::whole(total.shape());
  const auto sum_of_share = [&](Index which) {
    return which == 0 ? total : buffered_frame(held_.begin + buffer_nframe_ + which - 1);
  };
  Form chunk_form = form();
  chunk_form.work *= static_cast<double>(share) / static_cast<double>(fold_.factor);
  const Tiling tiling = parallel_tiling(chunk_form, whole, total, pool.nthread());
  const auto add_tile = [&](Index task) {
    const Index which = task / tiling.size();
    const Box tile = tiling[task % tiling.size()];
    const Index begin = members.begin + which * share;
    const Index count = std::min(share, members.end - begin);
    combine(input_box(tile).with(axis, begin, count), count, sum_of_share(which).window(tile),
            overwrite || which > 0);
  };
  run_tiles(form(), nshare * tiling.size(), add_tile, pool);
  for (Index which = 1; which < nshare; ++which) {
    combine_groups(sum_of_share(which), axis, 1, fold_.how, false, total);
  }
}

void FoldStage::rehearse_buffering(const Box& box, const ArrayView& out) const {
  const ArrayView total = buffered_frame(held_.begin);
  combine(input_box(Box::whole(total.shape())).with(fold_.axis, 0, chunk_nframe_), chunk_nframe_,
          total, true);
  if (wide_total_.data() != nullptr) {
    combine_groups(total, fold_.axis, 1, Combine::sum, true, wide_total_);
    convert(wide_total_, total);
  }
  if (fold_.divisor != 1) divide(total, fold_.divisor);
  strided_copy(buffer_.restrided(box.extent, buffer_.strides()), out);
}

bool FoldStage::build_frame(Index frame, WorkerPool& pool) {
  const ArrayView total = buffered_frame(frame);
  const Range all = input_frames({frame, frame + 1});
  const bool widens = wide_total_.data() != nullptr;
  for (Index begin = all.begin, number = 0; begin < all.end; ++number) {
    // Chunks end where the source's gulps do, so that none needs two of them.
    const Index gulp = upstream().form().batch;
    const Index limit = begin + chunk_nframe_;
    const Index aligned = limit - limit % gulp;
    const Range members{begin, std::min(all.end, aligned > begin ? aligned : limit)};
    if (upstream().advance(members, pool) < members.end) return false;
    std::vector<Gap> before;
    upstream().collect_gaps(members, before);
    std::vector<Gap> after;
    for (const Gap& gap : before) map_gap(gap, after);
    for (const Gap& gap : after) append_gap(held_gaps_, gap, fold_.axis, {frame, frame + 1});
    add_chunk(members, total, (widens ? number % most_narrow_chunks : number) == 0, pool);
    begin = members.end;
    if (widens && ((number + 1) % most_narrow_chunks == 0 || begin == all.end)) {
      combine_groups(total, fold_.axis, 1, Combine::sum, number < most_narrow_chunks, wide_total_);
    }
  }
  if (widens) convert(wide_total_, total);
  if (fold_.divisor != 1) divide(total, fold_.divisor);
  return true;
}

Index FoldStage::advance(Range frames, WorkerPool& pool) {
  if (chunk_nframe_ == 0) return Stage::advance(frames, pool);
  keep_only_from(frames.begin);
  reserve_frames(frames.size());
  while (!ended_ && held_.end < frames.end) {
    ended_ = !build_frame(held_.end, pool);
    if (!ended_) ++held_.end;
  }
  return std::min(held_.end, frames.end);
}

void FoldStage::collect_gaps(Range frames, std::vector<Gap>& gaps) const {
  if (chunk_nframe_ == 0) return Stage::collect_gaps(frames, gaps);
  for (const Gap& gap : held_gaps_) append_gap(gaps, gap, fold_.axis, frames);
}

}  // namespace bifrost::detail
