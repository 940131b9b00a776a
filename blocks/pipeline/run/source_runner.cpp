#include <bifrost/blocks/pipeline/run/runner.hpp>

namespace bifrost::detail {
namespace {

class SourceRunner final : public Runner {
 public:
  SourceRunner(Group group, Startup& startup) : Runner(std::move(group), startup) {}

 private:
  void run_sequences() override {
    Node& node = *group().front();
    SourceBlock& source = *node.as<SourceBlock>();
    Output& output = outputs_.front();
    while (!stop_requested()) {
      std::optional<Header> header = source.next_sequence();
      if (!header) return;
      Output::complete_source_header(*header, node);
      const Index gulp_nframe = header->gulp_nframe;
      output.begin_sequence(std::move(*header), gulp_nframe);
      node.counters.nsequence.add(1);
      await_start();

      Stopwatch stopwatch;
      while (!stop_requested()) {
        WriteGulp& gulp = output.reserve(gulp_nframe);
        node.counters.reserve_ns.add(stopwatch.lap_ns());
        const cuda::ProfilerRange range(node.work.name);
        gulp.commit(source.on_data(gulp));
        if (gulp.ncommit() == 0) break;
        output.commit();
        node.counters.ngulp.add(1);
        node.work.busy_ns.fetch_add(stopwatch.lap_ns(), std::memory_order_relaxed);
      }
      source.on_sequence_end();
      output.end_sequence();
    }
  }
};

}  // namespace

std::unique_ptr<Runner> source_runner(Group group, Startup& startup) {
  return std::make_unique<SourceRunner>(std::move(group), startup);
}

}  // namespace bifrost::detail
