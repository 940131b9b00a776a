#pragma once

#include <atomic>
#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/header/header.hpp>
#include <bifrost/core/host/memory_budget.hpp>
#include <bifrost/core/host/thread_clock.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/core/ops/plan/form.hpp>
#include <chrono>

namespace bifrost::detail {

/// On whose behalf stages work: a block, in a pipeline.
struct StageOwner {
  SharedStopwatch busy;
  /// What NVIDIA's profilers call its work. Null if no GPU is involved.
  const char* name = nullptr;
};

/// Carries an exception out of a chain, with the owner of the stage that threw it.
struct StageFailure : std::exception {
  const StageOwner* owner;
  std::exception_ptr cause = std::current_exception();

  explicit StageFailure(const StageOwner* failed) : owner(failed) {}
};

/// What a stage may use once its place in a chain is final.
struct Resources {
  int nthread = 1;
  MemoryBudget budget = MemoryBudget();
};

/// One step of a chain. A stage is asked for a box of its output, and asks the stage before it for
/// the input that this needs, so a tile goes through the whole chain while it is in cache.
/// `fetch` and `produce` are called from several threads at once, unless the chain is on a GPU;
/// the rest from one.
class Stage {
 public:
  virtual ~Stage() = default;

  void attach(Stage& upstream, int nthread) {
    upstream_ = &upstream;
    nthread_ = nthread;
    form_ = configure(upstream.form());
  }
  const Form& form() const { return form_; }

  /// Slow preparation. At most `nframe` frames will be asked for at a time.
  virtual void prepare(const Resources& /*resources*/, Index /*nframe*/) {}

  /// The box wherever it already is, or else computed into `scratch`. Not to be written to.
  virtual ArrayView fetch(const Box& box, Scratch& scratch) const;
  virtual void produce(const Box& box, const ArrayView& out) const = 0;

  /// Makes `frames` available to `fetch`, and returns where they end: earlier if the stream does.
  /// Successive calls never start earlier.
  virtual Index advance(Range frames, WorkerPool& pool);
  /// The most input frames that one advance of `nframe` asks for at a time.
  virtual Index most_input_frames(Index nframe) const { return nframe; }

  /// Appends the gaps in frames that the last advance made available.
  virtual void collect_gaps(Range frames, std::vector<Gap>& gaps) const;
  /// Appends what a gap in the input means for the output.
  virtual void map_gap(const Gap& gap, std::vector<Gap>& gaps) const { gaps.push_back(gap); }

  /// The frames that come of that many of the input.
  virtual Index output_nframe(Index input_nframe) const { return input_nframe; }

  /// Whether it only moves elements about.
  virtual bool rearranges() const { return false; }
  /// The input axis that passes untouched to this output axis, if there is one.
  virtual std::optional<int> carried_axis(int /*axis*/) const { return std::nullopt; }

  StageOwner* owner = nullptr;

 protected:
  /// Counts its lifetime as the stage's own work.
  class Timed {
   public:
    explicit Timed(const Stage& stage)
        : total_(stage.owner == nullptr ? nullptr : &stage.owner->busy),
          range_(total_ != nullptr && stage.form().on_gpu() ? stage.owner->name : nullptr) {
      if (total_ != nullptr) start_ = total_->start();
    }
    ~Timed() {
      if (total_ != nullptr) total_->stop(start_);
    }
    Timed(const Timed&) = delete;
    Timed& operator=(const Timed&) = delete;

   private:
    SharedStopwatch* total_;
    cuda::ProfilerRange range_;
    std::int64_t start_ = 0;
  };

  /// Runs the stage's own work, timed, and with any failure put down to its owner.
  template <class Work>
  void on_own_account(const Work& work) const {
    const Timed timed(*this);
    try {
      work();
    } catch (...) {
      if (owner == nullptr) throw;
      throw StageFailure(owner);
    }
  }

  Stage() = default;
  /// For a source.
  explicit Stage(const Form& form) : form_(form) {}

  virtual Form configure(const Form& input) { return input; }
  virtual Range input_frames(Range frames) const { return frames; }

  Stage& upstream() const { return *upstream_; }
  int nthread() const { return nthread_; }
  /// `produce`, for a stage whose `fetch` does the work.
  void copy_fetched(const Box& box, const ArrayView& out) const;

 private:
  Stage* upstream_ = nullptr;
  int nthread_ = 1;
  Form form_;
};

using Stages = std::vector<std::unique_ptr<Stage>>;

/// The positions of `axes`, which must be distinct, and none of them the frame axis.
std::vector<int> fixed_axes(const Header& header, const std::vector<AxisRef>& axes);

}  // namespace bifrost::detail
