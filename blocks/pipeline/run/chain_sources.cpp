#include <bifrost/blocks/pipeline/run/chain_sources.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <ranges>

namespace bifrost::detail {
namespace {

// Enough that threads rarely wait for each other, and little enough to stop promptly.
constexpr Index fused_read_nbyte = 64 << 20;
constexpr Index least_read_nbyte = 4096;

Form ring_form(const Input& input) {
  const Header& header = input.header();
  Form form = Form::of_memory(header.dtype, header.shape(), input.space());
  form.batch = header.gulp_nframe;
  return form;
}

class RingStage final : public MemorySource {
 public:
  RingStage(Input& input, Node& reader) : MemorySource(ring_form(input)), input_(input) {
    owner = &reader.work;
  }

  Index advance(Range frames, WorkerPool& /*pool*/) override {
    gulp_ = &input_.acquire(frames.begin, frames.size());

    show(gulp_->data(), frames.begin);
    const Index end = frames.begin + gulp_->nframe();
    if (end > std::max(counted_to_, frames.begin)) {
      input_.count(end - std::exchange(counted_to_, end));
    }
    return end;
  }

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    for (const Gap& gap : gulp_->gaps()) append_gap(gaps, gap, form().frame_axis(), frames);
  }

 private:
  Input& input_;

  const ReadGulp* gulp_ = nullptr;
  Index counted_to_ = 0;
};

Form recording_form(const Recording& recording, Index gulp_nframe) {
  const Header& header = recording.header();
  Form form = Form::of_memory(header.dtype, header.shape());
  form.order = recording.storage_order();
  check_permutation(form.order, form.shape.rank());
  form.seekable = gulp_nframe == 0;
  form.batch = form.seekable
                   ? std::max<Index>(1, fused_read_nbyte / nbyte_of(header.dtype, header.shape(1)))
                   : gulp_nframe;
  form.cut_distance = dense_strides(header.shape(2), form.order);
  // Part of a short run costs as much to read as all of it.
  Index run_nbit = header.dtype.element_nbit();
  for (const Index entry : std::views::reverse(form.order)) {
    const int axis = static_cast<int>(entry);
    run_nbit *= form.shape[axis];
    if (run_nbit < 0 || run_nbit >= 8 * least_read_nbyte) break;
    form.grain[axis] = form.shape[axis];
  }
  return form;
}

class RecordingStage final : public Stage {
 public:
  RecordingStage(std::unique_ptr<Recording> recording, Node& source, Index gulp_nframe)
      : Stage(recording_form(*recording, gulp_nframe)),
        recording_(std::move(recording)),
        source_(source) {
    owner = &source.work;
    source.counters.frames_expected.add(recording_->nframe());
  }

  void produce(const Box& box, const ArrayView& out) const override {
    on_own_account([&] {
      write_densely(out, form().order,
                    [&](const ArrayView& dense) { recording_->read(box, dense); });
    });
  }

  Index advance(Range frames, WorkerPool& /*pool*/) override {
    // After a stop the recording ends with what has been begun.
    const bool stopping = source_.graph->stop.stop_requested();
    if (!stopping && frames.end > recording_->nframe()) await_growth(frames.end);
    const Index end = std::min(frames.end, stopping ? read_to_ : recording_->nframe());
    if (end <= frames.begin) return end;
    const Header& header = recording_->header();
    if (frames.begin >= read_to_) source_.changes.apply(header, frames.begin);
    on_own_account([&] { recording_->will_read({frames.begin, end}); });
    if (end > read_to_)
      source_.counters.count_input(end - std::exchange(read_to_, end),
                                   header.frame_nbit() * header.nringlet());
    return end;
  }

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    recording_->collect_gaps(frames, gaps);
  }

 private:
  void await_growth(Index end) {
    const Index before = recording_->nframe();
    on_own_account([&] { recording_->await_frames(end, source_.graph->stop.get_token()); });
    source_.counters.frames_expected.add(recording_->nframe() - before);
  }

  std::unique_ptr<Recording> recording_;
  Node& source_;
  Index read_to_ = 0;
};

}  // namespace

std::unique_ptr<Stage> ring_stage(Input& input, Node& reader) {
  return std::make_unique<RingStage>(input, reader);
}

std::unique_ptr<Stage> recording_stage(std::unique_ptr<Recording> recording, Node& source,
                                       Index gulp_nframe) {
  if (gulp_nframe == 0) gulp_nframe = recording->window_nframe();
  return std::make_unique<RecordingStage>(std::move(recording), source, gulp_nframe);
}

}  // namespace bifrost::detail
