#include <bifrost/blocks/pipeline/run/chain_sources.hpp>
#include <bifrost/blocks/pipeline/run/change_stages.hpp>
#include <bifrost/blocks/pipeline/run/runner.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/strided_copy.hpp>

namespace bifrost::detail {
namespace {

/// Runs operations, one or several fused, behind a ring or a recording.
class ChainRunner final : public Runner {
 public:
  ChainRunner(Group members, Startup& startup, WorkerPool& pool)
      : Runner(std::move(members), startup), first_(*group().front()), pool_(&pool) {}

 private:
  void run_sequences() override {
    std::optional<WorkerPool> own_pool;
    if (const std::vector<int>& cores = first_.scope.core.numbers; !cores.empty()) {
      pool_ = &own_pool.emplace(0, cores);
    }
    try {
      while (run_sequence()) {
      }
    } catch (const StageFailure& failure) {
      working_on(node_of(failure.owner));
      std::rethrow_exception(failure.cause);
    }
  }

  Node& node_of(const StageOwner* owner) const {
    return **std::ranges::find(group(), owner, [](const Node* node) { return &node->work; });
  }

  // Null when there are no more sequences.
  std::unique_ptr<Stage> open_source(Header& header) {
    working_on(first_);
    if (!inputs_.empty()) {
      if (!inputs_.front().open_next_sequence()) return nullptr;
      header = inputs_.front().header();
      return ring_stage(inputs_.front(), first_);
    }
    auto recording = stop_requested() ? nullptr : first_.as<RecordingSource>()->next_recording();
    if (!recording) return nullptr;
    header = recording->header();
    Output::complete_source_header(header, first_);
    return recording_stage(std::move(recording), first_,
                           group().size() == 1 ? header.gulp_nframe : 0);
  }

  void plan_block(Node& node, Header& header, Chain& chain) {
    working_on(node);
    if (auto* operation = node.as<OperationBlock>()) {
      Plan plan(header, inputs_.empty() ? Space::system : inputs_.front().space());
      if (&node != &first_) {
        node.inputs.front().add_views_to(plan);
        plan.header().gulp_nframe = node.scope.gulp_nframe.value_or(plan.header().gulp_nframe);
      }
      if (&node != &first_) publish_header(node.inputs.front(), plan.header());
      plan_with_changes(*operation, node.changes, plan);
      header = plan.header();
      header.validate();
      header.gulp_nframe = std::max<Index>(1, header.gulp_nframe);
      chain.append(std::move(plan), &node.work);
    }
    publish_header(node, 0, header);
    node.counters.nsequence.add(1);
  }

  void publish_takeovers(const Chain& chain) const {
    const std::lock_guard lock(first_.graph->mutex);
    for (Node* node : group()) node->merged_into.clear();
    for (const Chain::Takeover& takeover : chain.takeovers()) {
      if (takeover.from != takeover.to)
        node_of(takeover.from).merged_into = node_of(takeover.to).name;
    }
  }

  bool run_sequence() {
    Header header;
    const std::unique_ptr<Stage> source = open_source(header);
    if (!source) return false;
    Chain chain(*source);
    for (Node* node : group()) plan_block(*node, header, chain);
    const Space output_space = group().back()->outputs.front().ring.options().space;
    Chain::Settings settings{first_.may_fuse(), pool_->nthread(), first_.graph->budget};
    // Each upload costs several calls to the driver, so it should be large.
    if (on_gpu(output_space)) settings.step_nbyte *= 8;
    chain.prepare(settings);
    publish_takeovers(chain);
    chain.rehearse(output_space);
    for (Input& input : inputs_) input.expect(chain.source_nframe());
    outputs_.front().begin_sequence(std::move(header), chain.step_nframe());
    await_start();

    Index done = 0;
    while (step(chain, done)) done += chain.step_nframe();
    for (Input& input : inputs_) input.close_sequence();
    outputs_.front().end_sequence();
    return true;
  }

  // Returns whether more may follow.
  bool step(Chain& chain, Index first_frame) {
    const Index wanted_end = first_frame + chain.step_nframe();
    const Range frames{first_frame, chain.last().advance({first_frame, wanted_end}, *pool_)};
    if (frames.size() <= 0) return false;
    gaps_.clear();
    chain.last().collect_gaps(frames, gaps_);

    Output& output = outputs_.front();

    const WriteGulp& gulp = output.reserve(frames.size());

    const cuda::ProfilerRange range(group().back()->work.name);
    // Not working on what was overrun is how a slow chain catches up.
    if (!first_.guaranteed() && !gaps_.empty() && missing_share(gaps_, gulp.box()) == 1) {
      fill_zero(gulp.data());
    } else {
      chain.compute(gulp.box(), gulp.data(), *pool_);
      group().back()->counters.count_gulp();
    }
    for (const Gap& gap : gaps_) output.note_gap(gap);
    output.commit();
    return frames.end == wanted_end;
  }

  Node& first_;
  WorkerPool* pool_;
  std::vector<Gap> gaps_;
};

}  // namespace

std::unique_ptr<Runner> chain_runner(Group group, Startup& startup, WorkerPool& pool) {
  return std::make_unique<ChainRunner>(std::move(group), startup, pool);
}

}  // namespace bifrost::detail
