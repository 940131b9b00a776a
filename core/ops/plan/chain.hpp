#pragma once

#include <bifrost/core/ops/plan/plan.hpp>
#include <bifrost/core/ops/plan/stage.hpp>
#include <bifrost/core/ops/plan/uploader.hpp>

namespace bifrost::detail {

/// Stages behind a source, run tile by tile with nothing between them.
class Chain {
 public:
  explicit Chain(Stage& source) : source_(&source) {}

  void append(Plan plan, StageOwner* owner = nullptr);

  struct Settings {
    bool rewrite = false;
    int nthread = 1;
    MemoryBudget budget = MemoryBudget();
    /// The most output that one step should make from a seekable source.
    Index step_nbyte = 4 << 20;
  };
  void prepare(const Settings& settings);

  Stage& last() const { return stages_.empty() ? *source_ : *stages_.back(); }

  /// The frames to ask for at a time, and the most that the source then gives at a time.
  Index step_nframe() const { return step_nframe_; }
  Index source_nframe() const { return source_nframe_; }

  /// A rewrite gave the work of one owner's stage to another's.
  struct Takeover {
    const StageOwner* from;
    const StageOwner* to;
  };
  const std::vector<Takeover>& takeovers() const { return takeovers_; }

  /// Gets a stream's first step ready, so that it need not compile, plan or allocate.
  void rehearse(Space output_space);

  /// `out` may be in any space. Work on a GPU, and copies to or from pinned memory, are queued.
  void compute(const Box& box, const ArrayView& out, WorkerPool& pool);

  /// Replaces gaps in the source by what they mean for the output.
  void map_gaps(std::vector<Gap>& gaps) const;

 private:
  void attach_all(int nthread);
  void compute_in_place(const Box& box, const ArrayView& out, WorkerPool& pool) const;
  bool uploads_directly() const {
    return stages_.empty() && last().form().space == Space::cuda_host;
  }

  Stage* source_;
  Stages stages_;
  std::vector<Takeover> takeovers_;
  Index step_nframe_ = 1;
  Index source_nframe_ = 1;
  Uploader uploader_;
};

}  // namespace bifrost::detail
