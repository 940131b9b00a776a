#include <bifrost/blocks/pipeline/run/runner.hpp>
#include <bifrost/core/host/fail.hpp>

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
    const auto goes_on = [&] { return !stop_requested() || source.holds_data(); };
    while (goes_on()) {
      std::optional<Header> header = source.next_sequence();
      if (!header) return;
      Output::complete_source_header(*header, node);
      const Index lookahead = source.lookahead_nframe();
      if (lookahead < 0) fail("lookahead_nframe is {}, but cannot be negative", lookahead);
      const Index span_nframe = header->gulp_nframe + lookahead;
      output.begin_sequence(std::move(*header), span_nframe);
      node.counters.nsequence.add(1);
      await_start();

      while (goes_on()) {
        WriteGulp& gulp = output.reserve(span_nframe);
        node.changes.apply(output.header(), gulp.first_frame());
        const cuda::ProfilerRange range(node.work.name);
        gulp.commit(source.on_data(gulp));
        if (gulp.ncommit() == 0) break;
        output.commit();
        node.counters.count_gulp();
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
