#pragma once

#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/reduce/combine.hpp>

namespace bifrost::detail {

struct Fold {
  /// -1 for none.
  int axis = -1;
  Index factor = 1;
  Combine how = Combine::sum;
  double divisor = 1;
};

/// A stage that combines each `factor` neighbours on an axis, taking them in a cache's worth at a
/// time. Where the frames behind one result are too many to have at once, it builds results up in a
/// buffer while it advances.
class FoldStage : public KernelStage {
 public:
  FoldStage(DType dtype, const Fold& fold, std::vector<WholeAxis> whole = {})
      : KernelStage(dtype, std::move(whole)), fold_(fold) {}

  const Fold& fold() const { return fold_; }

  void prepare(const Resources& resources, Index nframe) override;
  Index advance(Range frames, WorkerPool& pool) override;
  Index most_input_frames(Index nframe) const override;
  Index output_nframe(Index nframe) const override;
  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override;
  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override;

 protected:
  /// Input whose every `group` neighbours belong to one entry of `out`.
  struct Piece {
    ArrayView in;
    Index group;
    ArrayView out;
    /// Whether nothing has been put in `out` yet.
    bool first;
    /// Whether the next piece belongs to other entries.
    bool last;
  };

  Form configure(const Form& input) override;

  /// Combines each `group` neighbours of a box of the input, on top of `out` unless `overwrite`.
  virtual void combine(const Box& input, Index group, const ArrayView& out, bool overwrite) const;

  /// The extent of the pieces of such a box.
  Shape piece_extent(const Box& input, Index group) const;
  void for_each_piece(const Box& input, Index group, const ArrayView& out, bool overwrite,
                      FunctionRef<void(const Piece&)> visit) const;

 private:
  void compute(const Box& box, const ArrayView& out) const override;
  Range input_frames(Range frames) const override;

  bool folds_frames() const { return fold_.axis >= 0 && form().shape[fold_.axis] == streamed; }
  void choose_buffering(const Form& input, Form& form);
  void reserve_frames(Index nframe);
  ArrayView buffered_frame(Index frame) const;
  void keep_only_from(Index frame);
  bool build_frame(Index frame, WorkerPool& pool);
  void add_chunk(Range members, const ArrayView& total, bool overwrite, WorkerPool& pool) const;
  void rehearse_buffering(const Box& box, const ArrayView& out) const;

  Fold fold_;
  /// The input as it is cut into pieces.
  Form piece_form_;

  /// The input frames taken at a time while buffering; 0 if not buffering.
  Index chunk_nframe_ = 0;
  /// Into how many parts a chunk is split, when one result has too few tiles for the threads.
  Index nshare_ = 1;
  MemoryBudget budget_;
  std::shared_ptr<void> claim_;
  /// Results from frame `held_.begin` on, then one partial result for each share but the first.
  Array buffer_;
  Index buffer_nframe_ = 0;
  /// For a sum of very many chunks: what has been moved out of the result so far, in 64 bits.
  Array wide_total_;
  std::shared_ptr<void> wide_claim_;
  Range held_;
  std::vector<Gap> held_gaps_;
  bool ended_ = false;
};

}  // namespace bifrost::detail
