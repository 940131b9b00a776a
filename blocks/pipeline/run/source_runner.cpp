#include <bifrost/blocks/pipeline/run/runner.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/rings/shared/relay.hpp>

namespace bifrost::detail {
namespace {

class SourceRunner final : public Runner {
 public:
  SourceRunner(Group members, Startup& startup)
      : Runner(std::move(members), startup),
        node_(*group().front()),
        source_(*node_.as<SourceBlock>()) {}

 private:
  bool goes_on() const { return !stop_requested() || source_.holds_data(); }

  void run_sequences() override {
    Output& output = outputs_.front();
    while (goes_on()) {
      std::optional<Header> header = source_.next_sequence();
      if (!header) return;
      Output::complete_source_header(*header, node_);
      const Index lookahead = source_.lookahead_nframe();
      if (lookahead < 0) fail("lookahead_nframe is {}, but cannot be negative", lookahead);
      const Index span_nframe = header->gulp_nframe + lookahead;
      output.begin_sequence(std::move(*header), span_nframe);
      node_.counters.nsequence.add(1);
      await_start();

      if (!relay_gulps(output)) fill_gulps(output, span_nframe);
      source_.on_sequence_end();
      output.end_sequence();
    }
  }

  void fill_gulps(Output& output, Index span_nframe) {
    while (goes_on()) {
      WriteGulp& gulp = output.reserve(span_nframe);
      node_.changes.apply(output.header(), gulp.first_frame());
      const cuda::ProfilerRange range(node_.work.name);
      gulp.commit(source_.on_data(gulp));
      if (gulp.ncommit() == 0) break;
      output.commit();
      node_.counters.count_gulp();
    }
  }

  // Where branches meet, a ring may have to grow, which a borrowed one cannot.
  bool has_join() const {
    return std::ranges::any_of(node_.graph->nodes,
                               [](const Node& node) { return node.inputs.size() > 1; });
  }

  // Returns false if the frames must be copied instead.
  bool relay_gulps(Output& output) {
    const std::optional<SourceBlock::Loan> loan = source_.loan();
    if (!loan || has_join()) return false;
    const SequenceInfo& info = loan->reader->sequence();
    const Index gulp_nbyte = output.header().gulp_nframe * info.frame_nbyte;
    Relay relay(output.writer(), *loan->reader, loan->first_frame * info.frame_nbyte);
    try {
      if (!relay.fits(gulp_nbyte)) return false;
      while (const Index nbyte = goes_on() ? relay.pass_on(gulp_nbyte) : 0) {
        node_.counters.frames_out.add(nbyte / info.frame_nbyte);
        node_.counters.bytes_out.add(nbyte * info.nringlet);
        node_.counters.count_gulp(divide_up(nbyte, gulp_nbyte));
      }
    } catch (const Cancelled&) {
      // A source ends the wait for its lender in that way when it is to stop.
      if (goes_on() || node_.graph->cancellation.stop_requested()) throw;
    }
    relay.finish();
    return true;
  }

  Node& node_;
  SourceBlock& source_;
};

}  // namespace

std::unique_ptr<Runner> source_runner(Group group, Startup& startup) {
  return std::make_unique<SourceRunner>(std::move(group), startup);
}

}  // namespace bifrost::detail
