#include <bifrost/blocks/pipeline/run/gap_forwarder.hpp>
#include <bifrost/blocks/pipeline/run/runner.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace {

class BlockRunner final : public Runner {
 public:
  BlockRunner(Group members, Startup& startup)
      : Runner(std::move(members), startup),
        node_(*group().front()),
        block_(*node_.as<MultiBlock>()) {}

 private:
  void run_sequences() override {
    while (open_sequences()) {
      begin_outputs();
      await_start();
      if (node_.as<RingSink>() != nullptr) {
        // Even a reader that only waits would be woken for every gulp.
        inputs_.clear();
        break;
      }

      for (Index number = 0; acquire_gulps(number); ++number) {
        process_gulps();
        if (ended_) break;
      }
      for (Input& input : inputs_) input.close_sequence();
      block_.on_sequence_end();
      for (Output& output : outputs_) output.end_sequence();
    }
    if (!node_.graph->is_check()) block_.on_input_end();
  }

  bool open_sequences() {
    for (Input& input : inputs_) {
      if (input.open_next_sequence()) continue;
      if (&input != &inputs_.front() && !stop_requested()) {
        warn("{}: one input has fewer sequences than the first, whose rest is unused", node_.name);
      }
      return false;
    }
    return true;
  }

  Index output_nframe(std::size_t output, Index nframe) const {
    const Index result = block_.output_nframe(static_cast<int>(output), nframe);
    if (result < 0) fail("output_nframe is {}, but cannot be negative", result);
    return result;
  }

  void begin_outputs() {
    std::vector<Header> headers;
    headers.reserve(inputs_.size());
    for (const Input& input : inputs_) headers.push_back(input.header());
    const Header first = headers.front();
    headers = block_.on_sequences(headers);
    if (headers.size() != outputs_.size()) {
      fail("on_sequences gave {} headers for {} outputs", headers.size(), outputs_.size());
    }
    overlap_ = block_.overlap_nframe();
    if (overlap_ < 0) fail("overlap_nframe is {}, but cannot be negative", overlap_);
    least_overlap_ = block_.takes_short_overlap() ? 0 : overlap_;
    const auto* sink = node_.as<SinkBlock>();
    takes_partial_gulps_ = sink != nullptr && sink->takes_partial_gulps();
    if (takes_partial_gulps_ && overlap_ > 0) fail("partial gulps cannot overlap");
    gulps_.clear();
    lookaheads_.clear();
    for (Input& input : inputs_) {
      const Index gulp = block_.input_nframe(static_cast<int>(gulps_.size()), first.gulp_nframe);
      if (gulp < 1) fail("input_nframe is {}, but must be at least 1", gulp);
      input.expect(gulp, overlap_);
      gulps_.push_back(gulp);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Index room = output_nframe(i, gulps_.front());
      headers[i].gulp_nframe = std::max<Index>(1, room);
      if (headers[i].name.empty()) headers[i].name = first.name;
      if (!headers[i].time_tag) headers[i].time_tag = first.time_tag;
      const Index lookahead =
          lookaheads_.emplace_back(block_.lookahead_nframe(static_cast<int>(i)));
      if (lookahead < 0) fail("lookahead_nframe is {}, but cannot be negative", lookahead);
      outputs_[i].begin_sequence(std::move(headers[i]), room + lookahead);
    }
    forwarders_.assign(outputs_.size(), {});
    node_.counters.nsequence.add(1);
    ended_ = false;
  }

  // Returns false if there is nothing new. The sequence ends with its shortest input.
  bool acquire_gulps(Index number) {
    if (takes_partial_gulps_) {
      const ReadGulp& last = read_gulps_.front();
      return inputs_.front()
                 .acquire_up_to(number == 0 ? 0 : last.first_frame() + last.nframe(),
                                gulps_.front())
                 .nframe() > 0;
    }
    Index fewest = gulps_.front() + overlap_;
    Index most = 0;
    bool all_new = true;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Index nframe = inputs_[i].acquire(number * gulps_[i], gulps_[i] + overlap_).nframe();
      ended_ = ended_ || nframe < gulps_[i] + least_overlap_;
      all_new = all_new && nframe > (number == 0 ? 0 : least_overlap_);
      if (gulps_[i] != gulps_.front()) continue;
      fewest = std::min(fewest, nframe);
      most = std::max(most, nframe);
    }
    if (fewest < most) {
      if (!stop_requested()) {
        warn("{}: one input ends at frame {}, so the rest of the others is unused", node_.name,
             number * gulps_.front() + fewest);
      }
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        if (gulps_[i] == gulps_.front()) inputs_[i].shorten(fewest);
      }
    }
    return all_new;
  }

  void process_gulps() {
    const Index seen = read_gulps_.front().nframe();
    const Index overlap = std::max(least_overlap_, seen - gulps_.front());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Index room = output_nframe(i, std::max<Index>(0, seen - overlap));
      outputs_[i].reserve(room + lookaheads_[i]).commit(room);
    }
    // With an overlap, the output's frame of that number may lie at a later time than the input's.
    const bool is_shifted = overlap_ > 0 && outputs_.size() == 1 &&
                            write_gulps_.front().first_frame() == read_gulps_.front().first_frame();
    node_.changes.apply(is_shifted ? write_gulps_.front().header() : inputs_.front().header(),
                        read_gulps_.front().first_frame());
    const cuda::ProfilerRange range(node_.work.name);
    if (std::ranges::all_of(inputs_, &Input::lost)) {
      block_.on_lost_gulps(read_gulps_, write_gulps_);
    } else {
      block_.on_gulps(read_gulps_, write_gulps_);
      node_.counters.count_gulp();
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      forwarders_[i].forward(read_gulps_, overlap, write_gulps_[i], outputs_[i]);
      outputs_[i].commit();
    }
    const bool is_first = read_gulps_.front().first_frame() == 0;
    inputs_.front().count(is_first ? seen : std::max<Index>(0, seen - overlap_));
  }

  Node& node_;
  MultiBlock& block_;
  std::vector<Index> gulps_;
  std::vector<Index> lookaheads_;
  std::vector<GapForwarder> forwarders_;
  Index overlap_ = 0;
  Index least_overlap_ = 0;
  bool takes_partial_gulps_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Runner> block_runner(Group group, Startup& startup) {
  return std::make_unique<BlockRunner>(std::move(group), startup);
}

}  // namespace bifrost::detail
