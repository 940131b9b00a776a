#include <bifrost/blocks/pipeline/run/change_stages.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/ops/plan/stage.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>

namespace bifrost::detail {
namespace {

class PassingStage : public Stage {
 public:
  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    return upstream().fetch(box, scratch);
  }
  void produce(const Box& box, const ArrayView& out) const override {
    upstream().produce(box, out);
  }
  bool rearranges() const final { return true; }
  std::optional<int> carried_axis(int axis) const final { return axis; }

  struct Progress {
    Index begin = 0;
    /// Where the frames begin of which no earlier step can have taken a part.
    Index fresh = 0;
    Index end = 0;

    bool operator==(const Progress&) const = default;
  };
  const Progress& progress() const { return progress_; }

 protected:
  Index advance_upstream(Range frames, WorkerPool& pool) {
    const Index end = Stage::advance(frames, pool);
    progress_ = {frames.begin, std::max({frames.begin, progress_.fresh, progress_.end}), end};
    return end;
  }

 private:
  Progress progress_;
};

/// Before the block: applies changes at a step that shares no frame with the last.
class ChangeStage final : public PassingStage {
 public:
  ChangeStage(Changes& changes, Header header) : changes_(changes), header_(std::move(header)) {}

  bool is_waiting() const { return changes_.is_waiting(); }
  void apply() { changes_.apply(header_, progress().fresh); }

  Index advance(Range frames, WorkerPool& pool) override {
    const Index end = advance_upstream(frames, pool);
    if (progress().fresh == frames.begin && end > frames.begin) apply();
    return end;
  }

 private:
  Changes& changes_;
  Header header_;
};

/// After the block, for steps that do share frames: it works those out with the old values and
/// holds them, so that the new ones can apply to the rest.
class HoldingStage final : public PassingStage {
 public:
  explicit HoldingStage(ChangeStage& front) : front_(front) {}

  Index advance(Range frames, WorkerPool& pool) override {
    const Index end = advance_upstream(frames, pool);
    if (held_end_ > 0 && frames.begin >= held_end_) {
      held_ = {};
      held_end_ = 0;
    }
    const Index fresh = progress().fresh;
    // A block that changes the rate is left to the stage before it.
    if (!front_.is_waiting() || fresh == frames.begin || fresh >= end ||
        progress() != front_.progress())
      return end;
    const Box shared = Box::whole(form().shape_with(1))
                           .with(form().frame_axis(), frames.begin, fresh - frames.begin);
    const Array kept(form().dtype, shared.extent, form().on_gpu() ? Space::cuda : Space::system);
    const Tiling tiles = parallel_tiling(form(), shared, kept, pool.nthread());
    run_tiles(
        form(), tiles.size(), [&](Index i) { produce(tiles[i], part_of(kept, shared, tiles[i])); },
        pool);
    held_ = kept;
    held_box_ = shared;
    held_end_ = fresh;
    front_.apply();
    return end;
  }

  ArrayView fetch(const Box& box, Scratch& scratch) const override {
    if (nheld_in(box) == 0) return upstream().fetch(box, scratch);
    const ArrayView out = scratch.array(form().dtype, box.extent, form().order);
    produce(box, out);
    return out;
  }

  void produce(const Box& box, const ArrayView& out) const override {
    const Index nheld = nheld_in(box);
    if (nheld == 0) return upstream().produce(box, out);
    const int axis = form().frame_axis();
    const Box old = box.with(axis, box.begin[axis], nheld);
    strided_copy(part_of(held_, held_box_, old), part_of(out, box, old));
    const Box rest = box.with(axis, old.end(axis), box.extent[axis] - nheld);
    if (rest.extent[axis] > 0) upstream().produce(rest, part_of(out, box, rest));
  }

 private:
  Index nheld_in(const Box& box) const {
    if (held_end_ == 0) return 0;
    const int axis = form().frame_axis();
    return std::clamp<Index>(held_end_ - box.begin[axis], 0, box.extent[axis]);
  }

  ChangeStage& front_;
  Array held_;
  Box held_box_;
  /// 0 while nothing is held.
  Index held_end_ = 0;
};

}  // namespace

void plan_with_changes(OperationBlock& block, Changes& changes, Plan& plan) {
  if (!changes.is_possible()) return block.on_sequence(plan);
  auto front = std::make_unique<ChangeStage>(changes, plan.header());
  auto back = std::make_unique<HoldingStage>(*front);
  plan.add_stage(std::move(front));
  block.on_sequence(plan);
  plan.add_stage(std::move(back));
}

}  // namespace bifrost::detail
